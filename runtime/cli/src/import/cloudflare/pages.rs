//! Follows a list to its end. Only the API's word ends one: a page may be short, or empty, with more to come.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, Envelope};
use super::fault::{Fault, FaultKind};
use super::request::Request;

const MAX_NUMBERED_PAGES: u64 = 1000;
/// KV gives an empty page for each thousand keys that have expired or were deleted.
const MAX_EMPTY_PAGES_IN_A_ROW: u32 = 100_000;

/// A whole list, on disk: it may have millions of keys.
pub struct Listing<T> {
    file: File,
    pub count: u64,
    item: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Listing<T> {
    pub fn fetch(api: &Api, request: &Request, scratch_folder: &Path) -> Result<Self, Fault> {
        let (mut file, mut count) = (BufWriter::new(tempfile::tempfile_in(scratch_folder)?), 0);
        by_cursor(api, request, |page: Vec<T>| {
            count += page.len() as u64;
            Ok(page.iter().try_for_each(|item| serde_json::to_writer(&mut file, item)).map_err(io::Error::from)?)
        })?;
        file.flush()?;
        file.rewind()?;
        Ok(Self { file: file.into_parts().0, count, item: PhantomData })
    }

    pub fn into_items(self) -> impl Iterator<Item = io::Result<T>> {
        serde_json::Deserializer::from_reader(BufReader::new(self.file)).into_iter().map(|item| Ok(item?))
    }
}

pub fn by_cursor<T: DeserializeOwned>(
    api: &Api,
    request: &Request,
    mut take: impl FnMut(Vec<T>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (mut next, mut seen_cursors, mut empty_pages) = (request.clone(), HashSet::new(), 0);
    loop {
        let Envelope::<Vec<T>> { result, result_info: info } = api.json(&next)?;
        empty_pages = if result.is_empty() { empty_pages + 1 } else { 0 };
        take(result)?;
        let cursors = [&info["cursor"], &info["cursors"]["after"]];
        let cursor = cursors.into_iter().filter_map(Value::as_str).find(|cursor| !cursor.is_empty());
        let cursor = match (cursor, info["is_truncated"].as_bool()) {
            (None, Some(true)) => return Err(FaultKind::Refused.because("the list has more, but gave no cursor")),
            (None, _) | (_, Some(false)) => return Ok(()),
            (Some(cursor), _) => cursor,
        };
        if !seen_cursors.insert(cursor.to_owned()) || empty_pages > MAX_EMPTY_PAGES_IN_A_ROW {
            return Err(FaultKind::Refused.because("the list does not end"));
        }
        next = request.clone().query("cursor", cursor);
    }
}

pub fn by_number<T: DeserializeOwned>(api: &Api, request: &Request) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    for page in 1..=MAX_NUMBERED_PAGES {
        let Envelope::<Vec<T>> { result, result_info: info } = api.json(&request.clone().query("page", page))?;
        let is_empty = result.is_empty();
        items.extend(result);
        let counted_pages = info["total_count"].as_u64().zip(info["per_page"].as_u64().filter(|size| *size > 0));
        let last_page = info["total_pages"].as_u64().or(counted_pages.map(|(count, size)| count.div_ceil(size)));
        if last_page.map_or(is_empty || info.is_null(), |last_page| page >= last_page) {
            return Ok(items);
        }
    }
    Err(FaultKind::Refused.because("the list does not end"))
}
