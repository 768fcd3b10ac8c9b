//! Connects an isolate to its thread's [`Meter`]: ends JavaScript when that says stop, and tells it about the heap.
//!
//! V8 ends the process when its heap is full, so its own limit is only a tripwire here: it is raised when reached, and
//! the turn is stopped. Buffers lie outside that limit, and are added up after each collection and between turns.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use solid_engine::shard::{Excess, Meter};

/// More than the largest single object, so that the allocation under way succeeds.
const HEADROOM_BYTES: usize = 2 << 30;
/// A large young generation can fill much of the heap between two collections.
const LOOK_INTERVAL: Duration = Duration::from_millis(5);
const BUFFER_ALIGNMENT: usize = 16;

pub struct Guard {
    pub meter: Arc<Meter>,
    max_bytes: usize,
    /// With this much in use, garbage included, it is time to find out how much is alive.
    next_census_bytes: Cell<usize>,
    wants_census: Cell<bool>,
    next_look: Cell<Instant>,
    gauge: solid_telemetry::HeapShare,
}

pub fn create_params(max_bytes: usize) -> v8::CreateParams {
    static BUFFERS: v8::RustAllocatorVtable<usize> = v8::RustAllocatorVtable {
        allocate: allocate_buffer::<true>,
        allocate_uninitialized: allocate_buffer::<false>,
        free: free_buffer,
        drop: drop_allocator,
    };
    // SAFETY: the handle is a leaked box, which is what `drop_allocator` takes.
    let allocator = unsafe { v8::new_rust_allocator(Box::into_raw(Box::new(max_bytes)), &BUFFERS) };
    v8::CreateParams::default()
        .set_max_old_generation_size_in_bytes(max_bytes)
        .array_buffer_allocator(allocator.make_shared())
        // It would block the thread without using its CPU time.
        .allow_atomics_wait(false)
}

impl Guard {
    /// The result must outlive the isolate.
    pub fn install(isolate: &mut v8::Isolate, meter: Arc<Meter>, max_bytes: usize) -> Rc<Self> {
        let handle = isolate.thread_safe_handle();
        // Only the isolate that is running acts on this. An idle one gets it later, when the stop is over.
        meter.add_alert(move || handle.request_interrupt(on_interrupt, std::ptr::null_mut()));
        let guard = Rc::new(Self {
            meter,
            max_bytes,
            next_census_bytes: 0.into(),
            wants_census: false.into(),
            next_look: Instant::now().into(),
            gauge: Default::default(),
        });
        guard.plan_census(0);
        isolate.set_slot(guard.clone());
        let data = Rc::as_ptr(&guard).cast_mut().cast();
        isolate.add_near_heap_limit_callback(on_heap_full, data);
        let collections = v8::GCType::kGCTypeScavenge | v8::GCType::kGCTypeMarkSweepCompact;
        isolate.add_gc_epilogue_callback(on_collected, data, collections);
        guard
    }

    /// Says, now and then, that it is time to call [`Self::look`].
    pub fn is_look_due(&self) -> bool {
        let now = Instant::now();
        let is_due = now >= self.next_look.get();
        if is_due {
            self.next_look.set(now + LOOK_INTERVAL);
        }
        is_due
    }

    /// For between turns.
    pub fn look(&self, isolate: &mut v8::Isolate) {
        if self.is_census_due(isolate) {
            self.take_census(isolate);
        }
    }

    fn is_census_due(&self, isolate: &mut v8::Isolate) -> bool {
        let bytes = used_bytes(isolate);
        self.gauge.set(bytes);
        if bytes < self.max_bytes / 2 {
            self.plan_census(bytes);
        }
        bytes > self.next_census_bytes.get()
    }

    /// Halfway to the limit, but not so soon that a nearly full heap is collected without end.
    fn plan_census(&self, live_bytes: usize) {
        let step_bytes = (self.max_bytes.saturating_sub(live_bytes) / 2).max(self.max_bytes / 16);
        self.next_census_bytes.set((live_bytes + step_bytes).max(self.max_bytes / 8 * 5));
    }

    fn take_census(&self, isolate: &mut v8::Isolate) {
        isolate.low_memory_notification();
        self.wants_census.set(false);
        let live_bytes = used_bytes(isolate);
        self.plan_census(live_bytes);
        if live_bytes > self.max_bytes {
            self.meter.stop(Excess::Memory);
        } else if live_bytes > self.max_bytes / 2 {
            self.meter.report_memory_pressure();
        }
    }
}

fn used_bytes(isolate: &mut v8::Isolate) -> usize {
    let statistics = isolate.get_heap_statistics();
    statistics.used_heap_size() + statistics.external_memory()
}

unsafe extern "C" fn on_interrupt(mut isolate: v8::UnsafeRawIsolatePtr, _: *mut c_void) {
    // SAFETY: V8 calls this on the isolate's thread, while it is entered.
    let isolate = unsafe { v8::Isolate::ref_from_raw_isolate_ptr_mut(&mut isolate) };
    let Some(guard) = isolate.get_slot::<Rc<Guard>>().cloned() else { return };
    if guard.wants_census.get() && !guard.meter.is_stopped() {
        guard.take_census(isolate);
    }
    if guard.meter.is_stopped() {
        isolate.terminate_execution();
    }
}

unsafe extern "C" fn on_collected(
    mut isolate: v8::UnsafeRawIsolatePtr,
    _: v8::GCType,
    _: v8::GCCallbackFlags,
    guard: *mut c_void,
) {
    // SAFETY: V8 calls this on the isolate's thread, with the guard that outlives the isolate.
    let (isolate, guard) =
        unsafe { (v8::Isolate::ref_from_raw_isolate_ptr_mut(&mut isolate), &*guard.cast::<Guard>()) };
    if guard.is_census_due(isolate) && !guard.wants_census.replace(true) {
        isolate.thread_safe_handle().request_interrupt(on_interrupt, std::ptr::null_mut());
    }
}

unsafe extern "C" fn on_heap_full(guard: *mut c_void, limit_bytes: usize, _: usize) -> usize {
    // SAFETY: V8 calls this on the isolate's thread, with the guard that outlives the isolate.
    unsafe { &*guard.cast::<Guard>() }.meter.stop(Excess::Memory);
    limit_bytes + HEADROOM_BYTES
}

fn buffer_layout(length: usize) -> Layout {
    Layout::from_size_align(length.max(1), BUFFER_ALIGNMENT)
        .expect("V8's longest buffer is far shorter than this needs")
}

/// V8 takes a refusal for a full heap.
unsafe extern "C" fn allocate_buffer<const ZEROED: bool>(max_bytes: &usize, length: usize) -> *mut c_void {
    if length > *max_bytes {
        return std::ptr::null_mut();
    }
    let layout = buffer_layout(length);
    // SAFETY: the layout is not empty.
    unsafe { if ZEROED { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } }.cast()
}

unsafe extern "C" fn free_buffer(_: &usize, data: *mut c_void, length: usize) {
    if !data.is_null() {
        // SAFETY: V8 gives back what `allocate_buffer` returned, with the length that it asked for.
        unsafe { alloc::dealloc(data.cast(), buffer_layout(length)) };
    }
}

unsafe extern "C" fn drop_allocator(max_bytes: *const usize) {
    // SAFETY: `create_params` leaked this box, and V8 calls this once, after the last buffer has gone.
    drop(unsafe { Box::from_raw(max_bytes.cast_mut()) });
}
