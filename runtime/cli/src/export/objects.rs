//! Moves each object out of the snapshot: to where Wrangler looks for it if it can, and otherwise to our own folder.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};
use solid_engine::durability::Snapshot;
use solid_engine::store::{CatalogRows, NamespaceRow, ObjectRow, ROWS_PER_CALL};
use solid_ids::IdTable;
use solid_protocol::{IdFactory, NamespaceId, ObjectId, ObjectKey};

use super::bodies::VOLUME_CLASS;
use super::own_folder::{self, begin_database};
use super::report::Content;
use super::{Export, in_file};
use crate::code::BUILTIN_WORKER;
use crate::output::Problem;
use crate::wrangler_state::{ALARMS_FILE, OBJECTS_FOLDER, StoreKind, VERSION_FOLDER, writing};

const CACHE_CLASS: &str = "CacheStore";

pub fn builtin_class<'a>(catalog: &'a CatalogRows, class: &str) -> Option<&'a NamespaceRow> {
    catalog.namespaces.iter().find(|row| row.worker == BUILTIN_WORKER && row.class == class)
}

/// The greatest key below all of the namespace's, which count from 1.
fn key_before(namespace: NamespaceId) -> ObjectKey {
    ObjectKey { namespace: NamespaceId(namespace.0 - 1), id: ObjectId([u8::MAX; 32]), facet: u32::MAX }
}

/// In order of key.
pub fn for_each_row(
    snapshot: &Snapshot,
    namespace: NamespaceId,
    mut visit: impl FnMut(ObjectKey, ObjectRow) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let (store, mut after) = (snapshot.store(), key_before(namespace));
    loop {
        let mut keys = store.object_keys(Some(after), ROWS_PER_CALL as u32).map_err(Problem::new)?;
        keys.retain(|key| key.namespace == namespace);
        let Some(last) = keys.last() else { return Ok(()) };
        after = *last;
        store.objects(&keys).map_err(Problem::new)?.into_iter().try_for_each(|(key, row)| visit(key, row))?;
    }
}

pub fn write_all(export: &mut Export, has_bucket: bool) -> Result<(), Problem> {
    let snapshot = export.snapshot;
    let mut taken_folders = HashSet::new();
    for (place, class) in snapshot.catalog.namespaces.iter().enumerate() {
        let is_builtin = class.worker == BUILTIN_WORKER;
        let is_converted = StoreKind::ALL.iter().any(|kind| kind.class() == class.class);
        // Cached bodies in a bucket would be shared with the original, and a cache may forget.
        if is_builtin && (is_converted || has_bucket && [CACHE_CLASS, VOLUME_CLASS].contains(&&*class.class)) {
            continue;
        }
        let wrangler_key = Some(format!("{}-{}", class.worker, class.class)).filter(|key| {
            // Some file systems ignore case.
            !is_builtin && !class.retired && own_folder::is_file_name(key) && taken_folders.insert(key.to_lowercase())
        });
        export.manifest.classes[place].wrangler_folder.clone_from(&wrangler_key);
        let ids = write_ids(export, class.id)?;
        ClassWriter::new(export, class, wrangler_key, ids).write()?;
    }
    Ok(())
}

/// Returns the table if the class has imported ids.
fn write_ids(export: &mut Export, namespace: NamespaceId) -> Result<Option<IdTable>, Problem> {
    let table = IdTable::new(export.snapshot.durability.clone());
    if table.class(namespace).map_err(Problem::new)?.is_none() {
        return Ok(None);
    }
    let path = own_folder::ids_file(export.root, namespace);
    let mut file = BufWriter::new(File::create_new(&path).map_err(in_file(&path))?);
    table.dump(namespace, &mut file).and_then(|()| Ok(file.flush()?)).map_err(in_file(&path))?;
    export.manifest.classes_with_ids.push(namespace);
    Ok(Some(table))
}

struct ClassWriter<'a, 'b> {
    export: &'a mut Export<'b>,
    class: &'a NamespaceRow,
    wrangler: Option<WranglerClass>,
    imported_ids: Option<IdTable>,
    content: Content,
}

struct WranglerClass {
    folder: PathBuf,
    ids: IdFactory,
    alarms: Option<Connection>,
}

