//! What every `Store` does.

use std::io;

use solid_engine::store::{CatalogRows, FacetRow, ImportChange, LAST_IMPORT_KEY, NamespaceRow, ObjectRow, Store};
use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use crate::fixture::*;

on_every_store!(
    a_new_store_is_empty,
    parts_come_back_in_order_until_they_are_trimmed,
    a_batch_that_fails_to_fill_leaves_nothing_and_its_number_is_used_again,
    a_large_batch_comes_back_whole,
    object_rows_keep_any_name_and_number,
    every_alarm_of_many_is_listed,
    facets_are_numbered_once_for_each_parent_and_exact_name,
    the_catalog_is_replaced_only_if_it_is_as_expected,
    the_first_import_row_of_a_key_stays_until_it_is_replaced_or_deleted,
);

fn awkward_names() -> Vec<String> {
    let short = ["", "a", "A", "a ", "a\0", "\0", "á", "a\u{301}", "😀", "😁", "'; --", "\\", "%", "?"];
    short.into_iter().map(String::from).chain(["长".repeat(3000), "长".repeat(3000) + "x"]).collect()
}

fn a_new_store_is_empty(store: &dyn Store) {
    assert_eq!(store.last_batch().unwrap(), 0);
    assert_eq!(own_journal(store), []);
    assert_eq!(store.object(key(1, 1)).unwrap(), None);
    assert_eq!(store.object_keys(None, 10).unwrap(), []);
    assert_eq!(store.objects_with_alarms().unwrap(), []);
    assert_eq!(store.facet_rows(None, 10).unwrap(), []);
    assert_eq!(store.catalog().unwrap(), CatalogRows::default());
    store.save_objects(&[]).unwrap();
    store.save_facets(&[]).unwrap();
    store.trim(0).unwrap();
}

fn parts_come_back_in_order_until_they_are_trimmed(store: &dyn Store) {
    append(store, 1, &[b"a"]).unwrap();
    append(store, 2, &[b"b", b"\0\xff", b"d"]).unwrap();
    append(store, 3, &[b"e"]).unwrap();
    let parts: [(_, &[u8]); 5] =
        [(at(1, 0), b"a"), (at(2, 0), b"b"), (at(2, 1), b"\0\xff"), (at(2, 2), b"d"), (at(3, 0), b"e")];
    let parts = parts.map(|(position, bytes)| (position, bytes.to_vec()));
    assert_eq!(own_journal(store), parts);
    store.trim(2).unwrap();
    assert_eq!(own_journal(store), parts[4..]);
    store.trim(3).unwrap();
    assert_eq!((own_journal(store), store.last_batch().unwrap()), (vec![], 3));
}

fn a_batch_that_fails_to_fill_leaves_nothing_and_its_number_is_used_again(store: &dyn Store) {
    let failed = store.append(1, &|out| {
        (0..3).try_for_each(|_| out.write_all(b"lost"))?;
        Err(io::Error::other("the scratch file is gone"))
    });
    assert_contains(failed.unwrap_err(), "the scratch file is gone");
    assert_eq!(own_journal(store), []);
    assert_eq!(store.part_after(at(1, 0)).unwrap(), None);
    append(store, 1, &[b"kept"]).unwrap();
    assert_eq!((own_journal(store), store.last_batch().unwrap()), (vec![(at(1, 0), b"kept".to_vec())], 1));
}

fn a_large_batch_comes_back_whole(store: &dyn Store) {
    let parts: Vec<_> = [1, 20, 1, 1].iter().zip(1..).map(|(megabytes, byte)| vec![byte; megabytes << 20]).collect();
    append(store, 1, &Vec::from_iter(parts.iter().map(Vec::as_slice))).unwrap();
    assert!(Vec::from_iter(own_journal(store).into_iter().map(|(_, bytes)| bytes)).concat() == parts.concat());
    store.trim(1).unwrap();
    assert!(own_journal(store).is_empty());
}

fn object_rows_keep_any_name_and_number(store: &dyn Store) {
    let named = |(name, byte): (String, _)| (key(1, byte), ObjectRow { name: Some(name.into()), ..row(1) });
    let mut objects = vec![(key(0, 0), ObjectRow { alarm_ms: Some(i64::MIN), ..row(0) })];
    objects.extend(awkward_names().into_iter().zip(0..).map(named));
    let largest = ObjectRow { name: None, seq: u64::MAX, pages: u32::MAX, alarm_ms: Some(i64::MAX) };
    objects.push((ObjectKey { facet: u32::MAX, ..key(u32::MAX, 255) }, largest));
    store.save_objects(&objects).unwrap();
    for (key, row) in &objects {
        assert_eq!(store.object(*key).unwrap().as_ref(), Some(row));
    }
    assert_eq!(store.object_keys(None, 100).unwrap(), Vec::from_iter(objects.iter().map(|(key, _)| *key)));
}

