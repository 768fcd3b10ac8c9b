//! Fetches the target platform's esbuild executable from its npm package, for the crate to embed.

use std::{env, fs, path::PathBuf, process::Command};

/// The version that Wrangler bundles with.
const VERSION: &str = "0.28.2";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    match fetch_esbuild() {
        Ok(executable) => {
            println!("cargo::rustc-env=ESBUILD_EXECUTABLE={}", executable.display());
            println!("cargo::rustc-env=ESBUILD_VERSION={VERSION}");
        }
        Err(cause) => println!("cargo::error={cause}"),
    }
}

fn fetch_esbuild() -> Result<PathBuf, Box<dyn std::error::Error>> {
    let (os, arch) = (env::var("CARGO_CFG_TARGET_OS")?, env::var("CARGO_CFG_TARGET_ARCH")?);
    let (platform, sha512) = match (os.as_str(), arch.as_str()) {
        ("linux", "x86_64") => {
            ("linux-x64", "4xTZr1FUmSoQW4XIWmit3tzQrUTZM+N3P0XV8xROKYF50XfI7xeO90+1bZvNwxIufQ9hDQVRJH5YhgPVF8A/HQ==")
        }
        ("linux", "aarch64") => {
            ("linux-arm64", "pW4AC0P3it8c7do9MVM4p51FzHzdM/TZrerurgRcHJ2WTa1VQ1CIq18xncfpBJw4ojkiZZrKW2yIBWBP92j6Ug==")
        }
        ("macos", "x86_64") => {
            ("darwin-x64", "uq6suIWYP37qzGddBKPw5QEQPi6HiLGsO7UmkpfyaYNQ3D+rN6w6WfwH+nuqcGXWvawGwxOEroO4YGnFh95azw==")
        }
        ("macos", "aarch64") => {
            ("darwin-arm64", "n4KqkOQrraxHJcgjM1RvwbigfQKIKJVpM7xp+KsxiyUSrRdIXnt73VhrPAx0fV44hgfmIVKjxMN9J1t5jySVkw==")
        }
        _ => {
            return Err(format!("solid-workerd builds for Linux and macOS on x86-64 and ARM64, not {os} {arch}").into());
        }
    };

    // A lock file makes npm check the download against the pinned hash.
    let package = format!("@esbuild/{platform}");
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let root = format!(r#"{{"dependencies": {{"{package}": "{VERSION}"}}}}"#);
    let pinned = format!(r#"{{"version": "{VERSION}", "integrity": "sha512-{sha512}"}}"#);
    let lock = format!(r#"{{"lockfileVersion": 3, "packages": {{"": {root}, "node_modules/{package}": {pinned}}}}}"#);
    fs::write(folder.join("package.json"), root)?;
    fs::write(folder.join("package-lock.json"), lock)?;

    let npm = Command::new("npm")
        .args(["ci", "--prefix", ".", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])
        .arg("--loglevel=error")
        .current_dir(&folder)
        .output()
        .map_err(|error| format!("building needs npm on the PATH, to fetch esbuild: install Node.js ({error})"))?;
    if !npm.status.success() {
        let cause = String::from_utf8_lossy(&npm.stderr).replace('\n', " ");
        return Err(format!("npm could not fetch {package}@{VERSION}: {cause}").into());
    }
    Ok(folder.join("node_modules").join(package).join("bin/esbuild"))
}
