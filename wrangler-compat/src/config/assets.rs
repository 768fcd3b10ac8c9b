//! The `assets` section.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{LoadOptions, environment::Environment, field::Field};
use crate::files;

const KEYS: [&str; 6] =
    ["directory", "binding", "html_handling", "not_found_handling", "base_path", "run_worker_first"];
const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_LENGTH: usize = 100;
const NAVIGATIONS_SINCE: &str = "2025-04-01";

/// How a Worker's static assets are served.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetSettings {
    #[serde(skip)]
    pub directory: PathBuf,
    /// Empty, or with a first slash and no last one.
    pub base_path: String,
    pub html_handling: HtmlHandling,
    pub not_found_handling: NotFoundHandling,
    /// False for a project of assets alone.
    pub has_worker: bool,
    pub always_worker_first: bool,
    /// The patterns of `run_worker_first`, and those with `!`, which win.
    pub worker_first: Vec<String>,
    pub assets_first: Vec<String>,
    /// Whether a browser's navigation that matches no file gets `not_found_handling` rather than the Worker.
    pub takes_navigations: bool,
}

impl AssetSettings {
    /// `home` is where the error's path starts from.
    pub fn require_directory(&self, home: &Path) -> io::Result<()> {
        if self.directory.is_dir() {
            return Ok(());
        }
        let shown = files::shown(&self.directory, home);
        Err(io::Error::other(format!("The assets directory {shown} is missing, or is not a folder")))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HtmlHandling {
    #[default]
    AutoTrailingSlash,
    ForceTrailingSlash,
    DropTrailingSlash,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotFoundHandling {
    #[default]
    None,
    SinglePageApplication,
    NotFoundPage,
}

/// `--assets` replaces the directory, and leaves the other keys.
fn get<'a>(environment: &Environment<'a>, key: &str) -> Option<Field<'a>> {
    environment.tables("assets").iter().rev().find_map(|table| table.get(key))
}

pub fn binding<'a>(environment: &Environment<'a>) -> Option<Field<'a>> {
    get(environment, "binding")
}

pub fn read(
    environment: &Environment,
    root: &Path,
    date: &str,
    flags: &[String],
    options: &LoadOptions,
) -> Option<AssetSettings> {
    let tables = environment.tables("assets");
    tables.iter().for_each(|table| table.warn_of_unknown_keys(&KEYS));
    // A project that Vite builds names no directory. Cloudflare's plugin then tests it without assets.
    let directory =
        if options.under_test { Some(get(environment, "directory")?) } else { tables.last()?.require("directory") };
    let directory = directory.and_then(|field| field.name());
    let html = [
        ("auto-trailing-slash", HtmlHandling::AutoTrailingSlash),
        ("force-trailing-slash", HtmlHandling::ForceTrailingSlash),
        ("drop-trailing-slash", HtmlHandling::DropTrailingSlash),
        ("none", HtmlHandling::None),
    ];
    let not_found = [
        ("single-page-application", NotFoundHandling::SinglePageApplication),
        ("404-page", NotFoundHandling::NotFoundPage),
        ("none", NotFoundHandling::None),
    ];
    let has_flag = |flag: &str| flags.iter().any(|set| set == flag);
    let mut settings = AssetSettings {
        directory: files::resolve(root, directory.unwrap_or_default()),
        base_path: get(environment, "base_path").and_then(|field| base_path(&field)).unwrap_or_default(),
        html_handling: get(environment, "html_handling").and_then(|field| field.one_of(&html)).unwrap_or_default(),
        not_found_handling: (get(environment, "not_found_handling").and_then(|field| field.one_of(&not_found)))
            .unwrap_or_default(),
        has_worker: environment.get("main").is_some(),
        takes_navigations: has_flag("assets_navigation_prefers_asset_serving")
            || (date >= NAVIGATIONS_SINCE && !has_flag("assets_navigation_has_no_effect")),
        ..AssetSettings::default()
    };
    let routing = get(environment, "run_worker_first").filter(|field| read_routing(field, &mut settings));
    if !settings.has_worker && !options.under_test {
        for field in routing.into_iter().chain(binding(environment)) {
            field.error(format!("\"{}\" needs a Worker", field.path)).with_help("Remove it, or set \"main\".");
        }
    }
    if let Some(site) = environment.get("site") {
        site.error("A Worker cannot have both \"site\" and \"assets\"");
    }
    Some(settings)
}

fn base_path(field: &Field) -> Option<String> {
    let path = field.string()?;
    let is_scheme = |text: &str| {
        text.starts_with(|it: char| it.is_ascii_alphabetic())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "+.-".contains(it))
    };
    let is_url = path.starts_with("//") || path.split_once(':').is_some_and(|(start, _)| is_scheme(start));
    if path.is_empty() || is_url || path.contains(|it: char| it.is_ascii_control() || "\\?#%".contains(it)) {
        return field.expected("a plain path such as \"/docs/\", with none of \\ ? # %");
    }
    Some(files::resolve(Path::new("/"), path).to_string_lossy().trim_end_matches('/').to_owned())
}

/// Returns whether any request goes to the Worker first.
fn read_routing(field: &Field, settings: &mut AssetSettings) -> bool {
    match field.json() {
        Some(serde_json::Value::Bool(always)) => {
            settings.always_worker_first = always;
            return always;
        }
        Some(serde_json::Value::Array(items)) if items.len() <= MAX_PATTERNS => {}
        _ => {
            return field.expected(&format!("true, false or a list of up to {MAX_PATTERNS} patterns")).unwrap_or(false);
        }
    }
    let items = field.list();
    let patterns: Vec<_> = items.iter().filter_map(|item| Some((item.string()?, item))).collect();
    for (index, &(pattern, item)) in patterns.iter().enumerate() {
        let covers =
            |other: &str| other != pattern && other.strip_suffix('*').is_some_and(|it| pattern.starts_with(it));
        if pattern.encode_utf16().count() > MAX_PATTERN_LENGTH {
            item.error(format!("A pattern may have up to {MAX_PATTERN_LENGTH} characters"));
        } else if patterns[..index].iter().any(|(earlier, _)| *earlier == pattern) {
            item.error(format!("The pattern \"{pattern}\" is there twice"));
        } else if let Some((wider, _)) = patterns.iter().find(|(other, _)| covers(other)) {
            item.error(format!("The pattern \"{wider}\" makes \"{pattern}\" redundant"));
        }
        match pattern.strip_prefix('!') {
            Some(path) if path.starts_with('/') => settings.assets_first.push(path.to_owned()),
            _ if pattern.starts_with('/') => settings.worker_first.push(pattern.to_owned()),
            _ => _ = item.expected::<()>("a pattern that starts with / or !/"),
        }
    }
    if settings.worker_first.is_empty() {
        field.error(format!("\"{}\" needs a pattern that starts with /", field.path));
    }
    true
}
