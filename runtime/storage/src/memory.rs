//! Bounds the memory that SQLite holds for one object. Past the bound, the query fails with `SQLITE_NOMEM`.
//!
//! SQLite's own heap limit is for the whole process and takes a lock, so its allocations are counted here instead,
//! against whichever object the thread is working for.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rusqlite::ffi;

const MAX_OBJECT_BYTES: isize = 256_000_000;
/// Holds a block's size, and keeps the alignment that SQLite needs.
const HEADER_BYTES: usize = 8;

thread_local! {
    /// What the current object holds, if there is one.
    static HELD_BYTES: Cell<Option<isize>> = const { Cell::new(None) };
}

/// Makes SQLite allocate through Rust's allocator, with the bound.
///
/// # Safety
/// Nothing in the process may have used SQLite yet, or be using it.
pub unsafe fn bound_sqlite_memory() {
    let methods = ffi::sqlite3_mem_methods {
        xMalloc: Some(allocate),
        xFree: Some(free),
        xRealloc: Some(reallocate),
        xSize: Some(size_of),
        xRoundup: Some(round_up),
        xInit: Some(start),
        xShutdown: None,
        pAppData: null_mut(),
    };
    // SAFETY: the caller vouches for the timing, and SQLite copies the methods.
    let code = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods) };
    assert_eq!(code, ffi::SQLITE_OK, "SQLite was already in use");
}

/// Adds what SQLite allocates and frees during `run` to `held_bytes`.
pub(crate) fn counting<R>(held_bytes: &mut isize, run: impl FnOnce() -> R) -> R {
    let outer = HELD_BYTES.replace(Some(*held_bytes));
    let result = run();
    *held_bytes = HELD_BYTES.replace(outer).unwrap_or_default();
    result
}

/// Says whether the object may hold this many more bytes.
fn charge(bytes: c_int) -> bool {
    let Some(held_bytes) = HELD_BYTES.get().map(|held| held + bytes as isize) else { return true };
    let is_allowed = bytes <= 0 || held_bytes <= MAX_OBJECT_BYTES;
    if is_allowed {
        HELD_BYTES.set(Some(held_bytes));
    }
    is_allowed
}

fn layout(size: c_int) -> Layout {
    Layout::from_size_align(size as usize + HEADER_BYTES, HEADER_BYTES).expect("SQLite asks for less than 2 GB")
}

/// # Safety
/// `block` is null, or has the layout of `size`.
unsafe fn label(block: *mut u8, size: c_int) -> *mut c_void {
    if block.is_null() {
        return null_mut();
    }
    // SAFETY: the block is aligned and longer than its header.
    unsafe {
        block.cast::<c_int>().write(size);
        block.add(HEADER_BYTES).cast()
    }
}

unsafe extern "C" fn allocate(size: c_int) -> *mut c_void {
    // SAFETY: the layout is not empty, and is that of `size`.
    if charge(size) { unsafe { label(alloc::alloc(layout(size)), size) } } else { null_mut() }
}

unsafe extern "C" fn reallocate(data: *mut c_void, size: c_int) -> *mut c_void {
    // SAFETY: SQLite passes only what `label` returned, so the block has the layout of the size in its header.
    unsafe {
        let old_size = size_of(data);
        if !charge(size - old_size) {
            return null_mut();
        }
        label(alloc::realloc(data.byte_sub(HEADER_BYTES).cast(), layout(old_size), layout(size).size()), size)
    }
}

unsafe extern "C" fn free(data: *mut c_void) {
    // SAFETY: as in `reallocate`.
    unsafe {
        let size = size_of(data);
        charge(-size);
        alloc::dealloc(data.byte_sub(HEADER_BYTES).cast(), layout(size));
    }
}

unsafe extern "C" fn size_of(data: *mut c_void) -> c_int {
    // SAFETY: SQLite passes only what `label` returned.
    unsafe { data.byte_sub(HEADER_BYTES).cast::<c_int>().read() }
}

unsafe extern "C" fn round_up(size: c_int) -> c_int {
    (size as usize).next_multiple_of(HEADER_BYTES) as c_int
}

unsafe extern "C" fn start(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}
