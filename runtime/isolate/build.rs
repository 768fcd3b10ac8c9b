//! Installs js-api's npm packages and, for a release build, evaluates js-api into a V8 snapshot.

use std::path::Path;
use std::process::{Command, exit};
use std::{env, fs};

#[path = "src/bundler.rs"]
mod bundler;
#[path = "src/js_api.rs"]
mod js_api;

fn main() {
    let folder = bundler::folder();
    println!("cargo::rerun-if-changed={}", folder.join("package-lock.json").display());
    println!("cargo::rustc-check-cfg=cfg(snapshot)");
    let built = install_packages(&folder).and_then(|()| match env::var("PROFILE").as_deref() {
        Ok("release") => write_snapshot(&folder),
        _ => Ok(()),
    });
    if let Err(problem) = built {
        eprintln!("{problem}");
        exit(1);
    }
}

fn install_packages(folder: &Path) -> Result<(), String> {
    let modified = |name| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") >= modified("package-lock.json") {
        return Ok(());
    }
    bundler::run(Command::new("npm").args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])).map(drop)
}

fn write_snapshot(folder: &Path) -> Result<(), String> {
    for input in ["src", "build.mjs", "../inspector/src", "../test-driver/src"] {
        println!("cargo::rerun-if-changed={}", folder.join(input).display());
    }
    let mut scripts = bundler::bundle()?;
    let main = scripts.remove("main").ok_or("build.mjs made no main script")?;
    let runtime = deno_core::JsRuntimeForSnapshot::try_new(deno_core::RuntimeOptions {
        extensions: js_api::extensions(Some(&main)),
        ..Default::default()
    });
    let snapshot = runtime.map_err(|error| format!("js-api failed to start: {error}"))?.snapshot();
    let out = env::var("OUT_DIR").map_err(|error| error.to_string())?;
    fs::write(Path::new(&out).join("snapshot.bin"), snapshot).map_err(|error| error.to_string())?;
    let lazy_scripts = format!("{:?}", Vec::from_iter(scripts));
    fs::write(Path::new(&out).join("lazy_scripts.rs"), lazy_scripts).map_err(|error| error.to_string())?;
    println!("cargo::rustc-cfg=snapshot");
    Ok(())
}
