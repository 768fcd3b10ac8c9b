//! Reads and builds each Worker in spite of its mistakes, and knows where its files are.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use wrangler_compat::{
    BindingKind, Bundle, DEFAULT_STATE_FOLDER, Diagnostics, LoadOptions, Manifest, Project, SourceMapper, Topic,
};

use super::finding::{BINDING_PATHS, Finding, Findings, Origin as Whose, Place, Severity};
use crate::assets::Assets;
use crate::code::Worker;
use crate::serve::release::Origin;

const VITE_REMEDY: &str = "If Vite builds this Worker, run `vite build` first.";

/// A Worker that is being checked.
pub struct Subject {
    pub name: String,
    /// Absent for a bundle file.
    pub project: Option<Project>,
    from_file: Option<Bundle>,
    main: String,
    mapper: SourceMapper,
}

/// Leaves out those of which nothing can be made.
pub fn read_all(origins: &[Origin], findings: &mut Findings) -> (Vec<Subject>, Vec<Manifest>) {
    let (mut subjects, mut manifests) = (Vec::new(), Vec::new());
    for origin in origins {
        let read = match origin {
            Origin::BundleFile(path) => {
                wrangler_compat::read_bundle_file(path).map(|(manifest, bundle)| vec![(manifest, None, Some(bundle))])
            }
            Origin::Project(options) => {
                let projects = wrangler_compat::load_all(&[LoadOptions { despite_mistakes: true, ..options.clone() }]);
                projects.map(|all| all.into_iter().map(|it| (it.manifest.clone(), Some(it), None)).collect())
            }
        };
        let report =
            |mistakes: Diagnostics| findings.0.extend(mistakes.iter().map(|it| Finding::of(it, "configuration")));
        for (manifest, project, from_file) in read.map_err(report).unwrap_or_default() {
            let (name, mapper) = (manifest.name.clone(), SourceMapper::default());
            let subject = Subject { name, project, from_file, main: String::new(), mapper };
            subject.report_configuration(&manifest, findings);
            subjects.push(subject);
            manifests.push(manifest);
        }
    }
    (subjects, manifests)
}

impl Subject {
    fn report_configuration(&self, manifest: &Manifest, findings: &mut Findings) {
        if let Some(project) = &self.project {
            for diagnostic in project.warnings.iter() {
                let mut finding = Finding::of(diagnostic, "configuration");
                let written = match diagnostic.topic().filter(|_| manifest.root != manifest.home) {
                    Some(Topic::UnsupportedBinding { name, .. }) => self.place_of(BINDING_PATHS, name),
                    Some(Topic::UnsupportedSetting { key }) => self.place_of_key(key),
                    _ => None,
                };
                finding.places = written.map_or(finding.places, |place| vec![place]);
                findings.add(self, finding);
            }
            return;
        }
        for binding in &manifest.bindings {
            if let (name, BindingKind::Unsupported { kind }) = (&binding.name, &binding.kind) {
                let message = format!("The binding {name} ({kind}) is not supported: using env.{name} throws");
                findings.add(self, Finding::unsupported_binding(name, kind, message));
            }
        }
    }

    /// If the build fails, the Worker has no modules.
    pub fn build(&mut self, manifest: Manifest, findings: &mut Findings) -> Worker {
        self.project.iter_mut().for_each(|project| project.build.checks_declarations = false);
        let built = self.project.as_ref().map(wrangler_compat::bundle);
        let bundle = built.or(self.from_file.take().map(Ok)).expect("a subject is a project or a bundle file");
        let bundle = bundle.unwrap_or_else(|failure| Bundle {
            main: String::new(),
            modules: Vec::new(),
            warnings: failure.diagnostics,
            watch: failure.watch,
            appendix: None,
        });
        (self.main, self.mapper) = (bundle.main.clone(), SourceMapper::new(&bundle));
        let has_config = |extension| manifest.root.join("vite.config").with_added_extension(extension).is_file();
        let is_unbuilt_vite = self.project.is_some() && ["ts", "js", "mts", "mjs"].into_iter().any(has_config);
        // The scan finds those imports too, and their places.
        for diagnostic in bundle.warnings.iter().filter(|it| it.topic() != Some(&Topic::NodeIsOff)) {
            let mut finding = Finding::of(diagnostic, "build");
            for place in finding.places.iter_mut().filter(|it| !manifest.config_path.ends_with(&it.file)) {
                *place = place_in_code(&manifest.root.join(&place.file), place.line, place.column);
            }
            if is_unbuilt_vite && diagnostic.is_error() {
                finding.remedy = format!("{VITE_REMEDY}\n{}", finding.remedy);
            }
            let main = self.place_of_key("main").filter(|_| finding.places.is_empty());
            findings.add(self, finding.at(main));
        }
        if !bundle.modules.is_empty() {
            self.check_assets(&manifest, &bundle, findings);
        }
        Worker { manifest, bundle, assets: None }
    }

