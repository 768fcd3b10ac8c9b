//! Bundles js-api from its sources: for the snapshot, or at each start of a debug build. The build script shares this file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../js-api")
}

/// Runs a program in js-api's folder, and returns what it printed.
pub fn run(command: &mut Command) -> Result<Vec<u8>, String> {
    let program = command.get_program().display().to_string();
    let output = command
        .current_dir(folder())
        .output()
        .map_err(|error| format!("Building solid-workerd needs `{program}`, from Node.js 20 or later: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{program}` failed in js-api:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(output.stdout)
}

/// The source of each script, by name.
pub fn bundle() -> Result<BTreeMap<String, String>, String> {
    serde_json::from_slice(&run(Command::new("node").arg("build.mjs"))?).map_err(|error| error.to_string())
}
