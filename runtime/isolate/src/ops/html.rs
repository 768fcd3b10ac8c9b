//! `HTMLRewriter`. js-api/src/html-rewriter/ops.ts mirrors the numbers here.

use std::cell::RefCell;
use std::ffi::CStr;

use deno_core::{GarbageCollected, OpDecl, op2};
use deno_error::JsErrorBox;
use solid_html::{Answer, Content, Pause, Place, Question, Rewriter, Rules};

pub const OPS: &[OpDecl] = &[
    op_html_rules(),
    op_html_add_rule(),
    op_html_start(),
    op_html_write(),
    op_html_proceed(),
    op_html_ask(),
    op_html_insert(),
    op_html_output(),
    op_html_stop(),
];

struct HtmlRules(RefCell<Rules>);
struct HtmlDocument(RefCell<Rewriter>);

// SAFETY: it holds no V8 handles, so there is nothing to trace.
unsafe impl GarbageCollected for HtmlRules {
    fn trace(&self, _visitor: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"HtmlRules"
    }
}

// SAFETY: it holds no V8 handles, so there is nothing to trace.
unsafe impl GarbageCollected for HtmlDocument {
    fn trace(&self, _visitor: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"HtmlDocument"
    }
}

fn parser_error(error: solid_html::Error) -> JsErrorBox {
    JsErrorBox::type_error(format!("Parser error: {error}"))
}

/// The pause's number times 16, plus its kind.
fn pack(pause: Result<Pause, solid_html::Error>) -> Result<f64, JsErrorBox> {
    let (kind, number) = match pause.map_err(parser_error)? {
        Pause::Token(kind, handler) => (kind as u32, handler),
        Pause::Input(input) => (6, input),
        Pause::Output => (7, 0),
        Pause::Done => (8, 0),
    };
    Ok(f64::from(number) * 16.0 + f64::from(kind))
}

#[op2]
#[cppgc]
fn op_html_rules() -> HtmlRules {
    HtmlRules(RefCell::default())
}

#[op2]
fn op_html_add_rule(
    #[cppgc] rules: &HtmlRules,
    #[string] selector: Option<String>,
    kinds: u32,
) -> Result<(), JsErrorBox> {
    rules.0.borrow_mut().add(selector.as_deref(), kinds).map_err(parser_error)
}

#[op2]
#[cppgc]
fn op_html_start(#[cppgc] rules: &HtmlRules, #[string] charset: &str, esi: bool) -> Result<HtmlDocument, JsErrorBox> {
    Ok(HtmlDocument(Rewriter::new(&rules.0.borrow(), charset, esi).map_err(parser_error)?.into()))
}

#[op2(fast)]
fn op_html_write(#[cppgc] document: &HtmlDocument, #[buffer] bytes: &[u8]) -> Result<f64, JsErrorBox> {
    pack(document.0.borrow_mut().write(bytes.to_vec()))
}

#[op2(fast)]
fn op_html_proceed(#[cppgc] document: &HtmlDocument) -> Result<f64, JsErrorBox> {
    pack(document.0.borrow_mut().proceed())
}

#[op2]
fn op_html_ask<'scope>(
    scope: &mut v8::PinScope<'scope, '_>,
    #[cppgc] document: &HtmlDocument,
    question: u32,
    #[string] first: String,
    #[string] second: String,
    number: u32,
) -> Result<v8::Local<'scope, v8::Value>, JsErrorBox> {
    let question = match question {
        0 => Question::Value,
        1 => Question::SetValue(first),
        2 => Question::Removed,
        3 => Question::Remove,
        4 => Question::RemoveAndKeepContent,
        5 => Question::Namespace,
        6 => Question::LastInTextNode,
        7 => Question::PublicId,
        8 => Question::SystemId,
        9 => Question::Attributes,
        10 => Question::Attribute(first),
        11 => Question::SetAttribute(first, second),
        12 => Question::RemoveAttribute(first),
        _ => Question::OnEndTag(number),
    };
    let answer = document.0.borrow_mut().ask(question).map_err(parser_error)?;
    let string = |text: &String| -> Result<v8::Local<'scope, v8::Value>, JsErrorBox> {
        v8::String::new(scope, text).map(Into::into).ok_or_else(|| JsErrorBox::range_error("Invalid string length"))
    };
    Ok(match answer {
        Answer::None => v8::null(scope).into(),
        Answer::Flag(flag) => v8::Boolean::new(scope, flag).into(),
        Answer::Text(text) => string(&text)?,
        Answer::Attributes(texts) => {
            v8::Array::new_with_elements(scope, &texts.iter().map(string).collect::<Result<Vec<_>, _>>()?).into()
        }
    })
}

/// Inserts the stream numbered `input`, or `text` if that is 0.
#[op2(fast)]
fn op_html_insert(
    #[cppgc] document: &HtmlDocument,
    place: u32,
    #[string] text: String,
    input: u32,
    is_html: bool,
) -> Result<(), JsErrorBox> {
    let place = match place {
        0 => Place::Before,
        1 => Place::After,
        2 => Place::Instead,
        3 => Place::Prepend,
        4 => Place::Append,
        _ => Place::Inside,
    };
    let content = if input == 0 { Content::Text(text) } else { Content::Stream(input) };
    document.0.borrow_mut().ask(Question::Insert { place, content, is_html }).map(drop).map_err(parser_error)
}

#[op2]
#[buffer]
fn op_html_output(#[cppgc] document: &HtmlDocument) -> Vec<u8> {
    document.0.borrow_mut().take_output()
}

#[op2(fast)]
fn op_html_stop(#[cppgc] document: &HtmlDocument) {
    let mut rewriter = document.0.borrow_mut();
    rewriter.stop();
    rewriter.take_output();
}
