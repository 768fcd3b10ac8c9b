//! The text of one `exec` call, compiled a statement at a time, and the cache that keeps it for the next call.

use std::rc::Rc;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::rules::{Authorizer, Reuse};
use super::statement::{Statement, Value};
use crate::error::{Result, StorageError};

const MAX_CACHED_SCRIPTS: usize = 256;
const MAX_CACHED_SQL_BYTES: usize = 1024 * 1024;

struct Part {
    /// Where the next statement starts.
    end: usize,
    statement: Option<Statement>,
    reuse: Reuse,
}

impl Part {
    fn finish(&mut self) {
        self.statement.take_if(|statement| match self.reuse {
            Reuse::Always => false,
            Reuse::UnlessItWrote => statement.row_counts().written != 0,
            Reuse::Never => true,
        });
        if let Some(statement) = &mut self.statement {
            statement.reset();
        }
    }
}

pub(crate) struct Script {
    sql: Rc<[u8]>,
    /// A statement is compiled only once those before it have run, since it may use what they create.
    parts: Vec<Part>,
    /// The last statement's, with the recompilation that they were read after.
    column_names: Option<(u32, Rc<[u8]>)>,
    last_use: u64,
}

impl Script {
    pub fn new(sql: &[u8]) -> Box<Self> {
        Box::new(Self { sql: sql.into(), parts: Vec::with_capacity(1), column_names: None, last_use: 0 })
    }

    pub fn has_run_before(&self) -> bool {
        self.last_use != 0
    }

    /// Runs every statement but the last, and steps that one to its first row, if it has any.
    /// `before_write` is called ahead of each statement that may write.
    pub fn start(
        &mut self,
        connection: &Connection,
        authorizer: &Authorizer,
        bindings: &[Value<'_>],
        mut before_write: impl FnMut() -> Result<()>,
    ) -> Result<bool> {
        let mut index = 0;
        loop {
            let (statement, is_last) = self.compile(index, connection, authorizer)?;
            if !is_last && statement.parameter_count() != 0 {
                return Err(StorageError::refused(
                    "When executing multiple SQL statements in a single call, only the last statement can have \
                     parameters.",
                ));
            }
            if is_last && statement.parameter_count() != bindings.len() {
                return Err(StorageError::refused("Wrong number of parameter bindings for SQL query."));
            }
            if !statement.is_read_only() {
                before_write()?;
            }
            if is_last {
                return authorizer.enforce(|| statement.start(bindings));
            }
            authorizer.enforce(|| statement.start(&[]))?;
            self.parts[index].finish();
            index += 1;
        }
    }

    /// The statement whose rows a cursor reads. Only a started script has one.
    pub fn query(&mut self) -> &mut Statement {
        self.parts.last_mut().and_then(|part| part.statement.as_mut()).expect("the script has started")
    }

    pub fn column_names(&mut self) -> Rc<[u8]> {
        let recompilations = self.query().recompilations();
        match &self.column_names {
            Some((read_after, names)) if *read_after == recompilations => names.clone(),
            _ => {
                let names = self.query().column_names().into();
                self.column_names.insert((recompilations, names)).1.clone()
            }
        }
    }

    fn compile(&mut self, index: usize, connection: &Connection, rules: &Authorizer) -> Result<(&mut Statement, bool)> {
        let known = self.parts.get_mut(index);
        if let Some(statement) = known.and_then(|part| part.statement.take()) {
            let part = &mut self.parts[index];
            return Ok((part.statement.insert(statement), part.end == self.sql.len()));
        }
        let start = index.checked_sub(1).map_or(0, |previous| self.parts[previous].end);
        let compiled = rules.compile(connection, &self.sql[start..])?;
        let end = start + compiled.length;
        let end = end + self.sql[end..].iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
        if index == self.parts.len() {
            self.parts.push(Part { end, statement: None, reuse: compiled.reuse });
        }
        self.column_names = None;
        Ok((self.parts[index].statement.insert(compiled.statement), end == self.sql.len()))
    }
}

/// Holds the scripts that are not running, and forgets those used longest ago.
#[derive(Default)]
pub(crate) struct ScriptCache {
    idle: FxHashMap<Rc<[u8]>, Box<Script>>,
    sql_bytes: usize,
    uses: u64,
}

impl ScriptCache {
    pub fn take(&mut self, sql: &[u8]) -> Box<Script> {
        let cached = self.idle.remove(sql).inspect(|_| self.sql_bytes -= sql.len());
        cached.unwrap_or_else(|| Script::new(sql))
    }

    pub fn put_back(&mut self, mut script: Box<Script>) {
        let Some(last) = script.parts.last_mut().filter(|last| last.end == script.sql.len()) else { return };
        last.finish();
        self.uses += 1;
        script.last_use = self.uses;
        let sql_bytes = script.sql.len();
        if self.idle.insert(script.sql.clone(), script).is_none() {
            self.sql_bytes += sql_bytes;
        }
        while self.idle.len() > MAX_CACHED_SCRIPTS || self.sql_bytes > MAX_CACHED_SQL_BYTES {
            let Some((oldest, _)) = self.idle.iter().min_by_key(|(_, script)| script.last_use) else { break };
            let oldest = oldest.clone();
            self.sql_bytes -= oldest.len();
            self.idle.remove(&oldest);
        }
    }
}
