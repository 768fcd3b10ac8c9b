//! One document on its way through lol_html. It may be dropped at any pause.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use encoding_rs::Encoding;
use lol_html::{AsciiCompatibleEncoding, HandlerResult, HtmlRewriter, MemorySettings, OutputSink};

use crate::link::{Link, Order, Report, read_input};
use crate::{Answer, Error, Pause, Question, Rules};

/// workerd's limit on an unfinished tag and the list of open elements.
const MAX_PARSER_BYTES: usize = 3 * 1024 * 1024;
/// Only the pages that are touched take memory. The parser does not recurse.
const STACK_BYTES: usize = 512 * 1024;
const MAX_SPARE_STACKS: usize = 16;

thread_local! {
    /// Mapping a stack costs more than rewriting a small page.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub struct Rewriter {
    link: Rc<Link>,
    /// Absent once the document has ended or failed.
    coroutine: Option<Coroutine<Order, Report, Result<(), Error>>>,
}

impl Rewriter {
    /// The first step is [`Self::proceed`]. With `esi`, `<esi:include>` is a void tag.
    pub fn new(rules: &Rules, charset: &str, esi: bool) -> Result<Self, Error> {
        let encoding = Encoding::for_label_no_replacement(charset.as_bytes())
            .ok_or("Unknown character encoding has been provided.")?;
        let settings = rules
            .settings()
            .with_encoding(AsciiCompatibleEncoding::new(encoding).ok_or("Expected ASCII-compatible encoding.")?)
            .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(MAX_PARSER_BYTES))
            .with_enable_esi_tags(esi);
        let link = Rc::<Link>::default();
        let (sink, inner) = (link.clone(), link.clone());
        let parser = HtmlRewriter::new(settings, move |bytes: &[u8]| sink.output.borrow_mut().extend_from_slice(bytes));
        // A coroutine's closure has to be small.
        let parser = Box::new(parser);
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|error| format!("Too many documents are being rewritten at once: {error}"))?;
        let coroutine = Coroutine::with_stack(stack, move |caller, first| {
            if matches!(first, Order::Stop) {
                return Ok(());
            }
            // No document may take the process down, whatever it does to the parser.
            match inner.serve(caller, || catch_unwind(AssertUnwindSafe(|| parse(*parser)))) {
                Ok(outcome) => outcome.map_err(|error| error.to_string()),
                Err(_) => Err("The parser failed on this document.".into()),
            }
        });
        Ok(Self { link, coroutine: Some(coroutine) })
    }

    /// Answers a [`Pause::Input`] with a piece of that input.
    pub fn write(&mut self, bytes: Vec<u8>) -> Result<Pause, Error> {
        self.run(Order::Write(bytes))
    }

    /// Goes on to the next pause. At a [`Pause::Input`], this ends that input.
    pub fn proceed(&mut self) -> Result<Pause, Error> {
        self.run(Order::Proceed)
    }

    /// Only at a [`Pause::Token`].
    pub fn ask(&mut self, question: Question) -> Result<Answer, Error> {
        match self.resume(Order::Ask(question))? {
            Report::Answered(answer) => answer,
            Report::Paused(_) => Err("There is no current token.".into()),
        }
    }

    pub fn take_output(&mut self) -> Vec<u8> {
        self.link.output.take()
    }

    /// Frees the parser and its stack.
    pub fn stop(&mut self) {
        // The error is the stop itself, on its way out of the handlers.
        while self.coroutine.is_some() {
            let _ = self.resume(Order::Stop);
        }
    }

    fn run(&mut self, order: Order) -> Result<Pause, Error> {
        match self.resume(order)? {
            Report::Paused(pause) => Ok(pause),
            Report::Answered(_) => unreachable!("only a question is answered"),
        }
    }

    fn resume(&mut self, order: Order) -> Result<Report, Error> {
        let Some(coroutine) = &mut self.coroutine else { return Ok(Report::Paused(Pause::Done)) };
        let outcome = match self.link.running(|| coroutine.resume(order)) {
            CoroutineResult::Yield(report) => return Ok(report),
            CoroutineResult::Return(outcome) => outcome,
        };
        let stack = self.coroutine.take().map(Coroutine::into_stack);
        SPARE_STACKS.with_borrow_mut(|spare| spare.extend(stack.filter(|_| spare.len() < MAX_SPARE_STACKS)));
        outcome.map(|()| Report::Paused(Pause::Done))
    }
}

impl Drop for Rewriter {
    fn drop(&mut self) {
        self.stop();
    }
}

fn parse(mut parser: HtmlRewriter<'static, impl OutputSink>) -> HandlerResult {
    read_input(0, |bytes| Ok(parser.write(bytes)?))?;
    Ok(parser.end()?)
}
