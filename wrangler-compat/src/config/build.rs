//! The keys that say how the code is built.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use super::{LoadOptions, environment::Environment, field::Field, secrets::Variables};
use crate::{ModuleKind, diagnostics::Source, files};

/// How [`crate::bundle`] builds a project. Paths are absolute.
#[derive(Clone, Debug)]
pub struct BuildSettings {
    /// What replaces `process.env.NODE_ENV`: "production", or in development the variable of that name if it is set.
    pub node_env: String,
    /// Whether a missing class, entrypoint or assets directory fails the build. `check` looks for them afterwards.
    pub checks_declarations: bool,
    /// A project of assets alone has its own folder here.
    pub main: PathBuf,
    pub(crate) main_place: (Source, Range<usize>),
    /// Bundled in place of `main`.
    pub(crate) test_entry: Option<PathBuf>,
    pub(crate) base_dir: PathBuf,
    pub(crate) command: Option<BuildCommand>,
    pub(crate) no_bundle: bool,
    pub(crate) find_additional_modules: bool,
    pub(crate) preserve_file_names: bool,
    pub(crate) minify: bool,
    pub(crate) keep_names: bool,
    pub(crate) tsconfig: Option<PathBuf>,
    pub(crate) jsx_factory: String,
    pub(crate) jsx_fragment: String,
    /// Separated by commas.
    pub(crate) conditions: String,
    pub(crate) platform: Option<String>,
    pub define: Variables,
    pub(crate) alias: Variables,
    /// The project's rules, then the defaults.
    pub(crate) rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct BuildCommand {
    pub line: String,
    pub cwd: PathBuf,
    pub watched: Vec<PathBuf>,
    /// What Wrangler and `.env` add to the process's own variables.
    pub variables: Variables,
}

/// Says that files of these names are modules of this kind.
#[derive(Clone, Debug)]
pub struct Rule {
    pub kind: ModuleKind,
    pub globs: Vec<String>,
    /// Switched off by an earlier rule of its kind that does not fall through.
    pub shadowed: bool,
}

const DEFAULT_RULES: [(ModuleKind, &[&str]); 3] = [
    (ModuleKind::Text, &["**/*.txt", "**/*.html", "**/*.sql"]),
    (ModuleKind::Data, &["**/*.bin"]),
    (ModuleKind::Wasm, &["**/*.wasm", "**/*.wasm?module"]),
];

impl BuildSettings {
    pub fn has_command(&self) -> bool {
        self.command.is_some()
    }

    /// For a module that imports tests and `main`, once the build command has run.
    pub fn use_test_entry(&mut self, entry: PathBuf) {
        (self.test_entry, self.command) = (Some(entry), None);
        (self.no_bundle, self.minify, self.checks_declarations) = (false, false, false);
    }

    /// Each with its globs. The first that matches a file decides.
    pub fn rules_in_force(&self) -> impl Iterator<Item = (ModuleKind, Vec<String>)> {
        self.rules.iter().filter(|rule| !rule.shadowed).map(|rule| (rule.kind, rule.globs.clone()))
    }

    /// Where the module `name` is, or would be written. The paths in its source map start from that file's folder.
    pub fn module_path(&self, root: &Path, name: &str, is_main: bool) -> PathBuf {
        match (is_main, self.no_bundle) {
            (true, true) => self.main.clone(),
            (true, false) => root.join(name),
            (false, _) => self.base_dir.join(name),
        }
    }

