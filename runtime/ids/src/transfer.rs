//! One class's table as JSON lines, for `export` and its restore.

use std::io::{BufRead, Write};

use serde::{Deserialize, Serialize};
use solid_protocol::NamespaceId;

use crate::recording::{Edit, IDS_PER_EDIT};
use crate::rows::{ClassRecord, Digits, Kind, Naming, damaged};
use crate::table::ids_of;
use crate::{Class, IdTable, IdsError, Result};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Class(ClassRecord),
    Id { id: Digits, jurisdiction: Option<String>, is_unnamed: bool },
    Name(Naming),
    End,
}

impl IdTable {
    /// Writes nothing for a class without foreign ids. A server may be running.
    pub fn dump(&self, namespace: NamespaceId, out: &mut impl Write) -> Result<()> {
        let Some(record) = self.class(namespace)? else { return Ok(()) };
        let mut write = |line: Line| -> Result<()> {
            Ok(writeln!(out, "{}", serde_json::to_string(&line).expect("a line is plain JSON"))?)
        };
        write(Line::Class(record))?;
        self.each_page(Kind::Known.prefix(namespace), |rows| {
            let ids = ids_of(rows)?;
            let found = self.find(namespace, ids.iter().copied(), [])?;
            ids.into_iter().try_for_each(|id| {
                let (jurisdiction, is_unnamed) = (found.jurisdiction_of(id)?, found.is_unnamed(id));
                write(Line::Id { id: Digits(id), jurisdiction, is_unnamed })
            })
        })?;
        // Last, so that no object that is named meanwhile can be missing from both lists.
        self.each_name(namespace, |name, id| write(Line::Name(Naming { id: Digits(id), name })))?;
        write(Line::End)
    }

    /// Adds what [`Self::dump`] wrote. The class counts as finished only once all of it is in.
    pub fn restore(&self, class: &Class, mut dump: impl BufRead, force: bool) -> Result<()> {
        if dump.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            dump.consume(BYTE_ORDER_MARK.len());
        }
        let mut lines = serde_json::Deserializer::from_reader(dump).into_iter::<Line>().map(|it| it.map_err(damaged));
        let Some(Line::Class(record)) = lines.next().transpose()? else {
            return Err(damaged("its file does not start with a class"));
        };
        let (stored, present) = self.record_of(class)?;
        if present.has_unlisted_names && !record.has_unlisted_names && !force {
            return Err(IdsError::Refused(format!(
                "{} is in use here, and this table of ids would change the ids of its names. Restore into new state, \
                 or add --force.",
                record.origin.class
            )));
        }
        if stored.is_none() {
            self.rows().put(&[ClassRecord { is_finished: false, ..record.clone() }.row(class.namespace)])?;
        }
        loop {
            match &*lines.by_ref().take(IDS_PER_EDIT).collect::<Result<Vec<_>>>()? {
                [] => return Err(damaged("its file is cut short")),
                [lines @ .., Line::End] => break self.restore_lines(class, lines, force)?,
                lines => self.restore_lines(class, lines, force)?,
            }
        }
        Ok(self.rows().put(&[record.row(class.namespace)])?)
    }

    fn restore_lines(&self, class: &Class, lines: &[Line], force: bool) -> Result<()> {
        let ids = lines.iter().filter_map(|line| match line {
            Line::Id { id, .. } | Line::Name(Naming { id, .. }) => Some(id.0),
            _ => None,
        });
        let names = lines.iter().filter_map(|line| if let Line::Name(it) = line { Some(&it.name) } else { None });
        let mut edit = Edit::new(self, class, self.find(class.namespace, ids, names)?);
        for line in lines {
            match line {
                Line::Id { id, jurisdiction, is_unnamed: true } => _ = edit.add_unnamed(id.0, jurisdiction),
                Line::Id { id, jurisdiction, .. } => edit.add_known(id.0, jurisdiction),
                Line::Name(Naming { id, name }) => match edit.conflict(name, id.0, force)? {
                    Some(conflict) => return Err(IdsError::Refused(conflict)),
                    None => edit.name(name, id.0)?,
                },
                Line::Class(_) | Line::End => return Err(damaged("its file holds more than one table")),
            }
        }
        edit.save()
    }
}
