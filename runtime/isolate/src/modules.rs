//! Links a Worker's modules. They are all in memory, so even `import()` needs no event loop.
//!
//! V8 compiles the ES modules. js-api resolves specifiers and supplies the exports of every other kind, so nothing of
//! deno_core's module map is in reach.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::code::{self, Code, ModuleKind};
use crate::debugger::Inspector;
use crate::hooks::{Hooks, call};
use crate::payload::string;

type Module<'s> = v8::Local<'s, v8::Module>;

pub struct Modules {
    pub code: Arc<Code>,
    /// The files that a test run has loaded, by their absolute paths.
    added: RefCell<HashMap<String, Arc<code::Module>>>,
    by_name: RefCell<HashMap<String, v8::Global<v8::Module>>>,
    names: RefCell<HashMap<v8::Global<v8::Module>, String>>,
    /// The module that each importer's specifier stands for.
    links: RefCell<HashMap<(String, String), v8::Global<v8::Module>>>,
}

impl Modules {
    pub fn install(isolate: &mut v8::Isolate, code: Arc<Code>) {
        let (added, by_name, names, links) = Default::default();
        isolate.set_slot(Rc::new(Self { code, added, by_name, names, links }));
        isolate.set_host_import_module_dynamically_callback(import_dynamically);
        isolate.set_host_import_module_with_phase_dynamically_callback(import_phase_dynamically);
        isolate.set_host_initialize_import_meta_object_callback(fill_import_meta);
    }

    pub fn of(isolate: &v8::Isolate) -> Rc<Self> {
        isolate.get_slot::<Rc<Self>>().expect("modules are installed before any is named").clone()
    }

    pub fn source(&self, name: &str) -> Option<Arc<code::Module>> {
        self.code.modules.get(name).cloned().or_else(|| self.added.borrow().get(name).cloned())
    }

    pub fn add(&self, path: String, module: code::Module) {
        self.added.borrow_mut().insert(path, module.into());
    }

    /// Gives the module and the promise of its evaluation. `None` leaves an exception pending.
    pub fn evaluate<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        name: &str,
    ) -> Option<(Module<'s>, v8::Local<'s, v8::Promise>)> {
        let module = self.load_graph(scope, name)?;
        if module.get_status() == v8::ModuleStatus::Uninstantiated {
            module.instantiate_module(scope, find_link)?;
        }
        if module.get_status() == v8::ModuleStatus::Evaluating {
            let message = string(scope, &format!("Module \"{name}\" cannot be required while it is being evaluated."));
            scope.throw_exception(v8::Exception::error(scope, message));
            return None;
        }
        Some((module, module.evaluate(scope)?.try_cast().ok()?))
    }

    fn load_graph<'s>(&self, scope: &mut v8::PinScope<'s, '_>, root: &str) -> Option<Module<'s>> {
        let mut unlinked = vec![root.to_owned()];
        while let Some(name) = unlinked.pop() {
            let module = self.load(scope, &name)?;
            if !module.is_source_text_module() || module.get_status() != v8::ModuleStatus::Uninstantiated {
                continue;
            }
            let requests = module.get_module_requests();
            for index in 0..requests.length() {
                let specifier = requests.get(scope, index)?.try_cast::<v8::ModuleRequest>().ok()?.get_specifier();
                let link = (name.clone(), specifier.to_rust_string_lossy(scope));
                if !self.links.borrow().contains_key(&link) {
                    let target = resolve(scope, specifier, string(scope, &name).into())?;
                    let imported = self.load(scope, &target)?;
                    self.links.borrow_mut().insert(link, v8::Global::new(scope, imported));
                    unlinked.push(target);
                }
            }
        }
        self.load(scope, root)
    }

    fn load<'s>(&self, scope: &mut v8::PinScope<'s, '_>, name: &str) -> Option<Module<'s>> {
        if let Some(module) = self.by_name.borrow().get(name) {
            return Some(v8::Local::new(scope, module));
        }
        let js_name = string(scope, name);
        let module = match self.source(name) {
            Some(source) if source.kind == ModuleKind::Esm => {
                let text = v8::String::new_from_utf8(scope, &source.contents, v8::NewStringType::Normal)?;
                let origin = script_origin(scope, js_name, true);
                crate::code_cache::compile_module(scope, text, &origin)?
            }
            Some(_) => v8::Module::create_synthetic_module(scope, js_name, &[string(scope, "default")], set_exports),
            None => {
                let names: Vec<_> = exports_of(scope, name)?.into_iter().map(|(name, _)| name).collect();
                v8::Module::create_synthetic_module(scope, js_name, &names, set_exports)
            }
        };
        self.by_name.borrow_mut().insert(name.to_owned(), v8::Global::new(scope, module));
        self.names.borrow_mut().insert(v8::Global::new(scope, module), name.to_owned());
        Some(module)
    }

    fn name_of(&self, scope: &v8::PinScope, module: Module) -> Option<String> {
        self.names.borrow().get(&v8::Global::new(scope, module)).cloned()
    }
}

pub fn script_origin<'s>(
    scope: &v8::PinScope<'s, '_>,
    name: v8::Local<'s, v8::String>,
    is_module: bool,
) -> v8::ScriptOrigin<'s> {
    let source_map = Inspector::of(scope)
        .and_then(|inspector| Some(string(scope, inspector.source_map_url(&name.to_rust_string_lossy(scope))?).into()));
    v8::ScriptOrigin::new(scope, name.into(), 0, 0, false, -1, source_map, false, false, is_module, None)
}

