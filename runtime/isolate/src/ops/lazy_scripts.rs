//! The parts of js-api that stay out of the snapshot, for js-api/src/node/loader.ts.

use deno_core::{OpDecl, OpState, op2};

use super::modules::compile_common_js;
use crate::payload::string;

pub const OPS: &[OpDecl] = &[op_lazy_script()];

/// What a debug build bundled when it started, by name.
#[cfg(not(snapshot))]
pub struct LazyScripts(pub std::collections::BTreeMap<String, String>);

#[cfg(not(snapshot))]
fn source_of<'a>(state: &'a OpState, name: &str) -> Option<&'a str> {
    state.borrow::<LazyScripts>().0.get(name).map(String::as_str)
}

#[cfg(snapshot)]
fn source_of(_: &OpState, name: &str) -> Option<&'static str> {
    built_script(name)
}

#[cfg(snapshot)]
pub fn built_script(name: &str) -> Option<&'static str> {
    static SCRIPTS: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/lazy_scripts.rs"));
    SCRIPTS.iter().find(|script| script.0 == name).map(|script| script.1)
}

/// The script as a CommonJS function, or undefined if there is none of that name.
#[op2(reentrant)]
fn op_lazy_script<'s>(scope: &mut v8::PinScope<'s, '_>, #[string] name: String) -> v8::Local<'s, v8::Value> {
    let state = deno_core::JsRuntime::op_state_from(scope);
    let text = source_of(&state.borrow(), &name).map(|source| string(scope, source));
    text.and_then(|text| compile_common_js(scope, &format!("ext:solid/{name}"), text))
        .unwrap_or_else(|| v8::undefined(scope).into())
}
