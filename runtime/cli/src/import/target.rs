//! Where an import writes: the stopped server's state, with the engine running in this process and no Workers code.
//!
//! Each write is atomic, and durable and verified when its method returns. A fault of the source, or a conflict with
//! what is here, goes into the report. An `Err` means that the import cannot go on.

use std::io::{self, Read};
use std::path::Path;
use std::thread;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use solid_engine::durability::Durability;
use solid_protocol::{IdFactory, Kind, Message, NamespaceId, ObjectId, Port, StreamSender};

use super::entries::Stores;
use super::progress::Progress;
use super::project::{Project, TargetArguments};
use super::report::Report;
use super::state::State;
use crate::code::{self, BUILTIN_WORKER};
use crate::control::calls;
use crate::output::Problem;
use crate::server::Server;

/// So many writes share each sync.
const THREADS: usize = 16;
const PIECE_BYTES: u64 = 64 * 1024;

#[derive(Clone)]
pub struct Class {
    pub worker: String,
    pub name: String,
    pub namespace: NamespaceId,
    pub unique_key: String,
    pub sqlite: bool,
}

impl Class {
    pub fn id_of(&self, name: &str) -> ObjectId {
        IdFactory::new(&self.unique_key).id_from_name(name.as_bytes())
    }
}

pub struct Target<'a> {
    pub report: Report,
    pub progress: Progress,
    /// Where the data comes from. Without `--force`, only what the same origin wrote is replaced.
    pub(super) origin: &'a str,
    pub(super) stores: Stores,
    arguments: &'a TargetArguments,
    server: &'a Server,
    scratch_folder: &'a Path,
    classes: Vec<Class>,
}

impl Target<'_> {
    /// Opens the state, lets `import` write to it, and prints the report.
    pub fn run(
        arguments: &TargetArguments,
        project: &Project,
        origin: &str,
        import: impl FnOnce(&Target) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let declared = project.manifests.iter().map(code::declared).collect::<Result<Vec<_>, _>>()?;
        let state = State::open(arguments, project)?;
        let (server, mut classes) = (&state.engine.server, Vec::new());
        let enter = if arguments.dry_run { Durability::plan_namespaces } else { Durability::namespaces };
        for (declared, namespaces) in declared.iter().zip(enter(&server.durability, &declared).map_err(Problem::new)?) {
            classes.extend(namespaces.into_iter().map(|it| Class {
                worker: declared.worker.clone(),
                name: it.class,
                namespace: it.id,
                unique_key: it.unique_key,
                sqlite: it.sqlite,
            }));
        }
        let restored = project.catalog.iter().flat_map(|catalog| &catalog.namespaces).map(|row| row.id);
        state.hold(classes.iter().map(|class| class.namespace).chain(restored));
        let (report, progress, stores) = Default::default();
        let scratch_folder = &state.scratch_folder;
        let target = Target { report, progress, origin, stores, arguments, server, scratch_folder, classes };

        let imported = target.progress.shown_during(|| import(&target));
        let imported = imported.and_then(|()| target.durability().checkpoint().map_err(Problem::new));
        let (report, place) = (target.report, state.place.clone());
        drop(state);
        report.conclude(arguments, &place, imported)
    }

    pub fn is_dry_run(&self) -> bool {
        self.arguments.dry_run
    }

    pub fn is_forced(&self) -> bool {
        self.arguments.force
    }

    /// Empty at first, and removed at the end.
    pub fn scratch_folder(&self) -> &Path {
        self.scratch_folder
    }

    pub fn server(&self) -> &Server {
        self.server
    }

    pub(super) fn durability(&self) -> &Durability {
        &self.server().durability
    }

    /// Those of all the project's Workers.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub fn builtin_class(&self, name: &str) -> Option<Class> {
        let found = self.server.shared.builtin_namespaces.iter().find(|it| it.class_name == name)?;
        Some(Class {
            worker: BUILTIN_WORKER.into(),
            name: name.into(),
            namespace: NamespaceId(found.id),
            unique_key: found.unique_key.clone(),
            sqlite: true,
        })
    }

    /// Makes a class that has no objects yet derive its ids as the source did. Any other stays as it is.
    pub fn adopt_key(&self, class: &Class, unique_key: &str) -> Result<Class, Problem> {
        if class.unique_key == unique_key || !self.object_ids(class, None)?.is_empty() {
            return Ok(class.clone());
        }
        if !self.is_dry_run() {
            self.durability().set_unique_key(class.namespace, unique_key).map_err(Problem::new)?;
        }
        Ok(Class { unique_key: unique_key.into(), ..class.clone() })
    }

    /// The next of the class's objects. None means that there are no more.
    pub(super) fn object_ids(&self, class: &Class, after: Option<ObjectId>) -> Result<Vec<ObjectId>, Problem> {
        if after.is_none() {
            self.durability().checkpoint().map_err(Problem::new)?;
        }
        self.durability().object_ids(class.namespace, after).map_err(Problem::new)
    }

    /// Works on several items at a time, and stops at the first failure.
    pub fn each<Item>(
        &self,
        items: impl Iterator<Item = Item> + Send,
        work: impl Fn(Item) -> Result<(), Problem> + Sync,
    ) -> Result<(), Problem> {
        let (items, failure) = (Mutex::new(items.fuse()), Mutex::new(None));
        let next = || if failure.lock().is_some() { None } else { items.lock().next() };
        let work_through = || {
            if let Err(problem) = std::iter::from_fn(next).try_for_each(&work) {
                failure.lock().get_or_insert(problem);
            }
        };
        thread::scope(|scope| {
            (0..THREADS).try_for_each(|_| thread::Builder::new().spawn_scoped(scope, work_through).map(drop))
        })?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Calls `method` of the built-in object `name`. `arguments` is an array.
    pub fn call<T: DeserializeOwned>(
        &self,
        class: &str,
        name: &str,
        method: &str,
        arguments: Value,
    ) -> Result<T, Problem> {
        self.call_with_stream([class, name, method], &arguments, None)
    }

    /// If `stream` cannot be read, the object sees it break.
    pub(super) fn call_with_stream<T: DeserializeOwned>(
        &self,
        [class, name, method]: [&str; 3],
        arguments: &Value,
        stream: Option<&mut dyn Read>,
    ) -> Result<T, Problem> {
        let (reply, far_end) = Port::pair();
        let mut call = calls::message(class, name, method, arguments, far_end);
        let sending = stream.map(|stream| {
            let (port, far_end) = Port::pair();
            call.ports.push(far_end);
            (stream, port)
        });
        calls::deliver(self.server, call);
        if let Some((stream, port)) = sending {
            _ = send_stream(stream, port);
        }
        calls::outcome(pollster::block_on(reply.receive()))
    }
}

/// Ends early if the reader does.
fn send_stream(stream: &mut dyn Read, port: Port) -> io::Result<()> {
    let mut sender = StreamSender::new(port);
    loop {
        let mut piece = Vec::new();
        if stream.take(PIECE_BYTES).read_to_end(&mut piece)? == 0 {
            sender.finish(Message::new(Kind::End));
            return Ok(());
        }
        if !pollster::block_on(sender.wait_for_credit()) {
            return Ok(());
        }
        sender.send(piece.into());
    }
}
