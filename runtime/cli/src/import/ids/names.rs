//! `import names`: finds the names of imported objects, in a list or in the data itself.

use std::path::PathBuf;

use serde_json::json;
use solid_ids::{IdTable, MigrationWorker, NAMES_PER_CALL, Name, SECRET_VARIABLE, URL_VARIABLE, is_own};
use solid_protocol::{JURISDICTIONS, NamespaceId, ObjectId, ObjectKey};

use super::candidates::Candidates;
use super::name_list::{NameList, Spaces};
use super::{Imported, ImportedClass};
use crate::import::progress::Progress;
use crate::import::project::TargetArguments;
use crate::output::Problem;
use crate::server::Server;
use crate::table::{print, print_json, print_table, printable};

/// An object that keeps its own name has it among its first texts.
const FIRST_TEXTS: usize = 32;
const MAX_SHOWN_CONFLICTS: usize = 100;

#[derive(clap::Args)]
#[command(mut_arg("force", |flag| flag.help("Have a name lead to its imported object, even if it leads to another here")))]
pub struct Arguments {
    /// A name on each line, or - for standard input [default: look for names in the imported data]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// Each line is an id, a space and its name. This needs no migration Worker
    #[arg(long, requires = "file")]
    pairs: bool,
    /// Whether the spaces around a name are part of it [default: try both, or with --pairs refuse the line]
    #[arg(long, requires = "file")]
    spaces: Option<Spaces>,
    /// Only this class
    #[arg(long, value_name = "CLASS")]
    class: Option<String>,
    /// The names' jurisdiction [default: those of the unnamed objects]
    #[arg(long, value_parser = JURISDICTIONS[1..].to_vec())]
    jurisdiction: Option<String>,
    #[command(flatten)]
    target: TargetArguments,
}

struct Search<'a> {
    arguments: &'a Arguments,
    table: &'a IdTable,
    classes: &'a mut [ImportedClass],
    conflicts: Vec<String>,
    unknown_pairs: u64,
}

pub fn run(arguments: &Arguments) -> Result<(), Problem> {
    let worker = if arguments.pairs { None } else { Some(migration_worker()?) };
    let Imported { table, mut classes, namespaces, state } =
        Imported::open(&arguments.target, arguments.class.as_deref())?;
    let before: Vec<_> = classes.iter().map(|class| class.unnamed.len()).collect();
    let mut search =
        Search { arguments, table: &table, classes: &mut classes, conflicts: Vec::new(), unknown_pairs: 0 };
    let progress = Progress::default();
    progress.shown_during(|| {
        if let Some(worker) = &worker {
            search.recheck_given_names(worker)?;
        }
        match (&arguments.file, &worker) {
            (None, Some(worker)) => search.search_data(worker, &state.engine.server, &namespaces, &progress),
            (Some(file), _) => {
                search.read_list(NameList::open(file, arguments.pairs, arguments.spaces)?, worker.as_ref())
            }
            (None, None) => unreachable!("--pairs requires a file"),
        }
    })?;
    search.report(&before)
}

fn migration_worker() -> Result<MigrationWorker, Problem> {
    MigrationWorker::from_env().map_err(Problem::new)?.ok_or_else(|| {
        Problem::new(format!(
            "Only Cloudflare can tell a name's id. Deploy what `solid-workerd import worker` writes, and set \
             {URL_VARIABLE} and {SECRET_VARIABLE}. Or give ids with their names, and --pairs."
        ))
    })
}

