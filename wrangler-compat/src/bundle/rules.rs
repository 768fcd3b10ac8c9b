//! Matches `rules` against imports and files, and collects the modules that stay outside the bundle.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    hash::{DefaultHasher, Hasher},
    io,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

use super::{Module, ModuleKind, watch::is_tool_folder};
use crate::{Project, config::Rule, files};

/// As in Wrangler, `*` is a glob's only special character, and it has two readings.
#[derive(Clone, Copy)]
pub enum GlobSubject {
    /// An import as it is written: any star matches slashes too.
    Specifier,
    /// A path below `base_dir`: only `**` as a whole segment does.
    Path,
}

pub struct Matcher<'a>(Vec<(Regex, &'a Rule)>);

impl<'a> Matcher<'a> {
    pub fn new(rules: &'a [Rule], subject: GlobSubject) -> Result<Self, regex_lite::Error> {
        let globs = rules.iter().flat_map(|rule| rule.globs.iter().map(move |glob| (glob, rule)));
        globs.map(|(glob, rule)| Ok((Regex::new(&pattern(glob, subject))?, rule))).collect::<Result<_, _>>().map(Self)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(regex, _)| regex.as_str())
    }

    pub fn matches(&self, name: &str) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(move |(regex, _)| regex.is_match(name)).map(|(_, rule)| *rule)
    }
}

fn pattern(glob: &str, subject: GlobSubject) -> String {
    let stars_as = |text: &str, star| text.split('*').map(regex_lite::escape).collect::<Vec<_>>().join(star);
    let body = match subject {
        GlobSubject::Specifier => stars_as(glob, ".*"),
        GlobSubject::Path => (glob.split_inclusive('/'))
            .map(|segment| match segment {
                "**/" => "(?:.*/)?".to_owned(),
                "**" => ".*".to_owned(),
                _ => stars_as(segment, "[^/]*"),
            })
            .collect(),
    };
    format!("^{body}$")
}

/// The modules beside the main one.
pub struct Collected<'a> {
    project: &'a Project,
    main: &'a str,
    modules: BTreeMap<String, Module>,
    names: HashMap<PathBuf, String>,
}

impl<'a> Collected<'a> {
    pub fn new(project: &'a Project, main: &'a str) -> Self {
        Self { project, main, modules: BTreeMap::new(), names: HashMap::new() }
    }

    pub fn name_of(&self, file: &Path) -> Option<&str> {
        self.names.get(file).map(String::as_str)
    }

    /// Adds every file below `base_dir` that a rule matches, under its path.
    pub fn find_additional(&mut self) -> io::Result<()> {
        let Project { build, manifest, .. } = self.project;
        let matcher = Matcher::new(&build.rules, GlobSubject::Path).map_err(io::Error::other)?;
        let mut folders = vec![build.base_dir.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).map_err(|cause| unreadable(&folder, cause))? {
                let entry = entry?;
                let (file, name) = (entry.path(), files::shown(&entry.path(), &build.base_dir));
                if entry.file_type()?.is_dir() {
                    folders.extend((!is_tool_folder(&entry.file_name())).then_some(file));
                } else if let Some(rule) = matcher.matches(&name).find(|rule| !rule.shadowed)
                    && ![&build.main, &manifest.config_path].contains(&&file)
                    && name != self.main
                {
                    self.modules.insert(name.clone(), read_module(name.clone(), rule.kind, &file)?);
                    self.names.insert(file, name.clone());
                }
            }
        }
        Ok(())
    }

    /// Adds an imported file, and returns its module's name.
    pub fn add_import(&mut self, specifier: &str, file: PathBuf, kind: ModuleKind) -> io::Result<String> {
        if let Some(name) = self.name_of(&file) {
            return Ok(name.to_owned());
        }
        let mut module = read_module(specifier.trim_start_matches("./").to_owned(), kind, &file)?;
        let can_keep_name = module.name.split('/').all(|segment| !["", ".", ".."].contains(&segment))
            && module.name != self.main
            && !self.modules.contains_key(&module.name);
        if !(self.project.build.preserve_file_names && can_keep_name) {
            let mut hasher = DefaultHasher::new();
            hasher.write(&module.contents);
            hasher.write_u8(kind as u8);
            // Only characters that mean the same in a path and in a URL.
            let stem = file.file_name().unwrap_or_default().to_string_lossy();
            let stem =
                stem.replace(|character: char| !character.is_ascii_alphanumeric() && !".-".contains(character), "_");
            module.name = format!("{:016x}-{stem}", hasher.finish());
        }
        let name = module.name.clone();
        self.modules.insert(name.clone(), module);
        self.names.insert(file, name.clone());
        Ok(name)
    }

    pub fn into_modules(self) -> impl Iterator<Item = Module> + use<> {
        self.modules.into_values()
    }
}

/// Reads a file as it is, with the source map that it names.
pub fn read_module(name: String, kind: ModuleKind, file: &Path) -> io::Result<Module> {
    let contents = fs::read(file).map_err(|cause| unreadable(file, cause))?;
    let source_map = kind.is_javascript().then(|| linked_source_map(&contents, file)).flatten();
    Ok(Module { name, kind, contents, source_map, file: Some(file.to_owned()) })
}

fn linked_source_map(code: &[u8], file: &Path) -> Option<String> {
    let last_line = code.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?;
    let link = str::from_utf8(last_line.strip_prefix(b"//# sourceMappingURL=")?).ok()?;
    fs::read_to_string(Some(file.with_file_name(link)).filter(|map| map.is_file())?).ok()
}

fn unreadable(path: &Path, cause: io::Error) -> io::Error {
    io::Error::other(format!("Cannot read {}: {cause}", path.display()))
}
