//! Gives each class the budgets that apply to it.

use solid_engine::durability::Namespace;
use solid_engine::shard::usage::{Budget, Measure};
use wrangler_compat::Measure as Stated;

use crate::code::Worker;

/// `namespaces` has those of each Worker. A class's own budget for a measure takes the place of those for all classes.
pub fn of(workers: &[Worker], namespaces: &[Vec<Namespace>]) -> Vec<Budget> {
    let mut budgets = Vec::new();
    for (Worker { manifest, .. }, namespaces) in workers.iter().zip(namespaces) {
        for Namespace { id, class, .. } in namespaces {
            let own = || manifest.budgets.iter().filter(|it| it.class.as_ref() == Some(class));
            let general = manifest.budgets.iter().filter(|it| it.class.is_none());
            let general = general.filter(|it| own().all(|own| own.measure != it.measure));
            budgets.extend(own().chain(general).map(|it| Budget {
                namespace: *id,
                measure: measure(it.measure),
                limit: it.limit,
                period_ms: i64::from(it.period_s) * 1_000,
                period: it.period.clone(),
            }));
        }
    }
    budgets
}

fn measure(stated: Stated) -> Measure {
    match stated {
        Stated::Calls => Measure::Calls,
        Stated::Alarms => Measure::Alarms,
        Stated::CpuMs => Measure::CpuMs,
        Stated::RowsRead => Measure::RowsRead,
        Stated::RowsWritten => Measure::RowsWritten,
    }
}
