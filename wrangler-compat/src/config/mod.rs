//! Finds a project's configuration and secrets, and reads them as `wrangler dev` does.

mod assets;
mod bindings;
mod budgets;
mod build;
mod classes;
mod crons;
mod d1;
mod document;
mod dotenv;
mod environment;
mod field;
mod keys;
mod kv;
mod metering;
mod own_file;
mod places;
mod production_secrets;
mod queues;
mod r2;
mod redirect;
mod secrets;
mod settings;
mod stand_ins;
mod under_test;
mod workflows;

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

pub use assets::{AssetSettings, HtmlHandling, NotFoundHandling};
pub use build::BuildSettings;
pub(crate) use build::{BuildCommand, Rule};
use miette::NamedSource;
pub use places::Places;
pub use production_secrets::SecretSources;
pub use under_test::{TestWorker, load_for_tests};

use self::{
    bindings::Bindings,
    classes::Classes,
    environment::Environment,
    field::{Field, Report},
    redirect::{Location, REDIRECT_FILE},
    secrets::{SecretFiles, Variables, process_variables},
};
use crate::{Binding, Diagnostic, Diagnostics, Manifest, Triggers, files};

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Where the search for a configuration file starts, and what a relative `config` is relative to.
    pub cwd: PathBuf,
    pub config: Option<PathBuf>,
    /// From `--env`. Without it, [`load`] looks at `CLOUDFLARE_ENV`.
    pub env: Option<String>,
    /// From `--var`.
    pub vars: Vec<(String, String)>,
    /// From `--env-file`: read in place of `.dev.vars` and `.env`, relative to the configuration's folder.
    pub env_files: Vec<PathBuf>,
    /// Keys set on the command line, such as `main`, which win over the file's. Paths are absolute.
    pub overrides: serde_json::Map<String, serde_json::Value>,
    /// Whether to read `.dev.vars` and `.env`, and build for development. Otherwise [`SecretSources`] adds the secrets.
    pub development: bool,
    /// From `--test-scheduled`.
    pub test_scheduled: bool,
    /// For `check`: a project with mistakes is given if it can be made out, with them among its warnings.
    pub despite_mistakes: bool,
    /// For `test`: no file is read unless it is named, and neither `main` nor the assets' directory is needed.
    pub under_test: bool,
}

#[derive(Clone, Debug)]
pub struct Project {
    pub manifest: Manifest,
    pub build: BuildSettings,
    pub warnings: Diagnostics,
    /// The files, present or not, whose change calls for a new [`load`].
    pub watch: Vec<PathBuf>,
    /// Empty unless it was read [despite mistakes](LoadOptions::despite_mistakes).
    pub places: Places,
}

/// Reads and validates a project's configuration. A failure holds every mistake, and the warnings too.
pub fn load(options: &LoadOptions) -> Result<Project, Diagnostics> {
    let cwd = real_cwd(options)?;
    read(options, &cwd, &Location::find(options, &cwd)?)
}

/// Like [`load`] for each of `options`, followed by the further Workers that their build tool names.
pub fn load_all(options: &[LoadOptions]) -> Result<Vec<Project>, Diagnostics> {
    let mut projects = Vec::new();
    for options in options {
        let cwd = real_cwd(options)?;
        let location = Location::find(options, &cwd)?;
        projects.push(read(options, &cwd, &location)?);
        let common = LoadOptions {
            development: options.development,
            despite_mistakes: options.despite_mistakes,
            ..LoadOptions::default()
        };
        for config in &location.auxiliary {
            projects.push(read(&common, &cwd, &location.of_auxiliary(config))?);
        }
    }
    Ok(projects)
}

fn read(options: &LoadOptions, cwd: &Path, location: &Location) -> Result<Project, Diagnostics> {
    let (project, warnings) = load_with(options, cwd, location, |loader, environment| loader.read(environment))?;
    Ok(Project { warnings, ..project })
}

/// What the commands on a server's state need of a project, whose code may not be built yet.
pub struct Outline {
    /// The folder of the configuration file.
    pub root: PathBuf,
    /// See [`Manifest::home`].
    pub home: PathBuf,
    pub databases: Vec<Binding>,
}

pub fn load_outline(options: &LoadOptions) -> Result<Outline, Diagnostics> {
    let read = |loader: &Loader, environment: Environment| {
        let databases = environment.list("d1_databases").iter().filter_map(d1::database).collect();
        Some(Outline { root: loader.root.to_owned(), home: loader.location.home.clone(), databases })
    };
    let cwd = real_cwd(options)?;
    Ok(load_with(options, &cwd, &Location::find(options, &cwd)?.before_building(), read)?.0)
}

