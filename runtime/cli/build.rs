//! Stops a build that has not read `.cargo/config.toml`, whose SQLite would run different SQL than workerd's.

fn main() {
    println!("cargo::rerun-if-env-changed=LIBSQLITE3_FLAGS");
    if !std::env::var("LIBSQLITE3_FLAGS").is_ok_and(|flags| flags.contains("like_workerd.h")) {
        println!(
            "cargo::error=SQLite was built without the settings in .cargo/config.toml, which `cargo install --git` \
             ignores: clone the repository and run scripts/install, with LIBSQLITE3_FLAGS unset"
        );
    }
}
