//! An isolate's life: restore the snapshot, evaluate a Worker, and be entered for each turn.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use deno_core::{JsRuntime, RuntimeOptions};
use solid_engine::shard::{Excess, Limits, Recipe, Shard};

use crate::calm::Calm;
use crate::code::Code;
use crate::code_cache::CodeCache;
use crate::debugger::Inspector;
use crate::hooks::{Hooks, call};
use crate::limits::{self, Guard};
use crate::modules::Modules;
use crate::payload::string;
use crate::platform::{self, Chores};
use crate::{js_api, ops};

/// Why a Worker cannot run. Its places are those of the bundled modules.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);

pub struct Isolate {
    /// Dropped by hand, since V8 wants the isolate entered for that, and handles released first.
    inner: ManuallyDrop<Inner>,
    pub(crate) chores: Arc<Chores>,
    pub(crate) guard: Rc<Guard>,
    pub(crate) calm: Calm,
    /// Only under `dev --inspect`.
    pub(crate) inspector: Option<Rc<Inspector>>,
    shard: Rc<RefCell<Shard>>,
    /// Absent until it is loaded.
    code: Option<Arc<Code>>,
    pub(crate) cpu_time: Duration,
}

struct Inner {
    context: v8::Global<v8::Context>,
    hooks: Rc<Hooks>,
    runtime: JsRuntime,
}

#[cfg(snapshot)]
fn runtime_options() -> Result<RuntimeOptions, StartError> {
    let snapshot = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot.bin"));
    Ok(RuntimeOptions { startup_snapshot: Some(snapshot), extensions: js_api::extensions(None), ..Default::default() })
}

#[cfg(not(snapshot))]
fn runtime_options() -> Result<RuntimeOptions, StartError> {
    let scripts = crate::bundler::bundle().map_err(StartError)?;
    let mut extensions = js_api::extensions(Some(&scripts["main"]));
    extensions.push(deno_core::Extension {
        name: "lazy_scripts",
        op_state_fn: Some(Box::new(|state| state.put(ops::LazyScripts(scripts)))),
        ..Default::default()
    });
    Ok(RuntimeOptions { extensions, ..Default::default() })
}

impl Isolate {
    /// Needs no Worker yet, so it can be done while that is being bundled.
    pub fn new(shard: Rc<RefCell<Shard>>) -> Result<Self, StartError> {
        let max_heap_bytes = shard.borrow().node().limits.heap_bytes;
        platform::initialize(max_heap_bytes);
        let mut options = runtime_options()?;
        options.extensions.push(ops::extension());
        options.create_params = Some(limits::create_params(max_heap_bytes));
        let mut runtime = JsRuntime::try_new(options).map_err(|error| StartError(error.to_string()))?;
        runtime.op_state().borrow_mut().put(shard.clone());
        let context = runtime.main_context();
        let hooks = {
            deno_core::scope!(scope, runtime);
            Hooks::install(scope)
        };
        let chores = Chores::of(runtime.v8_isolate());
        let guard = Guard::install(runtime.v8_isolate(), shard.borrow().meter().clone(), max_heap_bytes);
        // SAFETY: creating the isolate entered it. Leaving it lets this thread's isolates be dropped in any order.
        unsafe { runtime.v8_isolate().exit() };
        Ok(Self {
            inner: ManuallyDrop::new(Inner { context, hooks, runtime }),
            chores,
            guard,
            calm: Calm::new(),
            inspector: None,
            shard,
            code: None,
            cpu_time: Duration::ZERO,
        })
    }

    /// Evaluates the Worker's modules.
    pub fn load(mut self, code: Arc<Code>) -> Result<Self, StartError> {
        self.try_load(code).map(|()| self)
    }

    /// After a failure, the isolate is only fit to be [examined](Self::examine).
    pub fn try_load(&mut self, code: Arc<Code>) -> Result<(), StartError> {
        self.code = Some(code.clone());
        self.cpu_time = self.shard.borrow().node().limits.cpu_time_for(code.cpu_time);
        let (meter, allowance) = (self.guard.meter.clone(), self.cpu_time.max(Limits::MIN_STARTUP_CPU_TIME));
        match meter.measure(allowance, || self.evaluate(code)) {
            Ok(evaluated) => evaluated,
            Err(Excess::Cpu) => Err(StartError("Error: Script startup exceeded CPU time limit.".into())),
            Err(Excess::Memory) => Err(StartError("Error: Script startup exceeded memory limit.".into())),
        }
    }

    /// Puts a question to js-api/src/check. Both it and the answer are JSON. `source` is the module that it is about.
    pub fn examine(&mut self, question: &str, source: &str) -> Result<String, String> {
        let ask = |scope: &mut v8::PinScope, hooks: &Hooks| {
            v8::tc_scope!(scope, scope);
            let arguments = [string(scope, question).into(), string(scope, source).into()];
            match call(scope, &hooks.examine, &arguments) {
                Some(answer) => Ok(answer.to_rust_string_lossy(scope)),
                None => Err(scope.message().map(|it| it.get(scope).to_rust_string_lossy(scope)).unwrap_or_default()),
            }
        };
        let meter = self.guard.meter.clone();
        let answer = meter.measure(Limits::DEFAULT_CPU_TIME, || self.enter(ask));
        answer.unwrap_or_else(|_| Err("it takes too much time or memory".into()))
    }