fn real_cwd(options: &LoadOptions) -> Result<PathBuf, Diagnostic> {
    let cwd = Path::new(".").join(&options.cwd).canonicalize();
    cwd.map_err(|cause| Diagnostic::error(format!("Cannot open the folder {}: {cause}", options.cwd.display())))
}

/// With the warnings.
fn load_with<Loaded>(
    options: &LoadOptions,
    cwd: &Path,
    location: &Location,
    read: impl FnOnce(&Loader, Environment) -> Option<Loaded>,
) -> Result<(Loaded, Diagnostics), Diagnostics> {
    let Location { config: config_path, is_absent, .. } = location;
    let shown = files::shown(config_path, cwd);
    let parse = match config_path.extension().and_then(|extension| extension.to_str()) {
        Some("json" | "jsonc") => document::parse_jsonc,
        Some("toml") => document::parse_toml,
        _ => Err(Diagnostic::error(format!("The configuration {shown} must be a .jsonc, .json or .toml file")))?,
    };
    let text = if *is_absent { Ok("{}".to_owned()) } else { files::read_text(config_path) };
    let text = text.map_err(|cause| {
        let mut error = Diagnostic::error(format!("Cannot read {shown}: {cause}"));
        if location.is_generated {
            error.with_help(format!("{REDIRECT_FILE} names it. Build the project, or delete that file."));
        }
        error
    })?;

    let source = Arc::new(NamedSource::new(shown, text));
    let mut diagnostics = Diagnostics::default();
    let Some(document) = parse(&source, &mut diagnostics) else { return Err(diagnostics) };
    let flags_text = serde_json::Value::from(options.overrides.clone()).to_string();
    let flags_name =
        if options.under_test { "the Vitest configuration, in Wrangler's terms" } else { "the command line" };
    let flags_source = Arc::new(NamedSource::new(flags_name, flags_text));
    let Some(flags) = document::parse_jsonc(&flags_source, &mut diagnostics) else { return Err(diagnostics) };

    let report = Report { source, diagnostics: Rc::new(RefCell::new(diagnostics)) };
    let flags_report = Report { source: flags_source, diagnostics: report.diagnostics.clone() };
    let loader = Loader::new(options, cwd, location, &report);
    let environment = loader.environment(&Field::root(&document, &report), &Field::root(&flags, &flags_report));
    match (environment.and_then(|environment| read(&loader, environment)), report.diagnostics.take()) {
        (Some(loaded), warnings) if options.despite_mistakes || !warnings.has_errors() => Ok((loaded, warnings)),
        (_, diagnostics) => Err(diagnostics),
    }
}

struct Loader<'a> {
    options: &'a LoadOptions,
    cwd: &'a Path,
    location: &'a Location,
    root: &'a Path,
    report: &'a Report,
    /// What steers Wrangler itself: the process's variables, over those of the `.env` files where it was started.
    variables: Variables,
}

impl<'a> Loader<'a> {
    fn new(options: &'a LoadOptions, cwd: &'a Path, location: &'a Location, report: &'a Report) -> Self {
        let mut variables = process_variables();
        if options.development {
            // Faults in these files are reported if they are read as secrets.
            let files = SecretFiles { folder: cwd, environment: options.env.as_deref(), named: &options.env_files };
            variables.extend(files.read_dotenv(process_variables(), &mut Diagnostics::default()));
        }
        Self { options, cwd, location, root: location.config.parent().unwrap_or(cwd), report, variables }
    }

