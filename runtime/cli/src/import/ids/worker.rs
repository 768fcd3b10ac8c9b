//! `import worker`: writes the migration Worker, with a configuration that binds the project's classes.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use solid_ids::{SECRET_VARIABLE, URL_VARIABLE};
use wrangler_compat::Manifest;

use crate::import::project::WorkerArguments;
use crate::output::Problem;
use crate::table::{print, printable};

const SOURCES: [(&str, &str); 4] = [
    ("index.js", include_str!("../../../../../migration-worker/index.js")),
    ("migratable.js", include_str!("../../../../../migration-worker/migratable.js")),
    ("secret.js", include_str!("../../../../../migration-worker/secret.js")),
    ("serialize.js", include_str!("../../../../../migration-worker/serialize.js")),
];
const TYPES: (&str, &str) = ("migratable.d.ts", include_str!("../../../../../migration-worker/migratable.d.ts"));
const COMPATIBILITY_DATE: &str = "2026-08-01";
const NAME_SUFFIX: &str = "-migration";
/// A Worker on workers.dev may have no longer a name.
const MAX_NAME_BYTES: usize = 63;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write it
    #[arg(value_name = "DIR", default_value = "migration-worker")]
    folder: PathBuf,
    /// Replace files that are there and differ
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    workers: WorkerArguments,
}

pub fn run(Arguments { folder, force, workers }: &Arguments) -> Result<(), Problem> {
    workers.enter_cwd()?;
    let manifests = workers.manifests(false)?;
    let configuration = format!("{:#}\n", configuration(&manifests)?);
    let files = SOURCES
        .into_iter()
        .chain([TYPES, ("wrangler.jsonc", &configuration)])
        .map(|(name, text)| (folder.join(name), text));
    let files: Vec<_> = files.collect();
    let differs = |(path, text): &&(PathBuf, &str)| fs::read(path).is_ok_and(|present| present != text.as_bytes());
    if let Some((path, _)) = files.iter().find(differs).filter(|_| !force) {
        return Err(Problem::new(format!("{} is there already, and differs. --force replaces it.", path.display())));
    }
    let written =
        fs::create_dir_all(folder).and_then(|()| files.iter().try_for_each(|(path, text)| fs::write(path, text)));
    let folder = printable(&folder.to_string_lossy());
    written.map_err(|cause| Problem::new(format!("Cannot write to {folder}: {cause}")))?;
    print(&format!(
        "Wrote the migration Worker to {folder}. In that folder, run:

  npx wrangler deploy --config wrangler.jsonc
  npx wrangler secret put {SECRET_VARIABLE} --config wrangler.jsonc

Make the secret with `openssl rand -hex 32`. Here, set {SECRET_VARIABLE} to it, and {URL_VARIABLE}
to the URL that Wrangler prints.

To export classes made with new_classes, or to hold calls and alarms at the cut-over, give the original Worker the same
secret, and deploy it with each class wrapped by migratable.js:

  export const Room = migratable(RoomClass);"
    ))
}

fn configuration(manifests: &[Manifest]) -> Result<Value, Problem> {
    let (mut bindings, mut classes) = (Vec::new(), Vec::new());
    for manifest in manifests {
        for class in &manifest.classes {
            let binding = format!("CLASS_{}", bindings.len() + 1);
            bindings.push(json!({ "name": binding, "class_name": class.name, "script_name": manifest.name }));
            classes.push(json!({ "worker": manifest.name, "class": class.name, "binding": binding }));
        }
    }
    if classes.is_empty() {
        return Err(Problem::new("The project has no Durable Object class, so it needs no migration Worker."));
    }
    let name = &manifests[0].name;
    let mut configuration = json!({
        "name": format!("{}{NAME_SUFFIX}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - NAME_SUFFIX.len())]),
        "main": "index.js",
        "compatibility_date": COMPATIBILITY_DATE,
        "workers_dev": true,
        "preview_urls": false,
        "durable_objects": { "bindings": bindings },
        "vars": { "CLASSES": classes },
    });
    if let Some(account) = &manifests[0].account_id {
        configuration["account_id"] = account.clone().into();
    }
    Ok(configuration)
}
