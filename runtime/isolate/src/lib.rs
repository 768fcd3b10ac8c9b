//! Runs Workers code on V8.
//!
//! deno_core supplies the snapshot and the op bindings. Its event loop is never polled, because it settles several
//! ops before it drains microtasks, which would break the input gate. All ops are synchronous, and whatever waits is
//! delivered by the scheduler as a turn of its own.

mod built_files;
#[cfg(not(snapshot))]
mod bundler;
mod calm;
mod code;
mod code_cache;
mod debugger;
mod declarations;
mod hooks;
mod isolate;
mod js_api;
mod limits;
mod modules;
mod ops;
mod payload;
mod platform;
mod testing;
mod turn;

pub use built_files::built_file;
pub use code::{Code, Module, ModuleKind, Namespace, Shared, WorkerClasses, builtin_class_names};
pub use debugger::{Debugger, Script};
pub use declarations::{Declarations, DeclaredWorker};
pub use isolate::{Isolate, StartError};
pub use testing::TestDriver;
