//! The coroutine's side of the conversation with its caller.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use corosensei::Yielder;
use lol_html::HandlerResult;

use crate::Error;
use crate::token::{Answer, Question, Token};

/// How much output gathers before the caller is asked to take it.
const OUTPUT_STEP_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Element,
    Comment,
    Text,
    Doctype,
    DocumentEnd,
    EndTag,
}

/// Why the rewriter has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// For more of the document (0), or of the stream that was inserted under this number.
    Input(u32),
    /// For its output to be taken.
    Output,
    /// At a token. The number is that of the rule, or the one given with [`Question::OnEndTag`].
    Token(TokenKind, u32),
    Done,
}

pub(crate) enum Order {
    Write(Vec<u8>),
    /// Leaves the token, or ends the input that was asked for.
    Proceed,
    Ask(Question),
    Stop,
}

pub(crate) enum Report {
    Paused(Pause),
    Answered(Result<Answer, Error>),
}

type Caller = Yielder<Order, Report>;

thread_local! {
    /// lol_html wants some handlers to be `Send` and `'static`, so they find their link here and do not hold it.
    static RUNNING: RefCell<Option<Rc<Link>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(crate) struct Link {
    /// Present while the coroutine's body runs or is suspended.
    caller: Cell<Option<NonNull<Caller>>>,
    pub output: RefCell<Vec<u8>>,
}

impl Link {
    /// Runs the coroutine's `body`.
    pub fn serve<Outcome>(&self, caller: &Caller, body: impl FnOnce() -> Outcome) -> Outcome {
        self.caller.set(Some(caller.into()));
        let outcome = body();
        self.caller.set(None);
        outcome
    }

    /// Makes this the link that handlers use while `resume` runs its coroutine.
    pub fn running<Outcome>(self: &Rc<Self>, resume: impl FnOnce() -> Outcome) -> Outcome {
        RUNNING.set(Some(self.clone()));
        let outcome = resume();
        RUNNING.set(None);
        outcome
    }
}

fn with_link<Outcome>(read: impl FnOnce(&Link) -> Outcome) -> Outcome {
    RUNNING.with_borrow(|link| read(link.as_ref().expect("handlers run only inside the coroutine")))
}

fn suspend(report: Report) -> Result<Order, &'static str> {
    let caller = with_link(|link| link.caller.get()).expect("the coroutine's body is running");
    // SAFETY: the yielder lives on the coroutine's stack for as long as `Link::serve` runs, and the link is `RUNNING`
    // only while that coroutine is the code that is executing.
    match unsafe { caller.as_ref() }.suspend(report) {
        Order::Stop => Err("The rewriter has been stopped."),
        order => Ok(order),
    }
}

fn pause(pause: Pause) -> Result<Order, &'static str> {
    if with_link(|link| link.output.borrow().len()) >= OUTPUT_STEP_BYTES {
        suspend(Report::Paused(Pause::Output))?;
    }
    suspend(Report::Paused(pause))
}

/// Gives `write` each piece of an input, to its end.
pub(crate) fn read_input(input: u32, mut write: impl FnMut(&[u8]) -> HandlerResult) -> HandlerResult {
    while let Order::Write(bytes) = pause(Pause::Input(input))? {
        write(&bytes)?;
    }
    Ok(())
}

/// Lends `token` to the caller.
pub(crate) fn visit<Visited: Token>(token: &mut Visited, handler: u32) -> HandlerResult {
    let mut order = pause(Pause::Token(Visited::KIND, handler))?;
    while let Order::Ask(question) = order {
        order = suspend(Report::Answered(token.answer(question)))?;
    }
    Ok(())
}
