//! Reads a project's configuration.
use crate::*;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Where the search for a configuration file starts, and what a relative `config` is relative to.
    pub cwd: PathBuf,
    pub config: Option<PathBuf>,
    pub env: Option<String>,
    /// From `--var`.
    pub vars: Vec<(String, String)>,
    /// Whether to read `.dev.vars` and `.env`.
    pub local_secrets: bool,
}

#[derive(Clone, Debug)]
pub struct Project {
    pub manifest: Manifest,
    pub warnings: Diagnostics,
    /// The files, present or not, whose change calls for a new [`load`].
    pub watch: Vec<PathBuf>,
    pub(crate) main: PathBuf,
}

pub fn load(options: &LoadOptions) -> Result<Project, Diagnostics> {
    let fail = |error: &dyn std::fmt::Display| Diagnostics::from(Diagnostic::error(error.to_string()));
    let config_path = options.cwd.join(options.config.clone().unwrap_or("wrangler.jsonc".into()));
    let root = config_path.parent().unwrap_or(&options.cwd).to_owned();
    let text = std::fs::read_to_string(&config_path).map_err(|e| fail(&e))?;
    let ast = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default()).map_err(|e| fail(&e))?;
    let json: serde_json::Value = ast.value.map(Into::into).unwrap_or_default();
    let string = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let list = |value: &serde_json::Value| value.as_array().cloned().unwrap_or_default();
    let (mut bindings, mut classes) = (vec![], vec![]);
    for (name, value) in json["vars"].as_object().cloned().unwrap_or_default() {
        bindings.push(Binding { name, kind: BindingKind::Var { value, secret: false } });
    }
    for binding in list(&json["durable_objects"]["bindings"]) {
        let kind = BindingKind::DurableObject { class: string(&binding["class_name"]) };
        bindings.push(Binding { name: string(&binding["name"]), kind });
    }
    for migration in list(&json["migrations"]) {
        for (key, sqlite) in [("new_classes", false), ("new_sqlite_classes", true)] {
            classes.extend(list(&migration[key]).iter().map(|name| Class { name: string(name), sqlite }));
        }
    }
    Ok(Project {
        main: root.join(string(&json["main"])),
        watch: vec![config_path.clone()],
        warnings: Diagnostics::default(),
        manifest: Manifest {
            name: string(&json["name"]),
            config_path,
            root,
            compatibility_date: string(&json["compatibility_date"]),
            compatibility_flags: list(&json["compatibility_flags"]).iter().map(string).collect(),
            bindings,
            classes,
            class_history: vec![],
            dev: DevSettings::default(),
            limits: Limits::default(),
        },
    })
}