    fn environment<'b>(&'b self, document: &Field<'b>, flags: &Field<'b>) -> Option<Environment<'b>> {
        let chosen = self.options.env.as_ref().or(self.variables.get("CLOUDFLARE_ENV"));
        let chosen = chosen.map(String::as_str).filter(|name| !name.is_empty());
        let choose = if self.location.is_generated { Environment::generated } else { Environment::choose };
        Some(choose(document.table()?, flags.table()?, chosen))
    }

    fn read(&self, environment: Environment) -> Option<Project> {
        let name = environment.worker_name();
        let compatibility_date = settings::compatibility_date(&environment);
        let compatibility_flags = settings::compatibility_flags(&environment);
        let build = BuildSettings::read(&environment, self.root, self.cwd, &self.variables, self.options);
        let mut classes = Classes::read(&environment);
        let read_own_file = || own_file::OwnFile::read(&self.location.secrets_folder, self.cwd, self.report);
        let own_file = self.reads_side_files().then(read_own_file).flatten();
        let own_settings = own_file.as_ref().and_then(own_file::OwnFile::settings);
        let own_setting = |key| own_settings.as_ref()?.get(key);
        let stand_ins = own_setting("stand_ins").and_then(|field| stand_ins::read(&field, &name)).unwrap_or_default();
        let mut bindings = Bindings::read(&environment, &name, &mut classes, stand_ins, self.options.development);
        let workflows = workflows::read(&environment, &name, &mut bindings);
        bindings.warn_of_unused_stand_ins(&mut self.report.diagnostics.borrow_mut());
        let required_secrets = self.add_secrets(&environment, &mut bindings);
        settings::report_unsupported(&environment);

        let (classes, class_history) = classes.finish();
        let budgets = own_setting("budgets").map(|field| budgets::read(&field, &classes)).unwrap_or_default();
        let manifest = Manifest {
            name,
            account_id: environment.get("account_id").and_then(|field| Some(field.json()?.as_str()?.to_owned())),
            config_path: self.location.config.clone(),
            root: self.root.to_owned(),
            home: self.location.home.clone(),
            assets: assets::read(&environment, self.root, &compatibility_date, &compatibility_flags, self.options),
            compatibility_date,
            compatibility_flags,
            bindings: bindings.finish(&self.options.vars),
            required_secrets,
            classes,
            class_history,
            container_classes: settings::container_classes(&environment),
            triggers: Triggers {
                crons: crons::read(&environment),
                queue_consumers: queues::consumers(&environment, self.options.development),
                workflows,
                development: self.options.development,
                test_scheduled: self.options.test_scheduled,
            },
            dev: settings::dev(&environment),
            limits: settings::limits(&environment),
            budgets,
        };
        let Location { config, home, secrets_folder, .. } = self.location;
        let mut watch = vec![config.clone(), home.join(REDIRECT_FILE), secrets_folder.join(own_file::FILE_NAME)];
        if self.options.development {
            watch.extend(self.secret_files().paths());
        }
        let places = if self.options.despite_mistakes { self.places(&environment) } else { Places::default() };
        Some(Project { manifest, build: build?, warnings: Diagnostics::default(), watch, places })
    }

    /// Tests get the secrets and stand-ins only with the configuration that those lie beside.
    fn reads_side_files(&self) -> bool {
        !(self.options.under_test && self.location.is_absent)
    }

    /// A generated file is nothing to edit, so the one that it was made from comes first.
    fn places(&self, environment: &Environment) -> Places {
        let text = |key| environment.top.get(key)?.string();
        let written = text("userConfigPath").filter(|_| self.location.is_generated).and_then(|path| {
            let env = Some(text("targetEnvironment").unwrap_or_default().to_owned());
            let options = LoadOptions { env, despite_mistakes: true, ..LoadOptions::default() };
            let location = Location::plain(files::resolve(self.root, Path::new(path)));
            load_with(&options, self.cwd, &location, |_, written| Some(Places::default().and(&written))).ok()
        });
        written.map(|(places, _)| places).unwrap_or_default().and(environment)
    }

    /// As in Wrangler, `--env` picks these files and `CLOUDFLARE_ENV` does not.
    fn secret_files(&self) -> SecretFiles<'_> {
        SecretFiles {
            folder: &self.location.secrets_folder,
            environment: self.options.env.as_deref(),
            named: &self.options.env_files,
        }
    }

    /// Returns the names of the required ones.
    fn add_secrets(&self, environment: &Environment, bindings: &mut Bindings) -> Vec<String> {
        let section = environment.get("secrets").and_then(|field| field.table_of(&["required"]));
        let required: Option<Vec<_>> = section.map(|section| {
            let named = section.list("required").into_iter().filter_map(|field| Some((field.name()?, field)));
            named.filter(|(name, _)| !self.options.vars.iter().any(|(given, _)| given == name)).collect()
        });
        if self.options.development && self.reads_side_files() {
            bindings.add_secrets(self.local_secrets(required.is_some()), required.as_deref());
        }
        required.into_iter().flatten().map(|(name, _)| name.to_owned()).collect()
    }

    fn local_secrets(&self, has_secrets_section: bool) -> Variables {
        let diagnostics = &mut self.report.diagnostics.borrow_mut();
        let switch = |name: &str| self.variables.get(name).map(|value| value.eq_ignore_ascii_case("true"));
        if let Some(secrets) = self.secret_files().read_dev_vars(diagnostics) {
            secrets
        } else if switch("CLOUDFLARE_LOAD_DEV_VARS_FROM_DOT_ENV") == Some(false) {
            Variables::new()
        } else if has_secrets_section || switch("CLOUDFLARE_INCLUDE_PROCESS_ENV") == Some(true) {
            self.secret_files().read_dotenv(process_variables(), diagnostics)
        } else {
            self.secret_files().read_dotenv(Variables::new(), diagnostics)
        }
    }
}
