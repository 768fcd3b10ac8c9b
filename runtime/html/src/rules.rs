//! Which tokens a rewriter pauses at.

use std::borrow::Cow;

use lol_html::html_content::{Comment, Doctype, DocumentEnd, Element, TextChunk};
use lol_html::{DocumentContentHandlers, ElementContentHandlers, Selector, Settings};

use crate::link::visit;
use crate::{Error, TokenKind};

// Selectors are parsed and compiled by recursion, so these two bound the stack.
const MAX_SELECTOR_BYTES: usize = 16 * 1024;
const MAX_SELECTOR_PARENTHESES: usize = 256;

/// Rules are numbered from 0, in the order in which they are added.
#[derive(Default)]
pub struct Rules(Vec<Rule>);

struct Rule {
    /// Absent for the whole document.
    selector: Option<Selector>,
    kinds: u32,
}

impl Rules {
    /// `kinds` has the bit `1 << kind` for each [`TokenKind`] to pause at.
    pub fn add(&mut self, selector: Option<&str>, kinds: u32) -> Result<(), Error> {
        self.0.push(Rule { selector: selector.map(parse).transpose()?, kinds });
        Ok(())
    }

    pub(crate) fn settings(&self) -> Settings<'static, '_> {
        (0..).zip(&self.0).fold(Settings::new(), |settings, (number, rule)| {
            macro_rules! handler {
                ($kind:ident, $token:ty) => {
                    (rule.kinds & (1 << TokenKind::$kind as u32) != 0)
                        .then(|| Box::new(move |token: &mut $token| visit(token, number)) as _)
                };
            }
            let (comments, text) = (handler!(Comment, Comment<'_>), handler!(Text, TextChunk<'_>));
            if let Some(selector) = &rule.selector {
                let handlers = ElementContentHandlers { element: handler!(Element, Element<'_, '_>), comments, text };
                settings.append_element_content_handler((Cow::Borrowed(selector), handlers))
            } else {
                let (doctype, end) = (handler!(Doctype, Doctype<'_>), handler!(DocumentEnd, DocumentEnd<'_>));
                settings.append_document_content_handler(DocumentContentHandlers { doctype, comments, text, end })
            }
        })
    }
}

fn parse(selector: &str) -> Result<Selector, Error> {
    if selector.len() > MAX_SELECTOR_BYTES || selector.matches('(').count() > MAX_SELECTOR_PARENTHESES {
        return Err(format!(
            "A selector may have at most {MAX_SELECTOR_BYTES} bytes and {MAX_SELECTOR_PARENTHESES} pairs of parentheses."
        ));
    }
    selector.parse().map_err(|error: lol_html::errors::SelectorError| error.to_string())
}
