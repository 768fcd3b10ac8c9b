//! `import finish`: declares that the objects which are still unnamed came from `newUniqueId()`.

use serde_json::json;

use super::{Imported, ImportedClass};
use crate::import::project::TargetArguments;
use crate::output::Problem;
use crate::table::{print, print_json, printable};

/// Of each class. `--json` has them all.
const MAX_SHOWN_IDS: usize = 20;

#[derive(clap::Args)]
#[command(mut_arg("force", |flag| flag.help("Finish although some objects are unnamed: they came from newUniqueId()")))]
pub struct Arguments {
    /// Only this class
    #[arg(long, value_name = "CLASS")]
    class: Option<String>,
    /// Have idFromString() refuse Cloudflare's ids that are not known here, such as those of objects that stored nothing
    #[arg(long)]
    strict_ids: bool,
    #[command(flatten)]
    target: TargetArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Problem> {
    let TargetArguments { dry_run, force, json, .. } = arguments.target;
    let imported = Imported::open(&arguments.target, arguments.class.as_deref())?;
    let mut is_blocked = false;
    for ImportedClass { class, .. } in &imported.classes {
        is_blocked |= !force && imported.table.count_unnamed(class.namespace).map_err(Problem::new)? > 0;
    }
    let is_finishing = !dry_run && !is_blocked;
    for ImportedClass { class, .. } in imported.classes.iter().filter(|_| is_finishing) {
        imported.table.finish(class.namespace, arguments.strict_ids).map_err(Problem::new)?;
    }
    if json {
        let row = |it: &ImportedClass| json!({ "class": it.shown, "unnamed": Vec::from_iter(it.unnamed.keys().map(ToString::to_string)) });
        print_json(&json!({ "finished": is_finishing, "classes": Vec::from_iter(imported.classes.iter().map(row)) }))?;
    } else {
        imported.classes.iter().try_for_each(|class| print(&listing(class)))?;
        if is_finishing {
            print("Finished. New names get ids of their own, and the migration Worker is not asked any more.")?;
        }
    }
    if is_blocked && !dry_run {
        return Err(Problem::new(
            "Nothing was changed. If one of those objects has a name, that name would open an empty object from now on. \
             Find their names with `import names`, or add --force if they all came from newUniqueId().",
        ));
    }
    Ok(())
}

fn listing(ImportedClass { shown, unnamed, .. }: &ImportedClass) -> String {
    let ids: String = unnamed.keys().take(MAX_SHOWN_IDS).map(|id| format!("\n  {id}")).collect();
    let more = if unnamed.len() > MAX_SHOWN_IDS { "\n  and more, which --json lists" } else { "" };
    format!("{}: {} unnamed{ids}{more}", printable(shown), unnamed.len())
}
