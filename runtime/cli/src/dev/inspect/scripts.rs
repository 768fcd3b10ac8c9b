//! A Worker's modules as debuggers see them: under file URLs, with source maps that need nothing else fetched.

use std::collections::HashMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use serde_json::Value;
use solid_isolate::Script;
use wrangler_compat::{DEFAULT_STATE_FOLDER, Module};

use crate::code::Worker;

pub fn scripts(Worker { manifest, bundle, .. }: &Worker) -> HashMap<String, Script> {
    let script = |module: &Module| {
        // A bundle is on no disk. Its URL must not be that of one of its sources.
        let unwritten = manifest.root.join(DEFAULT_STATE_FOLDER).join(&module.name);
        let url = Url::from_file_path(module.file.as_ref().unwrap_or(&unwritten)).ok()?.into();
        let folder = module.file.as_deref().and_then(Path::parent).unwrap_or(&manifest.root);
        let source_map_url = module.source_map.as_deref().and_then(|map| inline(map, folder));
        Some((module.name.clone(), Script { url, source_map_url }))
    };
    bundle.modules.iter().filter_map(script).collect()
}

fn inline(json: &str, folder: &Path) -> Option<String> {
    let mut map = serde_json::from_str(json).ok()?;
    complete(&mut map, folder);
    Some(format!("data:application/json;base64,{}", BASE64_STANDARD.encode(map.to_string())))
}

/// Names each source that is a file by its URL, and adds its text.
fn complete(map: &mut Value, folder: &Path) -> Option<()> {
    let map = map.as_object_mut()?;
    if let Some(Value::Array(sections)) = map.get_mut("sections") {
        sections.iter_mut().filter_map(|section| section.get_mut("map")).for_each(|map| _ = complete(map, folder));
    }
    let folder = folder.join(map.remove("sourceRoot").as_ref().and_then(Value::as_str).unwrap_or_default());
    let mut texts = map.remove("sourcesContent").and_then(|texts| texts.as_array().cloned()).unwrap_or_default();
    let sources = map.get_mut("sources")?.as_array_mut()?;
    texts.resize(sources.len(), Value::Null);
    for (source, text) in sources.iter_mut().zip(&mut texts) {
        let Some((url, file)) = source.as_str().and_then(|name| find(name, &folder)) else { continue };
        *source = url.as_str().into();
        if text.is_null() {
            *text = std::fs::read(file).ok().as_deref().map(String::from_utf8_lossy).into();
        }
    }
    map.insert("sourcesContent".into(), texts.into());
    Some(())
}

/// A source is meant to be a URL, but many tools write a path.
fn find(source: &str, folder: &Path) -> Option<(Url, std::path::PathBuf)> {
    let as_url = Url::from_directory_path(folder).ok()?.join(source).ok().and_then(|url| url.to_file_path().ok());
    let file = as_url.into_iter().chain([folder.join(source)]).find(|file| file.is_file())?;
    Some((Url::from_file_path(&file).ok()?, file))
}
