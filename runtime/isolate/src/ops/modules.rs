//! The Worker's modules, for js-api/src/worker/modules.ts.

use deno_core::{OpDecl, op2};
use solid_protocol::Payload;

use crate::code::ModuleKind;
use crate::modules::{Modules, script_origin};
use crate::payload::{self, string};

pub const OPS: &[OpDecl] = &[op_module_kind(), op_module_value(), op_module_names(), op_module_bytes()];

#[op2]
#[serde]
fn op_module_kind(scope: &mut v8::PinScope, #[string] name: &str) -> Option<ModuleKind> {
    Modules::of(scope).source(name).map(|module| module.kind)
}

#[op2]
#[serde]
fn op_module_names(scope: &mut v8::PinScope) -> Vec<String> {
    Modules::of(scope).code.modules.keys().cloned().collect()
}

/// The module as a file of `node:fs`.
#[op2]
#[buffer]
fn op_module_bytes(scope: &mut v8::PinScope, #[string] name: &str) -> Vec<u8> {
    Modules::of(scope).code.modules.get(name).map(|module| module.contents.to_vec()).unwrap_or_default()
}

/// An ES module's namespace, a CommonJS module's function, text, bytes, parsed JSON or a `WebAssembly.Module`.
#[op2(reentrant)]
fn op_module_value<'s>(scope: &mut v8::PinScope<'s, '_>, #[string] name: String) -> v8::Local<'s, v8::Value> {
    value_of(scope, &name).unwrap_or_else(|| v8::undefined(scope).into())
}

fn value_of<'s>(scope: &mut v8::PinScope<'s, '_>, name: &str) -> Option<v8::Local<'s, v8::Value>> {
    let modules = Modules::of(scope);
    let module = modules.source(name)?;
    let text = || v8::String::new_from_utf8(scope, &module.contents, v8::NewStringType::Normal);
    match module.kind {
        ModuleKind::Text => Some(text()?.into()),
        ModuleKind::Json => v8::json::parse(scope, text()?),
        ModuleKind::Data => Some(payload::to_js(scope, Payload::Bytes(module.contents.clone().into()))),
        ModuleKind::Wasm => Some(v8::WasmModuleObject::compile(scope, &module.contents)?.into()),
        ModuleKind::CommonJs => compile_common_js(scope, name, text()?),
        ModuleKind::Esm => {
            let (module, evaluated) = modules.evaluate(scope, name)?;
            evaluated.mark_as_handled();
            let thrown = match evaluated.state() {
                v8::PromiseState::Fulfilled => return Some(v8::Local::new(scope, module.get_module_namespace())),
                v8::PromiseState::Rejected => evaluated.result(scope),
                v8::PromiseState::Pending => v8::Exception::error(
                    scope,
                    string(scope, "Top-level await in module is not permitted at this time."),
                ),
            };
            scope.throw_exception(thrown);
            None
        }
    }
}

pub fn compile_common_js<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    name: &str,
    text: v8::Local<'s, v8::String>,
) -> Option<v8::Local<'s, v8::Value>> {
    let origin = script_origin(scope, string(scope, name), false);
    Some(crate::code_cache::compile_common_js(scope, text, &origin)?.into())
}