    /// `variables` are the ones that steer Wrangler itself.
    pub(super) fn read(
        environment: &Environment,
        root: &Path,
        cwd: &Path,
        variables: &Variables,
        &LoadOptions { development, under_test, .. }: &LoadOptions,
    ) -> Option<Self> {
        let path = |key| environment.string(key).filter(|path| !path.is_empty()).map(|path| files::resolve(root, path));
        let strings = |key| {
            let entries = environment.entries(key).into_iter();
            entries.filter_map(|(name, field)| Some((name.to_owned(), field.string()?.to_owned()))).collect()
        };
        let variable = |name: &str| variables.get(name).cloned();

        let (define, alias, rules) = (strings("define"), strings("alias"), read_rules(environment));
        let command = environment.get("build").and_then(|field| read_command(&field, root, cwd, variables));
        let command = command.map(|mut command| {
            command.variables.insert("WRANGLER_COMMAND".into(), if development { "dev" } else { "deploy" }.into());
            command
        });
        let [base_dir, tsconfig] = ["base_dir", "tsconfig"].map(path);
        let [jsx_factory, jsx_fragment] = ["jsx_factory", "jsx_fragment"].map(|key| environment.string(key));
        let [no_bundle, find_additional_modules, preserve_file_names, minify, keep_names] =
            ["no_bundle", "find_additional_modules", "preserve_file_names", "minify", "keep_names"]
                .map(|key| environment.boolean(key));
        let no_bundle = no_bundle.unwrap_or(false);

        let (main_field, main) = match (environment.get("main"), environment.get("assets")) {
            (None, Some(assets)) => (assets, root.to_owned()),
            (None, None) if under_test => (environment.top.field.clone(), root.to_owned()),
            _ => {
                main_field(environment).and_then(|field| Some((field.clone(), files::resolve(root, field.name()?))))?
            }
        };
        if main.extension().is_some_and(|extension| extension == "py") {
            main_field.error("Python Workers are not supported").with_help("Port it to JavaScript or TypeScript.");
            return None;
        }
        Some(Self {
            node_env: if development {
                variable("NODE_ENV").filter(|value| !value.is_empty()).unwrap_or("development".to_owned())
            } else {
                "production".to_owned()
            },
            checks_declarations: true,
            base_dir: base_dir.unwrap_or_else(|| main.parent().unwrap_or(root).to_owned()),
            main,
            test_entry: None,
            main_place: main_field.place(),
            command,
            no_bundle,
            find_additional_modules: find_additional_modules.unwrap_or(no_bundle),
            preserve_file_names: preserve_file_names.unwrap_or(false),
            minify: minify.unwrap_or(false),
            keep_names: keep_names.unwrap_or(true),
            tsconfig,
            jsx_factory: jsx_factory.unwrap_or("React.createElement").to_owned(),
            jsx_fragment: jsx_fragment.unwrap_or("React.Fragment").to_owned(),
            conditions: variable("WRANGLER_BUILD_CONDITIONS").unwrap_or("workerd,worker,browser".to_owned()),
            platform: variable("WRANGLER_BUILD_PLATFORM"),
            define,
            alias,
            rules,
        })
    }
}

fn main_field<'a>(environment: &Environment<'a>) -> Option<Field<'a>> {
    environment.get("main").or_else(|| {
        let help = if environment.get("pages_build_output_dir").is_some() {
            "Pages projects are not supported."
        } else {
            "Set it to the Worker's entry file, such as \"src/index.ts\"."
        };
        environment.top.field.error("The configuration needs \"main\"").with_help(help);
        None
    })
}

fn read_command(field: &Field, root: &Path, cwd: &Path, variables: &Variables) -> Option<BuildCommand> {
    let build = field.table_of(&["command", "cwd", "watch_dir"])?;
    let watched = match build.get("watch_dir") {
        Some(field) => field.one_or_many().iter().filter_map(Field::string).collect(),
        None => vec!["src"],
    };
    // Unlike every other path, Wrangler takes this one from where it was started.
    let cwd = files::resolve(cwd, build.get("cwd").and_then(|field| field.string()).unwrap_or("."));
    let line = build.get("command")?.string().filter(|line| !line.trim().is_empty())?.to_owned();
    let watched = watched.into_iter().map(|path| files::resolve(root, path)).collect();
    let variables = variables.clone().into_iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect();
    Some(BuildCommand { line, cwd, watched, variables })
}

fn read_rules(environment: &Environment) -> Vec<Rule> {
    let kinds = [
        ("ESModule", ModuleKind::Esm),
        ("CommonJS", ModuleKind::CommonJs),
        ("CompiledWasm", ModuleKind::Wasm),
        ("Text", ModuleKind::Text),
        ("Data", ModuleKind::Data),
    ];
    let mut rules = Vec::new();
    let mut closed_kinds = Vec::new();
    for field in environment.list("rules") {
        let Some(rule) = field.table_of(&["type", "globs", "fallthrough"]) else { continue };
        let globs = rule.require("globs").map(|field| field.list()).unwrap_or_default();
        let globs = globs.iter().filter_map(Field::string).map(str::to_owned).collect();
        let falls_through = rule.get("fallthrough").and_then(|field| field.boolean()).unwrap_or(false);
        let Some(kind) = rule.require("type").and_then(|field| field.one_of(&kinds)) else { continue };
        let shadowed = closed_kinds.contains(&kind);
        if shadowed {
            field
                .warn("This rule is ignored: an earlier rule of its type does not fall through")
                .with_help("Add \"fallthrough\": true to the earlier rule.");
        } else if !falls_through {
            closed_kinds.push(kind);
        }
        rules.push(Rule { kind, globs, shadowed });
    }
    rules.extend(DEFAULT_RULES.map(|(kind, globs)| Rule {
        kind,
        globs: globs.iter().map(|&glob| glob.to_owned()).collect(),
        shadowed: closed_kinds.contains(&kind),
    }));
    rules
}