fn resolve(scope: &v8::PinScope, specifier: v8::Local<v8::String>, referrer: v8::Local<v8::Value>) -> Option<String> {
    Some(call(scope, &Hooks::of(scope).resolve_module, &[specifier.into(), referrer])?.to_rust_string_lossy(scope))
}

fn exports_of<'s>(
    scope: &v8::PinScope<'s, '_>,
    name: &str,
) -> Option<Vec<(v8::Local<'s, v8::String>, v8::Local<'s, v8::Value>)>> {
    let exports = call(scope, &Hooks::of(scope).module_exports, &[string(scope, name).into()])?.to_object(scope)?;
    let names = exports.get_own_property_names(scope, Default::default())?;
    let export = |name: v8::Local<'s, v8::Value>| Some((name.to_string(scope)?, exports.get(scope, name)?));
    (0..names.length()).map(|index| export(names.get_index(scope, index)?)).collect()
}

fn find_link<'s>(
    context: v8::Local<'s, v8::Context>,
    specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
    referrer: Module<'s>,
) -> Option<Module<'s>> {
    // SAFETY: V8 calls this on the isolate's thread, with the context that is linking.
    v8::callback_scope!(unsafe scope, context);
    let modules = Modules::of(scope);
    let link = (modules.name_of(scope, referrer)?, specifier.to_rust_string_lossy(scope));
    let module = modules.links.borrow().get(&link).map(|module| v8::Local::new(scope, module));
    if module.is_none() {
        let message = string(scope, &format!("No such module \"{}\".", link.1));
        scope.throw_exception(v8::Exception::error(scope, message));
    }
    module
}

fn set_exports<'s>(context: v8::Local<'s, v8::Context>, module: Module<'s>) -> Option<v8::Local<'s, v8::Value>> {
    // SAFETY: V8 calls this on the isolate's thread, with the context that is evaluating.
    v8::callback_scope!(unsafe scope, context);
    for (name, value) in exports_of(scope, &Modules::of(scope).name_of(scope, module)?)? {
        module.set_synthetic_module_export(scope, name, value)?;
    }
    let done = v8::PromiseResolver::new(scope)?;
    done.resolve(scope, v8::undefined(scope).into());
    Some(done.get_promise(scope).into())
}

fn import_dynamically<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _options: v8::Local<'s, v8::Data>,
    referrer: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    let resolver = v8::PromiseResolver::new(scope)?;
    let started = resolver.get_promise(scope);
    resolver.resolve(scope, v8::undefined(scope).into());
    // The importer may itself be in the middle of being evaluated, so the import starts in a microtask.
    let request = v8::Array::new_with_elements(scope, &[specifier.into(), referrer]);
    started.then(scope, v8::Function::builder(finish_import).data(request.into()).build(scope)?)
}

fn finish_import(scope: &mut v8::PinScope, arguments: v8::FunctionCallbackArguments, mut result: v8::ReturnValue) {
    fn give_data(_: &mut v8::PinScope, arguments: v8::FunctionCallbackArguments, mut result: v8::ReturnValue) {
        result.set(arguments.data());
    }
    let request = arguments.data().cast::<v8::Array>();
    let mut import = || {
        let name = resolve(scope, request.get_index(scope, 0)?.cast(), request.get_index(scope, 1)?)?;
        // A module's top level is global scope, whoever imports it. Only Vitest's own modules set timers there.
        let (modules, frame) = (Modules::of(scope), scope.get_continuation_preserved_embedder_data());
        if !modules.added.borrow().contains_key(&name) {
            scope.set_continuation_preserved_embedder_data(v8::undefined(scope).into());
        }
        let evaluation = modules.evaluate(scope, &name);
        scope.set_continuation_preserved_embedder_data(frame);
        let (module, evaluated) = evaluation?;
        evaluated.then(scope, v8::Function::builder(give_data).data(module.get_module_namespace()).build(scope)?)
    };
    if let Some(namespace) = import() {
        result.set(namespace.into());
    }
}

fn import_phase_dynamically<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    options: v8::Local<'s, v8::Data>,
    referrer: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    phase: v8::ModuleImportPhase,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    if phase == v8::ModuleImportPhase::kEvaluation {
        return import_dynamically(scope, options, referrer, specifier, attributes);
    }
    let resolver = v8::PromiseResolver::new(scope)?;
    let message = string(scope, "import.source() and import.defer() are not supported by solid-workerd.");
    resolver.reject(scope, v8::Exception::syntax_error(scope, message));
    Some(resolver.get_promise(scope))
}

/// As in workerd, a Worker's own modules get nothing.
extern "C" fn fill_import_meta(context: v8::Local<v8::Context>, module: Module, meta: v8::Local<v8::Object>) {
    // SAFETY: V8 calls this on the isolate's thread, with the context that is running.
    v8::callback_scope!(unsafe scope, context);
    let modules = Modules::of(scope);
    let path = modules.name_of(scope, module).filter(|name| modules.added.borrow().contains_key(name));
    if let Some(url) = path.and_then(|path| deno_core::url::Url::from_file_path(path).ok()) {
        meta.create_data_property(scope, string(scope, "url").into(), string(scope, url.as_str()).into());
    }
}
