//! Object ids, as 64 hex digits.

use deno_core::{OpDecl, OpState, op2};
use deno_error::JsErrorBox;
use rustc_hash::FxHashMap;
use serde::Serialize;
use solid_ids::{ForeignId, IdsError, Name, ThreadIds};
use solid_protocol::{IdError, IdFactory, NamespaceId, ObjectKey};

use crate::code::{Code, Namespace};

pub const OPS: &[OpDecl] = &[op_id_from_name(), op_id_new_unique(), op_id_belongs(), op_id_imported()];

pub struct IdFactories {
    unique_keys: FxHashMap<u32, String>,
    made: FxHashMap<u32, Vec<(String, IdFactory)>>,
    builtin: FxHashMap<String, (NamespaceId, IdFactory)>,
    runs_workers_code: bool,
    imported: Option<ThreadIds>,
}

impl IdFactories {
    pub fn new(code: &Code) -> Self {
        let builtin = |it: &Namespace| (it.class_name.clone(), (NamespaceId(it.id), IdFactory::new(&it.unique_key)));
        let callable = code.namespaces.iter().chain(code.workers.iter().flat_map(|worker| &worker.namespaces));
        Self {
            unique_keys: callable.map(|namespace| (namespace.id, namespace.unique_key.clone())).collect(),
            made: FxHashMap::default(),
            builtin: code.shared.builtin_namespaces.iter().map(builtin).collect(),
            runs_workers_code: !code.is_builtin,
            imported: code.shared.imported_ids.get().cloned().map(ThreadIds::new),
        }
    }

    /// A Worker may call the classes of any Worker, and a built-in class any.
    pub(super) fn may_call(&self, namespace: u32) -> bool {
        !self.runs_workers_code || self.unique_keys.contains_key(&namespace)
    }

    pub(super) fn builtin_object(&self, class: &str, name: &str) -> Option<ObjectKey> {
        let (namespace, ids) = self.builtin.get(class)?;
        Some(ObjectKey::new(*namespace, ids.id_from_name(name.as_bytes())))
    }

    fn imported(&mut self, namespace: u32) -> Option<&mut ThreadIds> {
        self.imported.as_mut().filter(|ids| ids.covers(NamespaceId(namespace)))
    }

    fn get(&mut self, namespace: u32, jurisdiction: &str) -> &IdFactory {
        let made = self.made.entry(namespace).or_default();
        let at = made.iter().position(|(made_for, _)| made_for == jurisdiction).unwrap_or_else(|| {
            let key = self.unique_keys.get(&namespace).map_or("", String::as_str);
            made.push((jurisdiction.to_owned(), IdFactory::in_jurisdiction(key, jurisdiction)));
            made.len() - 1
        });
        &made[at].1
    }
}

pub fn id_error(error: IdError) -> JsErrorBox {
    JsErrorBox::type_error(error.to_string())
}

fn lookup_error(error: IdsError) -> JsErrorBox {
    JsErrorBox::generic(error.to_string())
}

#[op2]
#[string]
fn op_id_from_name(
    state: &mut OpState,
    namespace: u32,
    #[string] jurisdiction: &str,
    #[string] name: &str,
) -> Result<String, JsErrorBox> {
    let factories = state.borrow_mut::<IdFactories>();
    let own_id = factories.get(namespace, jurisdiction).id_from_name(name.as_bytes());
    let Some(imported) = factories.imported(namespace) else { return Ok(own_id.to_string()) };
    let name = Name { name: name.into(), jurisdiction: jurisdiction.into() };
    Ok(imported.id_from_name(NamespaceId(namespace), &name, own_id).map_err(lookup_error)?.to_string())
}

#[op2]
#[string]
fn op_id_new_unique(state: &mut OpState, namespace: u32, #[string] jurisdiction: &str) -> String {
    state.borrow_mut::<IdFactories>().get(namespace, jurisdiction).new_unique_id().to_string()
}

#[op2(fast)]
fn op_id_belongs(
    state: &mut OpState,
    namespace: u32,
    #[string] jurisdiction: &str,
    #[string] id: &str,
) -> Result<bool, JsErrorBox> {
    match state.borrow_mut::<IdFactories>().get(namespace, jurisdiction).id_from_string(id) {
        Err(IdError::Foreign) => Ok(false),
        checked => checked.map(|_| true).map_err(id_error),
    }
}

/// js-api's `ImportedId`.
#[derive(Serialize)]
struct ImportedId {
    name: Option<String>,
    jurisdiction: Option<String>,
}

/// For an id that the namespace's own key does not give. That of a running object needs no judging.
#[op2]
#[serde]
fn op_id_imported(
    state: &mut OpState,
    namespace: u32,
    #[string] id: &str,
    is_running: bool,
) -> Result<Option<ImportedId>, JsErrorBox> {
    let Some(imported) = state.borrow_mut::<IdFactories>().imported(namespace) else { return Ok(None) };
    let (namespace, id) = (NamespaceId(namespace), id.parse().map_err(id_error)?);
    let found = if is_running { imported.describe(namespace, id) } else { imported.id_from_string(namespace, id) };
    Ok(found.map_err(lookup_error)?.map(|ForeignId { name, jurisdiction, .. }| ImportedId { name, jurisdiction }))
}