impl Search<'_> {
    fn read_list(&mut self, mut list: NameList, worker: Option<&MigrationWorker>) -> Result<(), Problem> {
        loop {
            let lines = list.by_ref().take(NAMES_PER_CALL).collect::<Result<Vec<_>, _>>()?;
            match worker {
                _ if lines.is_empty() => return Ok(()),
                Some(worker) => {
                    self.resolve(worker, &Vec::from_iter(lines.into_iter().map(|(name, _)| name)), false)?
                }
                None => self.take_pairs(lines.into_iter().filter_map(|(name, id)| Some((name, id?))))?,
            }
        }
    }

    /// A pair belongs to the class that has its id.
    fn take_pairs(&mut self, pairs: impl Iterator<Item = (String, ObjectId)>) -> Result<(), Problem> {
        let mut by_class = vec![Vec::new(); self.classes.len()];
        'pairs: for (name, id) in pairs {
            for (class, pairs) in self.classes.iter().zip(&mut by_class) {
                let known = match class.unnamed.get(&id) {
                    Some(jurisdiction) => Some(jurisdiction.clone()),
                    None => {
                        self.table.describe(class.class.namespace, id).map_err(Problem::new)?.map(|it| it.jurisdiction)
                    }
                };
                if let Some(known) = known {
                    let jurisdiction = known.or_else(|| self.arguments.jurisdiction.clone()).unwrap_or_default();
                    pairs.push((Name { name, jurisdiction }, id));
                    continue 'pairs;
                }
            }
            self.unknown_pairs += 1;
        }
        by_class.iter().enumerate().try_for_each(|(place, pairs)| self.learn(place, pairs))
    }

    /// A name that was given an id here may belong to an object that a later import brought.
    fn recheck_given_names(&mut self, worker: &MigrationWorker) -> Result<(), Problem> {
        for place in 0..self.classes.len() {
            let (ImportedClass { class, unnamed, .. }, mut given) = (&self.classes[place], Vec::new());
            if !unnamed.is_empty() {
                let listed = self.table.each_name(class.namespace, |name, id| {
                    given.extend(is_own(&class.unique_key, id).then_some(name));
                    Ok(())
                });
                listed.map_err(Problem::new)?;
                self.ask(worker, place, given, true)?;
            }
        }
        Ok(())
    }

    /// First in the unnamed objects themselves, then in every object, D1 database and list of KV keys.
    fn search_data(
        &mut self,
        worker: &MigrationWorker,
        server: &Server,
        namespaces: &[NamespaceId],
        progress: &Progress,
    ) -> Result<(), Problem> {
        let (durability, mut candidates) = (&server.durability, Candidates::default());
        durability.checkpoint().map_err(Problem::new)?;
        let keys_of =
            |it: &ImportedClass| Vec::from_iter(it.unnamed.keys().map(|id| ObjectKey::new(it.class.namespace, *id)));
        let mut keys: Vec<_> = self.classes.iter().flat_map(keys_of).map(|key| (key, FIRST_TEXTS)).collect();
        let first_round = keys.len();
        let builtin = server.shared.builtin_namespaces.iter().map(|namespace| NamespaceId(namespace.id));
        for namespace in builtin.chain(namespaces.iter().copied()) {
            let mut after = None;
            while let ids @ [.., last] = &*durability.object_ids(namespace, after).map_err(Problem::new)? {
                keys.extend(ids.iter().map(|id| (ObjectKey::new(namespace, *id), usize::MAX)));
                after = Some(*last);
            }
        }
        progress.expect(keys.len() as u64);
        for (place, (key, limit)) in keys.into_iter().enumerate() {
            if candidates.waiting.len() >= NAMES_PER_CALL || place == first_round {
                self.resolve(worker, &std::mem::take(&mut candidates.waiting), true)?;
            }
            if self.classes.iter().all(|class| class.unnamed.is_empty()) {
                return Ok(());
            }
            if candidates.is_exhausted() {
                tracing::warn!("The search for names stopped at its limit. Give the other names in a file.");
                break;
            }
            candidates.search(durability, key, limit)?;
            progress.advance(1);
        }
        self.resolve(worker, &candidates.waiting, true)
    }

    /// Guesses are kept only where they name an unnamed object.
    fn resolve(&mut self, worker: &MigrationWorker, texts: &[String], are_guesses: bool) -> Result<(), Problem> {
        for place in 0..self.classes.len() {
            let mut jurisdictions = self.classes[place].jurisdictions();
            match &self.arguments.jurisdiction {
                Some(chosen) => jurisdictions = [chosen.clone()].into(),
                None if !are_guesses => _ = jurisdictions.insert(String::new()),
                None => {}
            }
            for jurisdiction in jurisdictions {
                let name = |text: &String| Name { name: text.clone(), jurisdiction: jurisdiction.clone() };
                self.ask(worker, place, texts.iter().map(name).collect(), are_guesses)?;
            }
        }
        Ok(())
    }

    fn ask(
        &mut self,
        worker: &MigrationWorker,
        place: usize,
        names: Vec<Name>,
        are_guesses: bool,
    ) -> Result<(), Problem> {
        let class = &self.classes[place];
        let ids = worker.resolve(class.origin(), &names, class.unnamed.keys().next().copied());
        let pairs = names.into_iter().zip(ids.map_err(|cause| Problem::new(format!("{}: {cause}", class.shown)))?);
        let pairs: Vec<_> = pairs.filter(|(_, id)| !are_guesses || class.unnamed.contains_key(id)).collect();
        self.learn(place, &pairs)
    }

    fn learn(&mut self, place: usize, pairs: &[(Name, ObjectId)]) -> Result<(), Problem> {
        let (TargetArguments { force, dry_run, .. }, class) = (&self.arguments.target, &mut self.classes[place]);
        let learned = self.table.learn(&class.class, pairs, *force, *dry_run).map_err(Problem::new)?;
        learned.named.iter().for_each(|id| _ = class.unnamed.remove(id));
        self.conflicts.extend(learned.conflicts);
        Ok(())
    }

    fn report(mut self, before: &[usize]) -> Result<(), Problem> {
        let TargetArguments { json, dry_run, .. } = self.arguments.target;
        self.conflicts.sort();
        self.conflicts.dedup();
        let counts = self
            .classes
            .iter()
            .zip(before)
            .map(|(it, before)| (&it.shown, before - it.unnamed.len(), it.unnamed.len()));
        if json {
            let classes = Vec::from_iter(
                counts.map(|(class, named, unnamed)| json!({ "class": class, "named": named, "unnamed": unnamed })),
            );
            print_json(
                &json!({ "dryRun": dry_run, "classes": classes, "unknownPairs": self.unknown_pairs, "conflicts": self.conflicts }),
            )?;
        } else {
            let rows = counts.map(|(class, named, unnamed)| [class.clone(), named.to_string(), unnamed.to_string()]);
            print_table(["Class", "Newly named", "Still unnamed"], rows)?;
            self.conflicts.iter().take(MAX_SHOWN_CONFLICTS).try_for_each(|conflict| print(&printable(conflict)))?;
            if self.unknown_pairs > 0 {
                print(&format!("Skipped, since no imported object has their id: {} lines.", self.unknown_pairs))?;
            }
            if dry_run {
                print("A dry run: nothing was stored.")?;
            }
        }
        match self.conflicts.len() {
            0 => Ok(()),
            count => Err(Problem::new(format!("Names that were left as they are: {count}."))),
        }
    }
}
