//! An HTML rewriter that pauses at each token, so that its caller can take as long as it likes over one.
//!
//! lol_html calls its handlers synchronously, so it runs in a coroutine. Only Rust runs on that stack: a handler
//! suspends, and then answers questions about its token until it is told to proceed.

mod link;
mod rewriter;
mod rules;
mod token;

pub use link::{Pause, TokenKind};
pub use rewriter::Rewriter;
pub use rules::Rules;
pub use token::{Answer, Content, Place, Question};

/// In lol_html's own words, or those of its C API, which are the ones that Workers code knows.
pub type Error = String;
