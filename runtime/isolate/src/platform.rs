//! V8's process-wide set-up, and the tasks that it asks to have run on an isolate's own thread.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WASM_PAGE_BYTES: usize = 1 << 16;
const MAX_WASM_PAGES: usize = 1 << 16;

/// By the isolate's address. V8 posts tasks while it is still creating an isolate, so entries are made on demand.
static CHORES: Mutex<BTreeMap<usize, Arc<Chores>>> = Mutex::new(BTreeMap::new());

/// Garbage collection steps and finalizers, mostly.
#[derive(Default)]
pub struct Chores {
    any: AtomicBool,
    tasks: Mutex<Vec<(Instant, v8::Task)>>,
}

impl Chores {
    pub fn of(isolate: &v8::Isolate) -> Arc<Self> {
        CHORES.lock().entry(address(isolate)).or_default().clone()
    }

    /// Tasks refer to their isolate, so they have to go before it does.
    pub fn discard(&self) {
        drop(std::mem::take(&mut *self.tasks.lock()));
    }

    /// For after the isolate is gone: whatever was posted during its last moments can only be leaked.
    pub fn forget(self: &Arc<Self>) {
        CHORES.lock().retain(|_, chores| !Arc::ptr_eq(chores, self));
        std::mem::forget(std::mem::take(&mut *self.tasks.lock()));
    }

    pub fn take_due(&self) -> Vec<v8::Task> {
        if !self.any.load(Ordering::Acquire) {
            return Vec::new();
        }
        let (mut tasks, now) = (self.tasks.lock(), Instant::now());
        let due = tasks.extract_if(.., |(due, _)| *due <= now).map(|(_, task)| task).collect();
        self.any.store(!tasks.is_empty(), Ordering::Release);
        due
    }
}

fn address(isolate: &v8::Isolate) -> usize {
    // SAFETY: the pointer is only used as a number, and `UnsafeRawIsolatePtr` is a transparent wrapper of it.
    unsafe { std::mem::transmute::<v8::UnsafeRawIsolatePtr, usize>(isolate.as_raw_isolate_ptr()) }
}

struct Platform;

impl v8::PlatformImpl for Platform {
    fn post_task(&self, isolate: *mut c_void, task: v8::Task) {
        self.post_delayed_task(isolate, task, 0.0);
    }

    fn post_non_nestable_task(&self, isolate: *mut c_void, task: v8::Task) {
        self.post_delayed_task(isolate, task, 0.0);
    }

    fn post_delayed_task(&self, isolate: *mut c_void, task: v8::Task, delay_seconds: f64) {
        let chores = CHORES.lock().entry(isolate as usize).or_default().clone();
        let mut tasks = chores.tasks.lock();
        tasks.push((Instant::now() + Duration::from_secs_f64(delay_seconds), task));
        chores.any.store(true, Ordering::Release);
    }

    fn post_non_nestable_delayed_task(&self, isolate: *mut c_void, task: v8::Task, delay_seconds: f64) {
        self.post_delayed_task(isolate, task, delay_seconds);
    }
}

pub fn initialize(max_heap_bytes: usize) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // WebAssembly's memory does not come from an isolate's allocator.
        let wasm_pages = (max_heap_bytes / WASM_PAGE_BYTES).min(MAX_WASM_PAGES);
        v8::V8::set_flags_from_string(&format!("--wasm-max-mem-pages={wasm_pages}"));
        // Unprotected, because the protected platform ties V8's memory keys to the threads started after this one.
        let platform = v8::new_custom_platform(0, false, true, Platform);
        deno_core::JsRuntime::init_platform(Some(platform.make_shared()));
    });
}