    pub(crate) fn own_assets(&self) -> Option<Arc<dyn solid_engine::shard::Assets>> {
        self.code.as_ref()?.assets.clone()
    }

    pub(crate) fn successor(&self) -> Recipe {
        Self::recipe(self.shard.clone(), self.code.clone().expect("only a loaded isolate is installed"))
    }

    pub fn recipe(shard: Rc<RefCell<Shard>>, code: Arc<Code>) -> Recipe {
        Box::new(move || match Self::new(shard.clone()).and_then(|isolate| isolate.load(code.clone())) {
            Ok(isolate) => Ok(Box::new(isolate)),
            Err(StartError(cause)) => Err(cause),
        })
    }

    fn evaluate(&mut self, code: Arc<Code>) -> Result<(), StartError> {
        self.inner.runtime.op_state().borrow_mut().put(ops::IdFactories::new(&code));
        self.inner.runtime.op_state().borrow_mut().put(code.shared.declarations.clone());
        let bucket = code.shared.bucket.get().filter(|_| code.is_builtin).cloned();
        self.inner.runtime.op_state().borrow_mut().put(ops::BucketAccess(bucket));
        let (meter, cpu_time) = (self.guard.meter.clone(), self.cpu_time);
        self.inspector = self.enter(|scope, _| Inspector::install(scope, &code, meter, cpu_time));
        self.enter(|scope, hooks| {
            Modules::install(scope, code.clone());
            v8::tc_scope!(scope, scope);
            if evaluate(scope, hooks, &code).is_some() {
                return Ok(());
            }
            if scope.has_terminated() {
                return Err(StartError("Error: the Worker was stopped".into()));
            }
            let (thrown, message) = (scope.exception(), scope.message());
            scope.reset();
            let trace = thrown.and_then(|thrown| call(scope, &hooks.describe, &[thrown]));
            let mut text =
                trace.map_or("Error: the Worker was stopped".into(), |text| text.to_rust_string_lossy(scope));
            // Syntax and link errors have a place but no stack.
            if let Some(message) = message.filter(|_| !text.contains("\n    at "))
                && let Some(file) = message.get_script_resource_name(scope).map(|name| name.to_rust_string_lossy(scope))
                && code.modules.contains_key(&file)
            {
                let (line, column) = (message.get_line_number(scope).unwrap_or(1), message.get_start_column() + 1);
                text += &format!("\n    at {file}:{line}:{column}");
            }
            Err(StartError(format!("Uncaught {text}")))
        })
    }

    pub(crate) fn enter<R>(&mut self, run: impl FnOnce(&mut v8::PinScope, &Hooks) -> R) -> R {
        let Inner { context, hooks, runtime } = &mut *self.inner;
        let isolate = runtime.v8_isolate();
        // SAFETY: the isolate belongs to this thread, and is left again below, after its scopes are gone.
        unsafe { isolate.enter() };
        let result = {
            v8::scope_with_context!(scope, &mut *isolate, &*context);
            run(scope, hooks)
        };
        // SAFETY: it was the last to be entered.
        unsafe { isolate.exit() };
        result
    }
}

/// `None` leaves an exception pending.
fn evaluate(scope: &mut v8::PinScope, hooks: &Hooks, code: &Code) -> Option<()> {
    let settings = serde_json::to_string(code).expect("the settings are plain JSON");
    let may_eval = call(scope, &hooks.configure, &[string(scope, &settings).into()])?.is_true();
    let context = scope.get_current_context();
    context.set_allow_generation_from_strings(may_eval);
    if let Some(inspector) = Inspector::of(scope) {
        inspector.prepare_for_start();
    }
    let (main, evaluated) = Modules::of(scope).evaluate(scope, &code.main)?;
    evaluated.mark_as_handled();
    hooks.drain_microtasks(scope);
    if scope.is_execution_terminating() {
        return None;
    }
    context.set_allow_generation_from_strings(false);
    let thrown = match evaluated.state() {
        v8::PromiseState::Fulfilled => return call(scope, &hooks.loaded, &[main.get_module_namespace()]).map(drop),
        v8::PromiseState::Rejected => evaluated.result(scope),
        v8::PromiseState::Pending => {
            v8::Exception::error(scope, string(scope, "Top-level await in module is unsettled."))
        }
    };
    scope.throw_exception(thrown);
    None
}

impl Drop for Isolate {
    fn drop(&mut self) {
        if let Some(inspector) = self.inspector.take() {
            self.enter(|scope, _| inspector.remove(scope));
        }
        // SAFETY: `inner` is not used again.
        let Inner { context, hooks, mut runtime } = unsafe { ManuallyDrop::take(&mut self.inner) };
        // SAFETY: the isolate belongs to this thread, and dropping it leaves it.
        unsafe { runtime.v8_isolate().enter() };
        self.chores.discard();
        runtime.v8_isolate().remove_slot::<Rc<Hooks>>();
        runtime.v8_isolate().remove_slot::<Rc<Modules>>();
        runtime.v8_isolate().remove_slot::<Rc<CodeCache>>();
        drop((context, hooks));
        drop(runtime);
        self.chores.forget();
    }
}