impl<'a, 'b> ClassWriter<'a, 'b> {
    fn new(
        export: &'a mut Export<'b>,
        class: &'a NamespaceRow,
        wrangler_key: Option<String>,
        imported_ids: Option<IdTable>,
    ) -> Self {
        let wrangler = wrangler_key.map(|key| WranglerClass {
            folder: export.root.join(VERSION_FOLDER).join(OBJECTS_FOLDER).join(&key),
            ids: IdFactory::new(&key),
            alarms: None,
        });
        let (kind, name) = match class.worker == BUILTIN_WORKER {
            true => ("built-in", class.class.clone()),
            false => (if class.retired { "retired" } else { "class" }, format!("{}/{}", class.worker, class.class)),
        };
        Self { export, class, wrangler, imported_ids, content: Content { kind, name, count: 0, alarms: 0 } }
    }

    fn write(mut self) -> Result<(), Problem> {
        let (snapshot, mut last_id) = (self.export.snapshot, None);
        // An object may have stored nothing but in its facets, and then has no row of its own.
        for_each_row(snapshot, self.class.id, |key, row| {
            match row.pages == 0 || last_id.replace(key.id) == Some(key.id) {
                true => Ok(()),
                false => self.write_object(ObjectKey { facet: 0, ..key }, row.name),
            }
        })?;
        if let Some(WranglerClass { folder, alarms: Some(alarms), .. }) = &self.wrangler {
            alarms.execute_batch("COMMIT").map_err(in_file(folder))?;
        }
        if self.content.count > 0 {
            self.export.report.add(self.content);
        }
        Ok(())
    }

    fn write_object(&mut self, key: ObjectKey, facets_name: Option<Arc<str>>) -> Result<(), Problem> {
        let name = match (self.row_of(key)?.name.or(facets_name), &self.imported_ids) {
            (None, Some(table)) => table.name_of(key.namespace, key.id).map_err(Problem::new)?.map(Into::into),
            (name, _) => name,
        };
        if self.class.worker == BUILTIN_WORKER
            && self.class.class == VOLUME_CLASS
            && !self.is_cache_volume(name.as_deref())
        {
            return Ok(());
        }
        let wrangler_id = self.wrangler_id(key, name.as_deref())?;
        let (folder, file_id) = match self.wrangler.as_ref().zip(wrangler_id) {
            Some((wrangler, id)) => (wrangler.folder.clone(), id),
            None => (own_folder::objects_folder(self.export.root, key.namespace), key.id),
        };
        if wrangler_id.is_none() && self.class.worker != BUILTIN_WORKER {
            self.export.report.kept_from_wrangler(&format!("objects of {}", self.content.name));
        }
        fs::create_dir_all(&folder).map_err(in_file(&folder))?;
        let shown = format!("{} {}", self.content.name, key.id);
        let alarm_ns = check_and_move(self.export, key, &folder.join(format!("{file_id}.sqlite")), &shown, |sql| {
            name.as_deref().filter(|_| wrangler_id.is_some()).map_or(Ok(()), |name| writing::set_name(sql, name))?;
            writing::alarm_ns(sql)
        })?;
        self.write_facets(key, &folder, file_id, &shown)?;

        let (id, wrangler_id) = (key.id.to_string(), wrangler_id.map(|id| id.to_string()));
        self.export
            .index
            .add("INSERT INTO objects VALUES (?, ?, ?, ?)", params![key.namespace.0, id, name, wrangler_id])?;
        if let (Some(wrangler), Some(id), Some(alarm_ns)) = (&mut self.wrangler, wrangler_id, alarm_ns) {
            let path = folder.join(ALARMS_FILE);
            let alarms = match &mut wrangler.alarms {
                Some(alarms) => alarms,
                none => none.insert(begin_database(&path, writing::ALARMS_SCHEMA)?),
            };
            alarms.execute(writing::ADD_ALARM, params![id, alarm_ns, name]).map_err(in_file(&path))?;
        }
        self.content.count += 1;
        self.content.alarms += u64::from(alarm_ns.is_some());
        Ok(())
    }