    fn check_assets(&self, manifest: &Manifest, bundle: &Bundle, findings: &mut Findings) {
        let (sender, warnings) = mpsc::channel();
        let open = || {
            if let Some(assets) = manifest.assets.as_ref().filter(|_| self.project.is_some()) {
                assets.require_directory(&manifest.home)?;
            }
            Assets::open(manifest, bundle, &[&manifest.home.join(DEFAULT_STATE_FOLDER)])
        };
        let opened = tracing::subscriber::with_default(tracing_subscriber::registry().with(Warnings(sender)), open);
        let remedy = "Build the assets first, or correct what is named (docs/assets.md).";
        let failure =
            opened.err().map(|problem| Finding::new(Severity::Blocker, "assets", problem.plain_text(), remedy));
        let note = |message| Finding::new(Severity::Note, "assets", message, "See docs/assets.md.");
        for finding in warnings.try_iter().map(note).chain(failure) {
            findings.add(self, finding.at(self.place_of_key("assets")));
        }
    }

    pub fn place_of_key(&self, key: &str) -> Option<Place> {
        self.project.as_ref()?.places.of_key(key).map(Place::in_config)
    }

    /// See [`wrangler_compat::Places::of_text`].
    pub fn place_of(&self, paths: &[&str], text: &str) -> Option<Place> {
        self.project.as_ref()?.places.of_text(paths, text).map(Place::in_config)
    }

    /// `region` is the file that a comment in the module says this code came from.
    pub fn place_in_module(&self, module: &str, position: (u32, u32), region: Option<&str>) -> Place {
        let path = self.project.as_ref().map_or(PathBuf::from(module), |Project { build, manifest, .. }| {
            build.module_path(&manifest.root, module, module == self.main)
        });
        if let Some((source, line, column)) = self.mapper.locate(module, position) {
            let source = path.with_file_name("").join(source.strip_prefix("file://").unwrap_or(source));
            return place_in_code(&source, line, column);
        }
        let place =
            Place { source: region.map(str::to_owned), ..place_in_code(&path, position.0.into(), position.1.into()) };
        let is_written_by_hand =
            path.is_file() && self.project.as_ref().is_some_and(|it| it.manifest.root == it.manifest.home);
        match region.map(package_of) {
            Some(package @ Some(_)) => Place { origin: Whose::Dependency, package, ..place },
            None if !is_written_by_hand => Place { origin: Whose::Built, ..place },
            _ => place,
        }
    }
}

fn place_in_code(path: &Path, line: u64, column: u64) -> Place {
    let file = shown(path);
    let package = package_of(&file);
    let origin = if package.is_some() { Whose::Dependency } else { Whose::Own };
    Place { file, line, column, origin, package, source: None, found: None }
}

/// From the current folder, if it is inside that.
pub fn shown(path: &Path) -> String {
    let cwd = std::env::current_dir().unwrap_or_default();
    let is_elsewhere = path.components().next() == Some(Component::ParentDir);
    let path = if is_elsewhere { path.to_owned() } else { wrangler_compat::resolve(&cwd, path) };
    path.strip_prefix(&cwd).unwrap_or(&path).display().to_string()
}

fn package_of(file: &str) -> Option<String> {
    let (_, inside) = file.rsplit_once("node_modules/")?;
    Some(Vec::from_iter(inside.split('/').take(if inside.starts_with('@') { 2 } else { 1 })).join("/"))
}

/// Collects what would go to a server's log.
struct Warnings(mpsc::Sender<String>);

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= Level::WARN {
            event.record(&mut |_: &Field, text: &dyn fmt::Debug| _ = self.0.send(format!("{text:?}")));
        }
    }
}
