//! For js-api/src/testing. They read files and evaluate strings, so each refuses outside a test run.

use std::sync::Arc;

use deno_core::{OpDecl, op2};

use crate::TestDriver;
use crate::code::{Module, ModuleKind};
use crate::code_cache::CodeCache;
use crate::modules::Modules;
use crate::payload::string;

pub const OPS: &[OpDecl] = &[
    op_test_send(),
    op_test_ask(),
    op_test_read_text(),
    op_test_add_module(),
    op_test_evaluate(),
    op_test_cache_code(),
    op_test_save_code(),
];

/// `None` leaves an exception pending.
fn driver(scope: &mut v8::PinScope) -> Option<Arc<dyn TestDriver>> {
    let driver = Modules::of(scope).code.shared.test_driver.get().cloned();
    if driver.is_none() {
        throw(scope, "This only works under `solid-workerd test`.");
    }
    driver
}

fn throw(scope: &mut v8::PinScope, message: &str) {
    scope.throw_exception(v8::Exception::error(scope, string(scope, message)));
}

#[op2(nofast)]
fn op_test_send(scope: &mut v8::PinScope, #[buffer] message: &[u8]) {
    if let Some(driver) = driver(scope) {
        driver.send(message);
    }
}

#[op2]
#[buffer]
fn op_test_ask(scope: &mut v8::PinScope, #[buffer] question: &[u8]) -> Vec<u8> {
    driver(scope).map(|driver| driver.ask(question)).unwrap_or_default()
}

/// `None` leaves an exception pending.
fn read(scope: &mut v8::PinScope, path: &str) -> Option<Vec<u8>> {
    driver(scope)?;
    std::fs::read(path).map_err(|cause| throw(scope, &format!("Cannot read {path}: {cause}"))).ok()
}

#[op2]
#[string]
fn op_test_read_text(scope: &mut v8::PinScope, #[string] path: &str) -> String {
    String::from_utf8_lossy(&read(scope, path).unwrap_or_default()).into_owned()
}

/// Makes the file at `path` a module of that name.
#[op2]
fn op_test_add_module(scope: &mut v8::PinScope, #[string] path: String, #[serde] kind: ModuleKind) {
    if let Some(contents) = read(scope, &path) {
        Modules::of(scope).add(path, Module { kind, contents });
    }
}

#[op2(nofast)]
fn op_test_cache_code(scope: &mut v8::PinScope, #[string] folder: &str) {
    if driver(scope).is_some() {
        CodeCache::install(scope, folder.into());
    }
}

#[op2(nofast)]
fn op_test_save_code(scope: &mut v8::PinScope) {
    if let Err(cause) = CodeCache::save(scope) {
        tracing::debug!("The bytecode was not saved: {cause}");
    }
}

/// Runs a classic script, as `vm.runInThisContext` does.
#[op2(reentrant)]
fn op_test_evaluate<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    source: v8::Local<'s, v8::String>,
    name: v8::Local<'s, v8::String>,
    line_offset: i32,
    column_offset: i32,
) -> v8::Local<'s, v8::Value> {
    let origin = v8::ScriptOrigin::new(
        scope,
        name.into(),
        line_offset,
        column_offset,
        false,
        -1,
        None,
        false,
        false,
        false,
        None,
    );
    let result = driver(scope).and_then(|_| v8::Script::compile(scope, source, Some(&origin))?.run(scope));
    result.unwrap_or_else(|| v8::undefined(scope).into())
}
