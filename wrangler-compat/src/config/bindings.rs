//! The properties of `env`: from the configuration, then from secrets, then from the command line.

use indexmap::IndexMap;

use super::{
    classes::Classes,
    environment::Environment,
    field::Field,
    keys::{self, Shape},
    kv, own_file,
    secrets::Variables,
    stand_ins::StandIns,
};
use crate::{Binding, BindingKind, Diagnostic, Diagnostics, Topic};

pub struct Bindings {
    all: IndexMap<String, BindingKind>,
    /// Those that have not yet taken a binding's place.
    stand_ins: StandIns,
}

impl Bindings {
    pub fn read(
        environment: &Environment,
        worker: &str,
        classes: &mut Classes,
        stand_ins: StandIns,
        development: bool,
    ) -> Self {
        let mut bindings = Self { all: IndexMap::new(), stand_ins };
        for (name, field) in environment.entries("vars") {
            if let Some(value) = field.json() {
                bindings.add(name, &field, BindingKind::Var { value, secret: false });
            }
        }
        let objects = environment.get("durable_objects");
        let objects = objects.and_then(|field| field.table_of(&["bindings", "code_update_strategy"]));
        for field in objects.iter().flat_map(|objects| objects.list("bindings")) {
            bindings.add_object(&field, worker, classes);
        }
        for field in environment.list("kv_namespaces") {
            if let Some((name, kind)) = kv::namespace(&field, development) {
                bindings.add(name, &field, kind);
            }
        }
        if let Some(field) = super::assets::binding(environment)
            && let Some(name) = field.name()
        {
            bindings.add(name, &field, BindingKind::Assets);
        }
        for field in environment.list("services") {
            bindings.add_service(&field, worker);
        }
        super::d1::read(environment, &mut bindings);
        super::metering::read(environment, &mut bindings);
        super::r2::read(environment, &mut bindings, development);
        for (name, field, kind) in super::queues::producers(environment) {
            bindings.add(name, &field, kind);
        }
        for &(key, shape, kind) in keys::UNSUPPORTED_BINDINGS {
            let Some(value) = environment.get(key).filter(|field| !field.is_empty()) else { continue };
            for field in name_fields(&value, shape) {
                if let Some(name) = field.name() {
                    bindings.add(name, &field, BindingKind::Unsupported { kind: kind.to_owned() });
                }
            }
        }
        bindings
    }

    pub fn add(&mut self, name: &str, field: &Field, kind: BindingKind) {
        let kind = self.stand_ins.swap_remove(name).unwrap_or(kind);
        if let BindingKind::Unsupported { kind } = &kind {
            field
                .warn(format!("The binding {name} ({kind}) is not supported: using env.{name} throws"))
                .about(Topic::UnsupportedBinding { name: name.to_owned(), kind: kind.clone() });
        }
        if self.all.insert(name.to_owned(), kind).is_some() {
            field.error(format!("More than one binding is named {name}"));
        }
    }

    fn add_object(&mut self, field: &Field, worker: &str, classes: &mut Classes) -> Option<()> {
        let binding = field.table_of(&["name", "class_name", "script_name", "environment"])?;
        let name = binding.require("name").and_then(|field| field.name());
        let script = binding.get("script_name").and_then(|field| field.string());
        let class_field = binding.require("class_name")?;
        let class = class_field.name()?;
        let other = script.filter(|script| !["", worker].contains(script));
        if other.is_none() {
            classes.bind(class, &class_field);
        }
        let kind = BindingKind::DurableObject { class: class.to_owned(), worker: other.map(str::to_owned) };
        name.map(|name| self.add(name, field, kind))
    }

    fn add_service(&mut self, field: &Field, worker: &str) -> Option<()> {
        let binding = field.table_of(&["binding", "service", "entrypoint", "props", "environment", "remote"])?;
        let [name, service] = ["binding", "service"].map(|key| binding.require(key)?.name());
        let entrypoint = binding.get("entrypoint").and_then(|field| field.name()).filter(|&name| name != "default");
        let props = binding.get("props").and_then(|field| field.table()?.field.json());
        let other = Some(service?).filter(|service| *service != worker).map(str::to_owned);
        let kind = BindingKind::Service { worker: other, entrypoint: entrypoint.map(str::to_owned), props };
        name.map(|name| self.add(name, field, kind))
    }

    /// Each is a mistake, unless another environment has the binding.
    pub fn warn_of_unused_stand_ins(&self, diagnostics: &mut Diagnostics) {
        for name in self.stand_ins.keys() {
            diagnostics.push(Diagnostic::warning(format!(
                "{} has a stand-in for {name}, which is not a binding",
                own_file::FILE_NAME
            )));
        }
    }

    /// Secrets replace vars but no other binding. With a `secrets` section, those that it does not list are left out.
    pub fn add_secrets(&mut self, mut secrets: Variables, required: Option<&[(&str, Field)]>) {
        let secret = |value: String| BindingKind::Var { value: value.into(), secret: true };
        for (name, field) in required.unwrap_or_default() {
            match secrets.swap_remove(*name) {
                Some(value) => self.add(name, field, secret(value)),
                None => {
                    field
                        .warn(format!("The required secret {name} is not set"))
                        .with_help("Set it in .dev.vars or .env.");
                }
            }
        }
        for (name, value) in secrets {
            if self.all.get(&name).map_or(required.is_none(), |kind| matches!(kind, BindingKind::Var { .. })) {
                self.all.insert(name, secret(value));
            }
        }
    }

    /// `--var` wins over everything. Its values are hidden, as Wrangler hides them.
    pub fn finish(mut self, overrides: &[(String, String)]) -> Vec<Binding> {
        for (name, value) in overrides {
            self.all.insert(name.clone(), BindingKind::Var { value: value.as_str().into(), secret: true });
        }
        self.all.into_iter().map(|(name, kind)| Binding { name, kind }).collect()
    }
}

fn name_fields<'a>(value: &Field<'a>, shape: Shape) -> Vec<Field<'a>> {
    let (items, key) = match shape {
        Shape::Optional => return value.table().and_then(|table| table.get("binding")).into_iter().collect(),
        Shape::Single => (vec![value.clone()], "binding"),
        Shape::List(key) => (value.list(), key),
        Shape::Nested(list, key) => (value.table().map(|table| table.list(list)).unwrap_or_default(), key),
    };
    items.iter().filter_map(|item| item.table()?.require(key)).collect()
}
