//! Reading the files that people edit, and naming them.

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

/// The limit for a configuration or secrets file.
pub const MAX_TEXT_BYTES: usize = 8 << 20;

/// Reads UTF-8 text, without its byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    match str::from_utf8(&bytes) {
        // UTF-16 without a byte-order mark is valid UTF-8 that is full of zeros.
        Ok(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

/// Joins `relative` to `base`, and folds `.` and `..` without following links.
pub fn resolve(base: &Path, relative: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in base.join(relative).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
    }
    resolved
}

/// `path` as shown to someone who is in `folder`.
pub fn shown(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}
