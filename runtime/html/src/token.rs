//! What can be asked of each kind of token.

use lol_html::html_content::{
    Comment, ContentType, Doctype, DocumentEnd, Element, EndTag, StreamingHandler, StreamingHandlerSink, TextChunk,
};

use crate::link::{read_input, visit};
use crate::{Error, TokenKind};

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Before,
    After,
    Instead,
    Prepend,
    Append,
    Inside,
}

#[derive(Debug)]
pub enum Content {
    Text(String),
    /// UTF-8 that is asked for, under this number, when its place in the output is reached.
    Stream(u32),
}

#[derive(Debug)]
pub enum Question {
    /// The name of a tag or a doctype, or the text of anything else.
    Value,
    SetValue(String),
    Removed,
    Remove,
    RemoveAndKeepContent,
    Namespace,
    LastInTextNode,
    PublicId,
    SystemId,
    Attributes,
    Attribute(String),
    SetAttribute(String, String),
    RemoveAttribute(String),
    /// Pauses at the end tag with this number, in place of any that was given before.
    OnEndTag(u32),
    Insert {
        place: Place,
        content: Content,
        is_html: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    None,
    Flag(bool),
    Text(String),
    /// Names and values by turns.
    Attributes(Vec<String>),
}

impl From<Option<String>> for Answer {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::None, Self::Text)
    }
}

pub(crate) trait Token {
    const KIND: TokenKind;

    fn answer(&mut self, question: Question) -> Result<Answer, Error>;
}

fn content_type(is_html: bool) -> ContentType {
    if is_html { ContentType::Html } else { ContentType::Text }
}

fn stream(input: u32, is_html: bool) -> Box<dyn StreamingHandler + Send> {
    Box::new(move |sink: &mut StreamingHandlerSink<'_>| {
        read_input(input, |bytes| Ok(sink.write_utf8_chunk(bytes, content_type(is_html))?))
    })
}

/// Answers a [`Question::Insert`] with the token's pair of methods for its place, and refuses any other question.
macro_rules! insert {
    ($token:ident, $question:ident, $($place:ident => $text:ident $(| $stream:ident)?),+) => {
        match $question {
            $(
                Question::Insert { place: Place::$place, content: Content::Text(text), is_html } => {
                    $token.$text(&text, content_type(is_html))
                }
                $(Question::Insert { place: Place::$place, content: Content::Stream(input), is_html } => {
                    $token.$stream(stream(input, is_html))
                })?
            )+
            other => return Err(refusal(Self::KIND, &other)),
        }
    };
}

fn refusal(kind: TokenKind, question: &Question) -> Error {
    format!("{kind:?} does not support {question:?}.")
}

impl Token for Element<'_, '_> {
    const KIND: TokenKind = TokenKind::Element;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        match question {
            Question::Value => return Ok(Answer::Text(self.tag_name())),
            Question::Removed => return Ok(Answer::Flag(self.removed())),
            Question::Namespace => return Ok(Answer::Text(self.namespace_uri().into())),
            Question::Attribute(name) => return Ok(self.get_attribute(&name).into()),
            Question::Attributes => {
                let pairs = self.attributes().iter().flat_map(|attribute| [attribute.name(), attribute.value()]);
                return Ok(Answer::Attributes(pairs.collect()));
            }
            Question::SetValue(name) => self.set_tag_name(&name).map_err(|error| error.to_string())?,
            Question::SetAttribute(name, value) => {
                self.set_attribute(&name, &value).map_err(|error| error.to_string())?;
            }
            Question::RemoveAttribute(name) => self.remove_attribute(&name),
            Question::Remove => self.remove(),
            Question::RemoveAndKeepContent => self.remove_and_keep_content(),
            Question::OnEndTag(handler) => {
                let handlers = self.end_tag_handlers().ok_or("No end tag.")?;
                *handlers = vec![Box::new(move |tag: &mut EndTag<'_>| visit(tag, handler))];
            }
            other => insert!(self, other,
                Before => before | streaming_before,
                After => after | streaming_after,
                Instead => replace | streaming_replace,
                Prepend => prepend | streaming_prepend,
                Append => append | streaming_append,
                Inside => set_inner_content | streaming_set_inner_content
            ),
        }
        Ok(Answer::None)
    }
}

impl Token for EndTag<'_> {
    const KIND: TokenKind = TokenKind::EndTag;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        match question {
            Question::Value => return Ok(Answer::Text(self.name())),
            Question::SetValue(name) => self.set_name_str(name),
            Question::Remove => self.remove(),
            other => insert!(self, other, Before => before | streaming_before, After => after | streaming_after),
        }
        Ok(Answer::None)
    }
}

impl Token for Comment<'_> {
    const KIND: TokenKind = TokenKind::Comment;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        match question {
            Question::Value => return Ok(Answer::Text(self.text())),
            Question::Removed => return Ok(Answer::Flag(self.removed())),
            Question::SetValue(text) => self.set_text(&text).map_err(|error| error.to_string())?,
            Question::Remove => self.remove(),
            other => insert!(self, other, Before => before, After => after, Instead => replace),
        }
        Ok(Answer::None)
    }
}

impl Token for TextChunk<'_> {
    const KIND: TokenKind = TokenKind::Text;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        match question {
            Question::Value => return Ok(Answer::Text(self.as_str().into())),
            Question::Removed => return Ok(Answer::Flag(self.removed())),
            Question::LastInTextNode => return Ok(Answer::Flag(self.last_in_text_node())),
            Question::Remove => self.remove(),
            other => insert!(self, other,
                Before => before | streaming_before,
                After => after | streaming_after,
                Instead => replace | streaming_replace
            ),
        }
        Ok(Answer::None)
    }
}

impl Token for Doctype<'_> {
    const KIND: TokenKind = TokenKind::Doctype;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        match question {
            Question::Value => Ok(self.name().into()),
            Question::PublicId => Ok(self.public_id().into()),
            Question::SystemId => Ok(self.system_id().into()),
            other => Err(refusal(Self::KIND, &other)),
        }
    }
}

impl Token for DocumentEnd<'_> {
    const KIND: TokenKind = TokenKind::DocumentEnd;

    fn answer(&mut self, question: Question) -> Result<Answer, Error> {
        insert!(self, question, Append => append);
        Ok(Answer::None)
    }
}
