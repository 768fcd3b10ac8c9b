//! Packs `compat-tests/probes` into the zip that the binary holds.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const PROBES: &str = "../../compat-tests/probes";
/// What servers leave in a project.
const LEFTOVERS: [&str; 3] = [".wrangler", ".solid-workerd", "node_modules"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROBES}");
    let mut zip = ZipWriter::new(File::create(PathBuf::from(std::env::var("OUT_DIR")?).join("probes.zip"))?);
    add_folder(&mut zip, Path::new(PROBES))?;
    zip.finish()?;
    Ok(())
}

fn add_folder(zip: &mut ZipWriter<File>, folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths.iter().filter(|path| !LEFTOVERS.iter().any(|name| path.ends_with(name))) {
        if path.is_dir() {
            add_folder(zip, path)?;
        } else {
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
            zip.start_file_from_path(path.strip_prefix(PROBES)?, options)?;
            zip.write_all(&fs::read(path)?)?;
        }
    }
    Ok(())
}
