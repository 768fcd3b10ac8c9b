//! `solid-workerd nodes`: lists a cluster from its store, without joining it.

use std::time::Duration;

use serde::Serialize;
use solid_cluster::NodeReport;
use solid_engine::store::{NamespaceRow, SharedStore, Standing};

use crate::code::BUILTIN_WORKER;
use crate::output::Problem;
use crate::store::StoreArguments;
use crate::table::{print, print_json, print_table};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArguments,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    id: u64,
    address: String,
    state: &'static str,
    age_ms: u64,
    /// Of all partitions, from 0 to 1.
    share: f64,
    /// The Worker's classes that it offers to run.
    classes: Vec<String>,
}

pub fn run(Arguments { json, store }: Arguments) -> Result<(), Problem> {
    let store = store.open_existing()?.ok_or_else(|| {
        Problem::new("Only a cluster has nodes. Give its database with --store URL, or in SOLID_WORKERD_STORE.")
    })?;
    let nodes = list(&*store)?;
    if json {
        print_json(&serde_json::json!(nodes))
    } else if nodes.is_empty() {
        print("No node is running.")
    } else {
        print_table(["NODE", "ADDRESS", "STATE", "AGE", "SHARE", "CLASSES"], nodes.into_iter().map(row))
    }
}

pub fn list(store: &dyn SharedStore) -> Result<Vec<Listed>, Problem> {
    let reports = solid_cluster::describe(store).map_err(Problem::new)?;
    let namespaces = store.catalog().map_err(Problem::new)?.namespaces;
    Ok(reports.into_iter().map(|report| listed(report, &namespaces)).collect())
}

fn listed(NodeReport { member, share }: NodeReport, namespaces: &[NamespaceRow]) -> Listed {
    let offered = namespaces.iter().filter(|row| row.worker != BUILTIN_WORKER && member.namespaces.contains(&row.id));
    Listed {
        id: member.id.0,
        classes: offered.map(|row| row.class.clone()).collect(),
        address: member.address,
        state: match member.standing {
            Standing::Live => "live",
            Standing::Expired => "expired",
            Standing::Buried { .. } => "dead",
        },
        age_ms: member.age.as_millis() as u64,
        share,
    }
}

fn row(Listed { id, address, state, age_ms, share, classes }: Listed) -> [String; 6] {
    let classes = if classes.is_empty() { "-".into() } else { classes.join(", ") };
    [
        id.to_string(),
        address,
        state.into(),
        age(Duration::from_millis(age_ms)),
        format!("{:.0}%", share * 100.0),
        classes,
    ]
}

/// In the largest unit of which it has two.
fn age(age: Duration) -> String {
    let units = [("d", 86_400), ("h", 3_600), ("min", 60)];
    let (unit, seconds) = units.into_iter().find(|(_, seconds)| age.as_secs() >= 2 * seconds).unwrap_or(("s", 1));
    format!("{} {unit}", age.as_secs() / seconds)
}
