//! The file that `import names` reads: a name on each line, or an id and a name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use solid_ids::MAX_NAME_BYTES;
use solid_protocol::ObjectId;

use crate::output::Problem;

const ID_DIGITS: usize = 64;
/// Not a comma: the quotes of a CSV file would pass for part of a name.
const SEPARATORS: [char; 2] = [' ', '\t'];
/// With room for a byte-order mark, an id and a separator.
const MAX_LINE_BYTES: usize = MAX_NAME_BYTES + ID_DIGITS + 4;
const NO_PAIR: &str = "it needs an id of 64 hex digits, a space and a name";

/// What becomes of the spaces around a name. An editor leaves them as easily as an app does.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Spaces {
    Keep,
    Trim,
}

type Entry = (String, Option<ObjectId>);

pub struct NameList {
    reader: Box<dyn BufRead>,
    shown: String,
    has_pairs: bool,
    spaces: Option<Spaces>,
    line_number: u64,
    is_after_cr: bool,
    /// The other way to read the last line.
    untrimmed: Option<String>,
}

impl NameList {
    /// `-` is standard input.
    pub fn open(path: &Path, has_pairs: bool, spaces: Option<Spaces>) -> Result<Self, Problem> {
        let (reader, shown): (Box<dyn BufRead>, _) = if path == Path::new("-") {
            (Box::new(io::stdin().lock()), "standard input".to_owned())
        } else {
            let file =
                File::open(path).map_err(|cause| Problem::new(format!("Cannot read {}: {cause}", path.display())))?;
            (Box::new(BufReader::new(file)), path.display().to_string())
        };
        Ok(Self { reader, shown, has_pairs, spaces, line_number: 0, is_after_cr: false, untrimmed: None })
    }

    /// Blank lines are skipped.
    fn read(&mut self) -> Result<Option<Entry>, String> {
        if let Some(name) = self.untrimmed.take() {
            return Ok(Some((name, None)));
        }
        while let Some(bytes) = self.read_line()? {
            // UTF-16 without a byte-order mark is valid UTF-8 that is full of zeros.
            let line = str::from_utf8(&bytes).ok().filter(|line| !line.contains('\0'));
            // Files that were joined have a mark each.
            let line = line.ok_or("it is not UTF-8 text. Save the file as UTF-8")?.trim_start_matches('\u{feff}');
            if !line.trim().is_empty() {
                return self.entry(line).map(Some);
            }
        }
        Ok(None)
    }

    fn entry(&mut self, line: &str) -> Result<Entry, String> {
        let (name, id) = if self.has_pairs { pair(line).ok_or(NO_PAIR)? } else { (line, None) };
        let trimmed = name.trim();
        match self.spaces {
            Some(Spaces::Keep) => return Ok((name.to_owned(), id)),
            _ if trimmed.is_empty() => return Err(format!("{NO_PAIR}. For a blank name, add --spaces keep")),
            // Nothing checks a pair, and an object under a wrong name would look lost.
            None if trimmed != name && self.has_pairs => {
                return Err(format!("the name {name:?} has spaces around it. Add --spaces trim or --spaces keep"));
            }
            // The migration Worker gives each of the two its true id.
            None if trimmed != name => self.untrimmed = Some(name.to_owned()),
            _ => {}
        }
        Ok((trimmed.to_owned(), id))
    }

    /// Without its end, which is LF, CRLF or CR.
    fn read_line(&mut self) -> Result<Option<Vec<u8>>, String> {
        let mut line = Vec::new();
        self.line_number += 1;
        for byte in self.reader.by_ref().bytes() {
            let byte = byte.map_err(|cause| cause.to_string())?;
            let was_after_cr = std::mem::replace(&mut self.is_after_cr, byte == b'\r');
            match byte {
                b'\n' if was_after_cr => {}
                b'\n' | b'\r' => return Ok(Some(line)),
                _ if line.len() == MAX_LINE_BYTES => return Err(format!("a name has at most {MAX_NAME_BYTES} bytes")),
                _ => line.push(byte),
            }
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }
}

impl Iterator for NameList {
    type Item = Result<Entry, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read()
            .map_err(|cause| Problem::new(format!("Line {} of {}: {cause}.", self.line_number, self.shown)))
            .transpose()
    }
}

fn pair(line: &str) -> Option<(&str, Option<ObjectId>)> {
    let (id, rest) = line.split_at_checked(ID_DIGITS)?;
    Some((rest.strip_prefix(SEPARATORS)?, Some(id.parse().ok()?)))
}
