//! A private copy of a database, in the form that objects' files have. SQLite never opens the original.

use std::error::Error;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rusqlite::limits::Limit;
use rusqlite::{Connection, OptionalExtension};
use solid_storage::{Delta, PAGE_BYTES};
use tempfile::TempDir;

use crate::d1::statements::Statements;
use crate::wrangler_state::NAME_TABLE;

const FILE_NAME: &str = "staged";
/// `CHECK`s are left unchecked because Workers code can switch them off, and so store rows that fail them.
const PRAGMAS: &str = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF; PRAGMA foreign_keys=OFF;
    PRAGMA ignore_check_constraints=ON";
/// The two fields of SQLite's header that are an application's own. Workers code can read neither.
const STAMP_FIELDS: [&str; 2] = ["application_id", "user_version"];

/// What is wrong with a source.
pub type Fault = Box<dyn Error + Send + Sync>;
pub type Stamp = [i32; 2];

pub struct Staged {
    pub connection: Connection,
    folder: TempDir,
}

impl Staged {
    /// With what its write-ahead file or its journal holds. No file gives an empty database.
    pub fn copy_of(file: Option<&Path>, scratch_folder: &Path) -> Result<Self, Fault> {
        let folder = TempDir::new_in(scratch_folder)?;
        let copy = folder.path().join(FILE_NAME);
        let mut logged_frames = 0;
        if let Some(file) = file {
            copy_file(file, &copy)?;
            copy_if_there(file, &copy, "-journal")?;
            if copy_if_there(file, &copy, "-wal")? {
                logged_frames = committed_frames(&File::open(with_suffix(&copy, "-wal"))?)?;
            }
        }
        let connection = Connection::open(copy)?;
        connection.execute_batch(PRAGMAS)?;
        if logged_frames > 0
            && connection.query_row("PRAGMA wal_checkpoint", [], |row| row.get::<_, i64>(1))? < logged_frames
        {
            return Err(
                "it or its -wal file is damaged, so that committed writes would be lost. To keep the writes before \
                the damage, open it once with sqlite3 and run PRAGMA wal_checkpoint(TRUNCATE)"
                    .into(),
            );
        }
        connection.execute_batch("PRAGMA journal_mode=OFF")?;
        if connection.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0))? != PAGE_BYTES as u32 {
            connection.execute_batch(&format!("PRAGMA page_size={PAGE_BYTES}; VACUUM"))?;
        }
        // SQL text must not reach other files.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        Ok(Self { connection, folder })
    }

    pub fn of_sql(path: &Path, shown: &str, scratch_folder: &Path) -> Result<Self, Fault> {
        let staged = Self::copy_of(None, scratch_folder)?;
        let mut statements = Statements::of_file(path, shown).map_err(|problem| problem.plain_text())?;
        staged.connection.execute_batch("BEGIN")?;
        while let Some(statement) = statements.next().map_err(|problem| problem.plain_text())? {
            let failure = |cause: rusqlite::Error| statements.failure(Some(&statement), &cause.to_string());
            staged.connection.execute_batch(&statement.sql).map_err(|cause| failure(cause).plain_text())?;
        }
        staged.connection.execute_batch("COMMIT")?;
        Ok(staged)
    }

    pub fn check_integrity(&self) -> Result<(), Fault> {
        let finding: String = self.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        let last_line = finding.lines().next_back().unwrap_or_default();
        if finding == "ok" { Ok(()) } else { Err(format!("it is damaged: {last_line}").into()) }
    }

    pub fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        self.connection.table_exists(Some("main"), name)
    }

    /// Drops the table in which Wrangler notes an object's name.
    pub fn take_name(&self) -> rusqlite::Result<Option<String>> {
        if !self.has_table(NAME_TABLE)? {
            return Ok(None);
        }
        let select = format!("SELECT name FROM {NAME_TABLE} WHERE id = 1");
        let name = self.connection.query_row(&select, [], |row| Ok(row.get(0).ok())).optional()?;
        self.connection.execute_batch(&format!("DROP TABLE {NAME_TABLE}"))?;
        Ok(name.flatten())
    }

    pub fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.path().metadata()?.len())
    }

    /// The delta number `seq`, which makes any object's file this database.
    pub fn into_delta(self, seq: u64, stamp: Stamp, scratch_folder: &Path) -> Result<Delta, Fault> {
        for (field, value) in STAMP_FIELDS.into_iter().zip(stamp) {
            self.connection.pragma_update(None, field, value)?;
        }
        let pages = self.connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
        Ok(Delta::replacing_all(seq, pages, File::open(self.path())?, &scratch_folder.into())?)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(FILE_NAME)
    }
}

pub fn stamp_of(connection: &Connection) -> rusqlite::Result<Stamp> {
    let [first, second] = STAMP_FIELDS.map(|field| connection.pragma_query_value(None, field, |row| row.get(0)));
    Ok([first?, second?])
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Unlike `fs::copy`, it leaves the permissions behind: the original may be read-only.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
}

fn copy_if_there(from: &Path, to: &Path, suffix: &str) -> Result<bool, Fault> {
    match copy_file(&with_suffix(from, suffix), &with_suffix(to, suffix)) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(format!("its {suffix} file: {cause}").into()),
    }
}

/// How many frames a write-ahead file has up to its last commit. SQLite stops at a damaged one without a word.
fn committed_frames(log: &File) -> Result<i64, Fault> {
    const HEADER_BYTES: usize = 32;
    const FRAME_HEADER_BYTES: usize = 24;
    const MAGIC: [u8; 3] = [0x37, 0x7f, 0x06];
    let (length, mut header, mut frame) = (log.metadata()?.len(), [0; HEADER_BYTES], [0; FRAME_HEADER_BYTES]);
    if length <= HEADER_BYTES as u64 {
        return Ok(0);
    }
    log.read_exact_at(&mut header, 0)?;
    let page_bytes = u32::from_be_bytes(header.as_chunks().0[2]);
    if !header.starts_with(&MAGIC) || !page_bytes.is_power_of_two() {
        return Err("its -wal file is not a write-ahead file".into());
    }
    let frame_bytes = FRAME_HEADER_BYTES as u64 + u64::from(page_bytes);
    for place in (0..(length - HEADER_BYTES as u64) / frame_bytes).rev() {
        log.read_exact_at(&mut frame, HEADER_BYTES as u64 + place * frame_bytes)?;
        // A frame with other salts is left from before the log was last restarted.
        let (is_commit, has_same_salts) = (frame[4..8] != [0; 4], frame[8..16] == header[16..24]);
        if is_commit && has_same_salts {
            return Ok(place as i64 + 1);
        }
    }
    Ok(0)
}
