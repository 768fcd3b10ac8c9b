//! Opens the state that an import writes to, with no server on it. A dry run on a state that is not there makes none.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use solid_engine::durability::{Adoption, CopyError, Durability, DurabilityError, adopt_shared_catalog};
use solid_engine::store::{CatalogRows, SharedStore, Standing};
use solid_protocol::NamespaceId;
use tempfile::TempDir;

use super::project::{Project, TargetArguments};
use crate::control::{Engine, check_owner, has_state};
use crate::output::Problem;

/// In the state folder, because the system's temporary one may be in memory.
const SCRATCH_FOLDER: &str = "import.scratch";
/// For the lease of a node, or an earlier import, that has only just been killed.
const EXPIRY_PATIENCE: Duration = Duration::from_secs(5);
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The journal of a killed import is folded first.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(600);

// The engine stops before its stand-in folder goes.
pub struct State {
    pub engine: Engine,
    /// For people.
    pub place: String,
    pub scratch_folder: Arc<Path>,
    _temporary: TempDir,
}

impl State {
    pub fn open(arguments: &TargetArguments, project: &Project) -> Result<Self, Problem> {
        let temporary = TempDir::with_prefix("solid-workerd-")?;
        let restore =
            Restore { catalog: project.catalog.as_ref(), is_dry_run: arguments.dry_run, scratch: temporary.path() };
        let stand_in = || restore.stand_in();
        let mut scratch_parent = temporary.path().to_owned();
        let (engine, place) = if let Some(place) = arguments.store.describe() {
            let store = if arguments.dry_run { arguments.store.open_if_used()? } else { arguments.store.open()? };
            (store.map_or_else(stand_in, |store| join_alone(store, &place, restore))?, place)
        } else {
            let folder = arguments.state_folder(project)?;
            let engine =
                if arguments.dry_run && !has_state(&folder)? { stand_in()? } else { open_folder(&folder, restore)? };
            if !arguments.dry_run {
                scratch_parent.clone_from(&folder);
            }
            (engine, folder.display().to_string())
        };
        let scratch_folder = empty_folder(scratch_parent.join(SCRATCH_FOLDER))?;
        let attached = match arguments.dry_run {
            true => arguments.bodies.attach_if_used(&engine.server),
            false => arguments.bodies.attach(&engine.server),
        };
        let state = Self { engine, place, scratch_folder, _temporary: temporary };
        attached.map(|()| state)
    }

    /// In a cluster, becomes the owner of all their objects.
    pub fn hold(&self, namespaces: impl Iterator<Item = NamespaceId>) {
        let server = &self.engine.server;
        let Some(cluster) = &server.cluster else { return };
        let builtin = server.shared.builtin_namespaces.iter().map(|namespace| NamespaceId(namespace.id));
        let offered: BTreeSet<_> =
            namespaces.filter(|id| server.durability.has_namespace(*id)).chain(builtin).collect();
        cluster.offer(offered.into_iter().collect());
        cluster.wait_for_share(TAKEOVER_PATIENCE);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.scratch_folder);
    }
}

/// An import that was killed leaves its files behind.
fn empty_folder(path: PathBuf) -> Result<Arc<Path>, Problem> {
    _ = fs::remove_dir_all(&path);
    fs::create_dir(&path).map_err(|cause| Problem::new(format!("Cannot make {}: {cause}", path.display())))?;
    Ok(path.into())
}

/// An export's catalog has to be in place before the engine declares its own classes.
#[derive(Clone, Copy)]
struct Restore<'a> {
    catalog: Option<&'a CatalogRows>,
    is_dry_run: bool,
    scratch: &'a Path,
}

impl Restore<'_> {
    fn stand_in(self) -> Result<Engine, Problem> {
        open_folder(&self.scratch.join("state"), Self { is_dry_run: false, ..self })
    }

    fn start_after(
        self,
        adopt: impl FnOnce(&CatalogRows) -> Result<Adoption, CopyError>,
        start: impl FnOnce() -> Result<Engine, Problem>,
    ) -> Result<Engine, Problem> {
        match self.catalog.map(adopt).transpose().map_err(Problem::new)? {
            Some(Adoption::Clashes) => Err(Problem::new(
                "This state has objects, and its classes are not the export's. Restore into an empty folder or database.",
            )),
            Some(Adoption::Replaces) if self.is_dry_run => self.stand_in(),
            _ => start(),
        }
    }
}

fn open_folder(folder: &Path, restore: Restore) -> Result<Engine, Problem> {
    check_owner(folder)?;
    match Durability::open(folder, Default::default()) {
        Ok(durability) => restore.start_after(
            |catalog| durability.adopt_catalog(catalog, restore.is_dry_run),
            || Engine::on_folder(durability.clone()),
        ),
        Err(DurabilityError::InUse { pid, .. }) => Err(Problem::new(format!(
            "{} is in use by a server or a command{}. Stop it before importing.",
            folder.display(),
            pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
        ))),
        Err(error) => Err(Problem::new(error)),
    }
}

fn join_alone(store: Arc<dyn SharedStore>, place: &str, restore: Restore) -> Result<Engine, Problem> {
    let deadline = Instant::now() + EXPIRY_PATIENCE;
    while store.members().map_err(Problem::new)?.iter().any(|member| member.standing == Standing::Live) {
        if Instant::now() >= deadline {
            return Err(Problem::new(format!("Nodes are running on {place}. Stop them all before importing.")));
        }
        std::thread::sleep(EXPIRY_CHECK_INTERVAL);
    }
    let adopt = |catalog: &_| adopt_shared_catalog(store.clone(), place, restore.scratch, catalog, restore.is_dry_run);
    restore.start_after(adopt, || Engine::in_cluster(store.clone()))
}
