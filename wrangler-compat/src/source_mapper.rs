//! Points stack traces at the files that people wrote. A source map is parsed when a trace first needs it.

use std::sync::OnceLock;

use sourcemap::DecodedMap;

use crate::Bundle;

/// Rewrites places in a bundle's modules to places in their sources.
#[derive(Debug, Default)]
pub struct SourceMapper {
    modules: Vec<MappedModule>,
}

#[derive(Debug)]
struct MappedModule {
    prefix: String,
    name: String,
    json: String,
    parsed: OnceLock<Option<DecodedMap>>,
}

impl SourceMapper {
    pub fn new(bundle: &Bundle) -> Self {
        Self::default().with("", bundle)
    }

    /// Adds a bundle whose modules are named after `prefix` in traces. Its sources then are too.
    pub fn with(mut self, prefix: &str, bundle: &Bundle) -> Self {
        self.modules.extend(bundle.modules.iter().filter_map(|module| {
            let (name, json) = (format!("{prefix}{}", module.name), module.source_map.clone()?);
            Some(MappedModule { prefix: prefix.into(), name, json, parsed: OnceLock::new() })
        }));
        self
    }

    /// The source's path, line and column for a place in the module `name`. Lines and columns count from 1.
    pub fn locate(&self, name: &str, position: (u32, u32)) -> Option<(&str, u64, u64)> {
        self.modules.iter().find(|module| module.name == name)?.locate(position)
    }

    /// Replaces each `name:line:column` in `trace` by the source's path, line and column. The name may be written as
    /// a `file:///` URL. Places that have no mapping, and all other text, stay as they are.
    pub fn rewrite(&self, trace: &str) -> String {
        let mut rewritten = String::with_capacity(trace.len());
        for line in trace.split_inclusive('\n') {
            let mut rest = line;
            while let Some((before, position, after)) = split_at_position(rest) {
                match self.modules.iter().find_map(|module| module.map(before, position)) {
                    Some(mapped) => rewritten += &mapped,
                    None => rewritten += &rest[..rest.len() - after.len()],
                }
                rest = after;
            }
            rewritten += rest;
        }
        rewritten
    }
}

impl MappedModule {
    /// If `text` ends with this module's name, returns it ending with the source's place instead.
    fn map(&self, text: &str, position: (u32, u32)) -> Option<String> {
        let before = text.strip_suffix(&self.name)?;
        let before = before.strip_suffix("file:///").unwrap_or(before);
        if before.ends_with(|last: char| !last.is_whitespace() && !"(@".contains(last)) {
            return None;
        }
        let (source, line, column) = self.locate(position)?;
        Some(format!("{before}{}{source}:{line}:{column}", self.prefix))
    }

    fn locate(&self, (line, column): (u32, u32)) -> Option<(&str, u64, u64)> {
        let map = self.parsed.get_or_init(|| sourcemap::decode_slice(self.json.as_bytes()).ok()).as_ref()?;
        let line = line.checked_sub(1)?;
        let token = map.lookup_token(line, column.saturating_sub(1)).filter(|token| token.get_dst_line() == line)?;
        Some((token.get_source()?, u64::from(token.get_src_line()) + 1, u64::from(token.get_src_col()) + 1))
    }
}

/// Splits `text` around its first `:line:column`.
pub fn split_at_position(text: &str) -> Option<(&str, (u32, u32), &str)> {
    fn number(text: &str) -> Option<(u32, &str)> {
        let digits = text.strip_prefix(':')?;
        let rest = digits.trim_start_matches(|character: char| character.is_ascii_digit());
        Some((digits[..digits.len() - rest.len()].parse().ok()?, rest))
    }
    text.match_indices(':').find_map(|(colon, _)| {
        let (line, rest) = number(&text[colon..])?;
        let (column, rest) = number(rest)?;
        Some((&text[..colon], (line, column), rest))
    })
}
