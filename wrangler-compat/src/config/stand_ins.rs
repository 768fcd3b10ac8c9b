//! `stand_ins` in `solid-workerd.jsonc`: points bindings that only Cloudflare can supply at Workers that stand in for them.

use indexmap::IndexMap;

use super::field::Field;
use crate::BindingKind;

/// By the name of the binding.
pub type StandIns = IndexMap<String, BindingKind>;

/// `worker` is the name of the Worker whose bindings these are.
pub fn read(field: &Field, worker: &str) -> Option<StandIns> {
    Some(
        field
            .table()?
            .entries()
            .filter_map(|(name, field)| Some((name.to_owned(), stand_in(&field, worker)?)))
            .collect(),
    )
}

fn stand_in(field: &Field, own_name: &str) -> Option<BindingKind> {
    let table = field.table_of(&["service", "entrypoint", "props", "class_name"])?;
    let worker = Some(table.require("service")?.name()?).filter(|name| *name != own_name).map(str::to_owned);
    let Some(class) = table.get("class_name") else {
        let entrypoint = table.get("entrypoint").and_then(|field| field.name()).map(str::to_owned);
        let props = table.get("props").and_then(|field| field.table()?.field.json());
        return Some(BindingKind::Service { worker, entrypoint, props });
    };
    if let Some(extra) = table.get("entrypoint").or(table.get("props")) {
        extra.error(format!("\"{}\" cannot be used with \"class_name\"", extra.path));
    }
    Some(BindingKind::DurableObject { class: class.name()?.to_owned(), worker })
}