fn every_alarm_of_many_is_listed(store: &dyn Store) {
    let object = |number: u16| {
        let id = ObjectId(number.to_be_bytes().repeat(16).try_into().unwrap());
        (
            ObjectKey::new(NamespaceId(1), id),
            ObjectRow { alarm_ms: (number & 7 > 0).then_some(number.into()), ..row(1) },
        )
    };
    let mut objects: Vec<_> = (0..5000).map(object).collect();
    objects.chunks(512).for_each(|objects| store.save_objects(objects).unwrap());
    objects.retain(|(_, row)| row.alarm_ms.is_some());
    let mut listed = store.objects_with_alarms().unwrap();
    listed.sort_by_key(|(key, _)| *key);
    assert!(listed == objects);
}

fn facets_are_numbered_once_for_each_parent_and_exact_name(store: &dyn Store) {
    let (root, mut named) = (key(1, 1), Vec::from_iter(awkward_names().into_iter().zip(1..)));
    for (name, number) in named.iter().chain(&named) {
        assert_eq!(store.facet_number(root, name).unwrap(), *number);
    }
    let (child, next) = (ObjectKey { facet: 2, ..root }, named.len() as u32 + 1);
    assert_eq!(store.facet_number(child, "a").unwrap(), next);
    assert_eq!(store.facet_number(key(1, 2), "a").unwrap(), 1);
    assert_eq!(store.facets_of(child).unwrap(), [("a".into(), next)]);
    let mut listed = store.facets_of(root).unwrap();
    listed.sort();
    named.sort();
    assert_eq!(listed, named);

    let copied = [FacetRow { key: ObjectKey { facet: 7, ..key(2, 1) }, parent: 0, name: "copied".into() }];
    store.save_facets(&copied).unwrap();
    assert_eq!(store.facet_rows(Some(ObjectKey { facet: 1, ..key(1, 2) }), 5).unwrap(), copied);
    assert_eq!(store.facet_number(key(2, 1), "new").unwrap(), 8);
}

fn the_catalog_is_replaced_only_if_it_is_as_expected(store: &dyn Store) {
    let namespace = |(name, id): (String, u32)| NamespaceRow {
        id: NamespaceId(id),
        worker: "worker".into(),
        class: name.clone(),
        former_class: (id > 3).then(|| name.clone()),
        unique_key: name.clone(),
        folder: name,
        retired: id > 5,
    };
    let (empty, namespaces) = (CatalogRows::default(), awkward_names().into_iter().zip(1..).map(namespace).collect());
    let first = CatalogRows { namespaces, migrations: vec![("w".into(), "v2".into()), ("w".into(), "v1".into())] };
    let mut second = first.clone();
    second.namespaces[0].retired = true;
    assert!(store.save_catalog(&empty, &first).unwrap());
    assert!(!store.save_catalog(&empty, &second).unwrap());
    assert!(!store.save_catalog(&empty, &empty).unwrap());
    assert!(store.save_catalog(&first, &first).unwrap());
    assert_eq!(store.catalog().unwrap(), first);
    assert!(store.save_catalog(&first, &second).unwrap());
    assert_eq!(store.catalog().unwrap(), second);
}

fn the_first_import_row_of_a_key_stays_until_it_is_replaced_or_deleted(store: &dyn Store) {
    let row = |key: &[u8], value: &[u8]| (key.to_vec(), value.to_vec());
    let all = || store.import_range(&[], LAST_IMPORT_KEY, 10).unwrap();
    assert_eq!(all(), []);
    store.change_import_rows(ImportChange::Add(&[row(b"b", b"first"), row(b"b\0", b"")])).unwrap();
    store.change_import_rows(ImportChange::Add(&[row(b"a", b"\xff"), row(b"b", b"second")])).unwrap();
    store.change_import_rows(ImportChange::Add(&[row(b"b", b"third")])).unwrap();
    assert_eq!(all(), [row(b"a", b"\xff"), row(b"b", b"first"), row(b"b\0", b"")]);
    assert_eq!(store.import_range(b"a", b"b", 10).unwrap(), [row(b"b", b"first")]);
    assert_eq!(store.import_rows(&[b"B".into(), b"b\0".into()]).unwrap(), [row(b"b\0", b"")]);
    store.change_import_rows(ImportChange::Put(&[row(b"b", b"last")])).unwrap();
    store.change_import_rows(ImportChange::Delete(&[b"a".into(), b"b\0".into(), b"c".into()])).unwrap();
    assert_eq!(all(), [row(b"b", b"last")]);
}
