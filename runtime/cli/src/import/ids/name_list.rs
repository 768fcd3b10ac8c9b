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
/// With room for an id, a separator, a byte-order mark and a line's end.
const MAX_LINE_BYTES: usize = MAX_NAME_BYTES + ID_DIGITS + 6;

pub struct NameList {
    reader: Box<dyn BufRead>,
    shown: String,
    has_pairs: bool,
    line_number: u64,
}

impl NameList {
    /// `-` is standard input.
    pub fn open(path: &Path, has_pairs: bool) -> Result<Self, Problem> {
        let (reader, shown): (Box<dyn BufRead>, _) = if path == Path::new("-") {
            (Box::new(io::stdin().lock()), "standard input".to_owned())
        } else {
            let file =
                File::open(path).map_err(|cause| Problem::new(format!("Cannot read {}: {cause}", path.display())))?;
            (Box::new(BufReader::new(file)), path.display().to_string())
        };
        Ok(Self { reader, shown, has_pairs, line_number: 0 })
    }

    /// Spaces are part of a name. Empty lines are skipped.
    fn read(&mut self) -> Result<Option<(String, Option<ObjectId>)>, String> {
        loop {
            let mut line = String::new();
            self.line_number += 1;
            match self
                .reader
                .by_ref()
                .take(MAX_LINE_BYTES as u64 + 1)
                .read_line(&mut line)
                .map_err(|it| it.to_string())?
            {
                0 => return Ok(None),
                length if length > MAX_LINE_BYTES => return Err(format!("a name has at most {MAX_NAME_BYTES} bytes")),
                _ => {}
            }
            let line = line.strip_prefix('\u{feff}').filter(|_| self.line_number == 1).unwrap_or(&line);
            match line.lines().next().unwrap_or_default() {
                "" => {}
                line if self.has_pairs => {
                    return pair(line).map(Some).ok_or("it needs an id of 64 hex digits, a space and a name".into());
                }
                name => return Ok(Some((name.to_owned(), None))),
            }
        }
    }
}

impl Iterator for NameList {
    type Item = Result<(String, Option<ObjectId>), Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read()
            .map_err(|cause| Problem::new(format!("Line {} of {}: {cause}.", self.line_number, self.shown)))
            .transpose()
    }
}

fn pair(line: &str) -> Option<(String, Option<ObjectId>)> {
    let (id, rest) = line.split_at_checked(ID_DIGITS)?;
    Some((rest.strip_prefix(SEPARATORS)?.to_owned(), Some(id.parse().ok()?)))
}