    /// Numbers them afresh, so that the same facets always give the same files.
    fn write_facets(&mut self, root: ObjectKey, folder: &Path, file_id: ObjectId, shown: &str) -> Result<(), Problem> {
        let (mut facets, mut index) = (Vec::new(), Vec::new());
        self.find_facets(root, &mut facets, &mut index)?;
        if facets.is_empty() {
            return Ok(());
        }
        let path = folder.join(format!("{file_id}.facets"));
        fs::write(&path, writing::facet_index(&index).map_err(in_file(&path))?).map_err(in_file(&path))?;
        for (number, (key, (_, name))) in (1..).zip(facets.into_iter().zip(index)) {
            if self.row_of(key)?.pages > 0 {
                let path = folder.join(format!("{file_id}.{number}.sqlite"));
                check_and_move(self.export, key, &path, &format!("{shown} {name}"), |_| Ok(()))?;
            }
        }
        Ok(())
    }

    /// Adds those of `parent`, which is the last of `keys` or the root, that hold data or have a facet that does.
    fn find_facets(
        &self,
        parent: ObjectKey,
        keys: &mut Vec<ObjectKey>,
        index: &mut Vec<(usize, String)>,
    ) -> Result<(), Problem> {
        let (parent_number, mut children) =
            (keys.len(), self.export.snapshot.store().facets_of(parent).map_err(Problem::new)?);
        children.sort_unstable();
        for (name, facet) in children {
            let key = ObjectKey { facet, ..parent };
            keys.push(key);
            index.push((parent_number, name));
            self.find_facets(key, keys, index)?;
            if keys.last() == Some(&key) && self.row_of(key)?.pages == 0 {
                keys.pop();
                index.pop();
            }
        }
        Ok(())
    }

    fn row_of(&self, key: ObjectKey) -> Result<ObjectRow, Problem> {
        Ok(self.export.snapshot.store().object(key).map_err(Problem::new)?.unwrap_or_default())
    }

    /// The bodies in other volumes have been written as files.
    fn is_cache_volume(&self, name: Option<&str>) -> bool {
        let owner = name.and_then(|name| name.split_once('/')).map(|(owner, _)| owner);
        let caches = builtin_class(&self.export.snapshot.catalog, CACHE_CLASS);
        caches.zip(owner).is_some_and(|(class, id)| IdFactory::new(&class.unique_key).id_from_string(id).is_ok())
    }

    /// Its own id if Wrangler accepts that, or else the id that Wrangler gives its name, unless another object has it.
    fn wrangler_id(&self, key: ObjectKey, name: Option<&str>) -> Result<Option<ObjectId>, Problem> {
        let Some(WranglerClass { ids, .. }) = &self.wrangler else { return Ok(None) };
        if ids.id_from_string(&key.id.to_string()).is_ok() {
            return Ok(Some(key.id));
        }
        let Some(id) = name.map(|name| ids.id_from_name(name.as_bytes())) else { return Ok(None) };
        let (index, select) = (&self.export.index, "SELECT 1 FROM objects WHERE (namespace, wrangler_id) = (?, ?)");
        let given = index.sql.query_row(select, (key.namespace.0, id.to_string()), |_| Ok(())).optional();
        let is_taken =
            given.map_err(in_file(&index.path))?.is_some() || self.row_of(ObjectKey { id, ..key })?.pages > 0;
        Ok((!is_taken).then_some(id))
    }
}

/// Runs `finish` on the object's database, which is empty if it has no file. A damaged one is reported and left as it is.
pub fn check_and_move<Found: Default>(
    export: &mut Export,
    key: ObjectKey,
    to: &Path,
    shown: &str,
    finish: impl FnOnce(&Connection) -> rusqlite::Result<Found>,
) -> Result<Found, Problem> {
    let from = export.snapshot.file_of(key);
    if from.try_exists().map_err(in_file(&from))? {
        fs::rename(&from, to).map_err(in_file(to))?;
    }
    export.report.wrote_one();
    if let Some(damage) = damage_in(to) {
        export.report.found_damage(format!("{shown}: {damage}"));
        return Ok(Found::default());
    }
    // These two are where an import leaves its stamp.
    let sql = begin_database(to, "PRAGMA application_id=0; PRAGMA user_version=0")?;
    finish(&sql).and_then(|found| sql.execute_batch("COMMIT").map(|()| found)).map_err(in_file(to))
}

fn damage_in(path: &Path) -> Option<String> {
    let check = || {
        let sql = Connection::open(path)?;
        // Workers code can turn these off too.
        sql.pragma_update(None, "ignore_check_constraints", true)?;
        sql.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))
    };
    Some(check().unwrap_or_else(|error| error.to_string())).filter(|verdict| verdict != "ok")
}
