use wrangler_compat::{ClassChange, Manifest};

use crate::{Folder, assert_has, lines};

fn classes(manifest: &Manifest) -> Vec<(&str, bool)> {
    manifest.classes.iter().map(|class| (class.name.as_str(), class.sqlite)).collect()
}

fn new(class: &str, sqlite: bool) -> ClassChange {
    ClassChange::New { class: class.into(), sqlite }
}

fn renamed(from: &str, to: &str) -> ClassChange {
    ClassChange::Renamed { from: from.into(), to: to.into() }
}

#[test]
fn a_migration_deletes_then_renames_then_creates() {
    let keys = r#""migrations": [
        { "tag": "v1", "new_classes": ["A"], "new_sqlite_classes": ["B"] },
        { "tag": "v2", "new_sqlite_classes": ["A"], "renamed_classes": [{ "from": "A", "to": "B" }], "deleted_classes": ["B"] }]"#;
    let manifest = Folder::with_config(keys, &[]).load().manifest;
    assert_eq!(classes(&manifest), [("B", false), ("A", true)]);
    let deleted = ClassChange::Deleted { class: "B".into() };
    assert_eq!(manifest.class_history[1].changes, [deleted, renamed("A", "B"), new("A", true)]);
}

#[test]
fn impossible_migrations_are_refused() {
    let keys = r#""migrations": [{ "tag": "v1", "new_classes": ["A", "B"] },
        { "tag": "v2", "deleted_classes": ["C"] },
        { "tag": "v3", "new_sqlite_classes": ["A"] },
        { "renamed_classes": [{ "from": "A", "to": "B" }] }]"#;
    assert_eq!(
        lines(&Folder::with_config(keys, &[]).mistakes()),
        [
            r#"3: Cannot delete the class C: it does not exist at this point in "migrations""#,
            r#"4: The class A already exists at this point in "migrations""#,
            r#"5: "migrations[3]" needs "tag""#,
            "5: Cannot rename A to B: that class already exists",
        ]
    );
}

#[test]
fn exports_become_the_steps_of_one_migration() {
    let keys = r#""exports": {
        "Room": { "type": "durable-object", "storage": "sqlite" },
        "Chat": { "type": "durable-object", "state": "renamed", "renamed_to": "Room" },
        "Old": { "type": "durable-object", "state": "deleted" },
        "Plain": { "type": "durable-object", "storage": "legacy-kv" },
        "Admin": { "type": "worker" } }"#;
    let manifest = Folder::with_config(keys, &[]).load().manifest;
    assert_eq!(classes(&manifest), [("Room", true), ("Plain", false)]);
    assert_eq!(
        manifest.class_history[0].changes,
        [ClassChange::Deleted { class: "Old".into() }, new("Chat", true), renamed("Chat", "Room"), new("Plain", false)]
    );
}

#[test]
fn exports_need_storage_and_exclude_migrations() {
    let keys = r#""exports": { "Room": { "type": "durable-object" } }, "migrations": [{ "tag": "v1" }]"#;
    let mistakes = Folder::with_config(keys, &[]).mistakes();
    assert_has(&mistakes, r#""exports.Room" needs "storage""#);
    assert_has(&mistakes, r#""migrations" and "exports" both declare"#);
}

#[test]
fn a_bound_class_that_nothing_creates_has_key_value_storage() {
    let keys = r#""durable_objects": { "bindings": [{ "name": "A", "class_name": "Room", "script_name": "app" }] }"#;
    let project = Folder::with_config(keys, &[]).load();
    assert_eq!(classes(&project.manifest), [("Room", false)]);
    assert_has(project.warnings, "new_sqlite_classes");
}
