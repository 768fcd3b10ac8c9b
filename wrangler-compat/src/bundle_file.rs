//! A Worker as one file: its manifest and modules as JSON, and then any static assets.
//! It holds no secret, and no path of the machine that built it.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, mem};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::{Bundle, Diagnostic, Diagnostics, Manifest, Module, ModuleKind, Watch};

/// Goes up whenever a file would mean something else to a release on either side of the change.
/// Each format so far only adds to the one before, so this release reads them all.
const FORMAT: u64 = 3;
/// Earlier releases can still run a file that has none.
const FORMAT_WITHOUT_BUDGETS: u64 = 2;
/// Comes before an appendix. JSON never has this byte.
const END_OF_JSON: u8 = 0;

#[derive(Deserialize)]
struct Header {
    solid_workerd_bundle: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BundleFile {
    solid_workerd_bundle: u64,
    manifest: Manifest,
    /// The entry module comes first.
    modules: Vec<StoredModule>,
}

#[derive(Serialize, Deserialize)]
struct StoredModule {
    name: String,
    kind: ModuleKind,
    contents: Contents,
    source_map: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    Text(String),
    Base64(String),
}

/// Replaces `path` in one step, so that a server never reads half a file. Secrets must not have been added yet.
pub fn write_bundle_file(
    path: &Path,
    manifest: Manifest,
    bundle: Bundle,
    appendix: Option<fs::File>,
) -> io::Result<()> {
    let store = |Module { name, kind, contents, source_map, .. }| {
        let contents = String::from_utf8(contents)
            .map_or_else(|binary| Contents::Base64(BASE64_STANDARD.encode(binary.as_bytes())), Contents::Text);
        StoredModule { name, kind, contents, source_map: source_map.and_then(|map| portable(&map, &manifest.root)) }
    };
    let modules = bundle.modules.into_iter().map(store).collect();
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let mut writer = BufWriter::new(&mut file);
    let format = if manifest.budgets.is_empty() { FORMAT_WITHOUT_BUDGETS } else { FORMAT };
    serde_json::to_writer(&mut writer, &BundleFile { solid_workerd_bundle: format, manifest, modules })?;
    if let Some(mut appendix) = appendix {
        writer.write_all(&[END_OF_JSON])?;
        io::copy(&mut appendix, &mut writer)?;
    }
    writer.flush()?;
    drop(writer);
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Other tools' maps may name files by their whole path, and hold their text, which a stack trace has no use for.
fn portable(source_map: &str, root: &Path) -> Option<String> {
    let mut map = match sourcemap::decode_slice(source_map.as_bytes()).ok()? {
        sourcemap::DecodedMap::Regular(map) => map,
        sourcemap::DecodedMap::Index(index) => index.flatten().ok()?,
        sourcemap::DecodedMap::Hermes(_) => return None,
    };
    let sources: Vec<_> = map.sources().map(str::to_owned).collect();
    map.set_source_root(None::<&str>);
    map.set_file(None::<&str>);
    for (index, source) in (0..).zip(&sources) {
        let path = Path::new(source.strip_prefix("file://").unwrap_or(source));
        let path = path.strip_prefix(root).unwrap_or(path);
        let path = path.file_name().filter(|_| path.is_absolute()).unwrap_or(path.as_os_str());
        map.set_source(index, &path.to_string_lossy());
        map.set_source_contents(index, None);
    }
    let mut json = Vec::new();
    map.to_writer(&mut json).ok()?;
    String::from_utf8(json).ok()
}

pub fn read_bundle_file(path: &Path) -> Result<(Manifest, Bundle), Diagnostics> {
    let read = || {
        let (opened, mut bytes) = (fs::File::open(path)?, Vec::new());
        let read_bytes = BufReader::new(&opened).read_until(END_OF_JSON, &mut bytes)?;
        bytes.pop_if(|last| *last == END_OF_JSON);
        let appendix = Some((opened.into(), read_bytes as u64));
        let damaged = |cause| io::Error::other(format!("it is damaged, or not from `solid-workerd build` ({cause})"));
        let Header { solid_workerd_bundle: format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if !(1..=FORMAT).contains(&format) {
            let cause =
                format!("it has format {format}, and this release reads formats up to {FORMAT}. Build it again");
            return Err(io::Error::other(cause));
        }
        let mut file: BundleFile = serde_json::from_slice(&bytes).map_err(damaged)?;
        let modules = mem::take(&mut file.modules).into_iter().map(restore).collect::<io::Result<Vec<_>>>()?;
        let main = modules.first().ok_or_else(|| io::Error::other("it has no modules"))?.name.clone();
        Ok((
            file.manifest,
            Bundle { main, modules, warnings: Diagnostics::default(), watch: Watch::default(), appendix },
        ))
    };
    read().map_err(|cause| Diagnostic::error(format!("Cannot read the bundle {}: {cause}", path.display())).into())
}

fn restore(StoredModule { name, kind, contents, source_map }: StoredModule) -> io::Result<Module> {
    let contents = match contents {
        Contents::Text(text) => text.into_bytes(),
        Contents::Base64(text) => BASE64_STANDARD.decode(text).map_err(io::Error::other)?,
    };
    Ok(Module { name, kind, contents, source_map, file: None })
}
