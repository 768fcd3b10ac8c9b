//! `solid-workerd test-migrations`: prints a folder of D1 migrations as JSON, for `readD1Migrations`.

use std::path::PathBuf;

use serde::Serialize;
use wrangler_compat::D1Migrations;

use crate::d1::migration_files::MigrationFiles;
use crate::d1::statements::Statements;
use crate::output::Problem;

#[derive(clap::Args)]
pub struct Arguments {
    project: PathBuf,
    #[arg(long)]
    folder: Option<String>,
    #[arg(long)]
    pattern: Option<String>,
}

#[derive(Serialize)]
struct Migration {
    name: String,
    queries: Vec<String>,
}

pub fn run(Arguments { project, folder, pattern }: Arguments) -> Result<(), Problem> {
    let files = MigrationFiles::new(&project, &D1Migrations { folder, pattern, table: None })?;
    if !files.folder.is_dir() {
        return Err(Problem::new(format!("No migrations present at {}.", files.folder.display())));
    }
    let mut migrations = Vec::new();
    for name in files.names()? {
        let (mut statements, mut queries) = (Statements::of_file(&files.folder.join(&name), &name)?, Vec::new());
        while let Some(statement) = statements.next()? {
            queries.push(statement.sql.trim().trim_end_matches(';').trim_end().to_owned());
        }
        migrations.push(Migration { name, queries });
    }
    serde_json::to_writer(std::io::stdout().lock(), &migrations).map_err(Problem::new)
}
