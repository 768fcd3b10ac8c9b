//! Serves every file that SQLite asks for: the database from the overlay, journals and temporary files from scratch.
//!
//! Each connection has a VFS of its own, because SQLite opens temporary files without saying whose they are.

mod file;

use std::cell::RefCell;
use std::ffi::{c_char, c_int};
use std::ops::Deref;
use std::ptr;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, ffi};

use super::overlay::Overlay;
use super::scratch::Scratch;

/// What the files of one connection share.
struct Shared {
    overlay: Arc<Mutex<Overlay>>,
    /// In exclusive mode SQLite neither closes nor truncates these, so they are emptied with the main journal.
    statement_journals: RefCell<Vec<Weak<RefCell<Scratch>>>>,
}

/// SQLite is handed a pointer to `raw`, which is also a pointer to the whole.
#[repr(C)]
struct Vfs {
    raw: ffi::sqlite3_vfs,
    shared: Rc<Shared>,
}

/// A connection, and the VFS that has to outlive it.
pub(super) struct VfsConnection {
    connection: Option<Connection>,
    vfs: *mut Vfs,
}

impl VfsConnection {
    pub fn open(overlay: Arc<Mutex<Overlay>>) -> rusqlite::Result<Self> {
        let shared = Rc::new(Shared { overlay, statement_journals: RefCell::default() });
        let name = format!("solid-{:p}\0", Rc::as_ptr(&shared));
        // SAFETY: the default VFS is static. Its sleep and randomness, which are kept, ignore their receiver.
        let system = unsafe { ffi::sqlite3_vfs_find(ptr::null()).as_ref() }.ok_or(rusqlite::Error::InvalidQuery)?;
        let raw = ffi::sqlite3_vfs {
            iVersion: 2,
            szOsFile: size_of::<file::File>() as c_int,
            mxPathname: 64,
            pNext: ptr::null_mut(),
            zName: name.as_ptr().cast(),
            pAppData: ptr::null_mut(),
            xOpen: Some(open),
            xDelete: Some(delete),
            xAccess: Some(access),
            xFullPathname: Some(full_pathname),
            xDlOpen: None,
            xDlError: None,
            xDlSym: None,
            xDlClose: None,
            xRandomness: system.xRandomness,
            xSleep: system.xSleep,
            xCurrentTime: None,
            xGetLastError: None,
            xCurrentTimeInt64: Some(current_time),
            xSetSystemCall: None,
            xGetSystemCall: None,
            xNextSystemCall: None,
        };
        let mut this = Self { connection: None, vfs: Box::into_raw(Box::new(Vfs { raw, shared })) };
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;

        // SQLite searches its list of VFSs one by one, so ours is listed only until the connection has its pointer.
        // SAFETY: the VFS lives until `this` drops, and `name` until the VFS is off the list and no longer points to it.
        let opened = unsafe {
            ffi::sqlite3_vfs_register(this.vfs.cast(), 0);
            let opened = Connection::open_with_flags_and_vfs("object", flags, name.trim_end_matches('\0'));
            ffi::sqlite3_vfs_unregister(this.vfs.cast());
            (*this.vfs).raw.zName = c"solid".as_ptr();
            opened
        };
        this.connection = Some(opened?);
        Ok(this)
    }

    /// Ends any open transaction, whatever the connection's authorizer thinks of that.
    pub fn roll_back(&self) -> rusqlite::Result<()> {
        if self.is_autocommit() {
            return Ok(());
        }
        // SAFETY: the handle is open, and is only used on this thread. A null callback removes the authorizer.
        unsafe { ffi::sqlite3_set_authorizer(self.handle(), None, ptr::null_mut()) };
        self.execute_batch("ROLLBACK")
    }
}

impl Deref for VfsConnection {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("it is only taken on drop")
    }
}

impl Drop for VfsConnection {
    fn drop(&mut self) {
        // A statement that was never finalized keeps the connection open, and then the VFS must stay too.
        if let Some(Err((_, error))) = self.connection.take().map(Connection::close) {
            return tracing::error!("cannot close an object's database: {error}");
        }
        // SAFETY: it came from `Box::into_raw`, and the one connection that used it is closed.
        drop(unsafe { Box::from_raw(self.vfs) });
    }
}

unsafe extern "C" fn open(
    vfs: *mut ffi::sqlite3_vfs,
    _name: ffi::sqlite3_filename,
    file: *mut ffi::sqlite3_file,
    flags: c_int,
    granted_flags: *mut c_int,
) -> c_int {
    // SAFETY: SQLite passes the `Vfs` that was registered, `szOsFile` bytes to fill, and null or a place for flags.
    unsafe {
        if flags & ffi::SQLITE_OPEN_WAL != 0 {
            (*file).pMethods = ptr::null();
            return ffi::SQLITE_CANTOPEN;
        }
        file.cast::<file::File>().write(file::File::new((*vfs.cast::<Vfs>()).shared.clone(), flags));
        if let Some(granted) = granted_flags.as_mut() {
            *granted = flags;
        }
    }
    ffi::SQLITE_OK
}

/// Scratch has no name, and goes when it is closed.
unsafe extern "C" fn delete(_: *mut ffi::sqlite3_vfs, _name: *const c_char, _sync: c_int) -> c_int {
    ffi::SQLITE_OK
}

/// No journal outlives its connection, so there is never one to find.
unsafe extern "C" fn access(_: *mut ffi::sqlite3_vfs, _name: *const c_char, _flags: c_int, found: *mut c_int) -> c_int {
    // SAFETY: SQLite passes a place for the answer.
    unsafe { *found = 0 };
    ffi::SQLITE_OK
}

unsafe extern "C" fn full_pathname(
    _: *mut ffi::sqlite3_vfs,
    name: *const c_char,
    size: c_int,
    out: *mut c_char,
) -> c_int {
    // SAFETY: `name` is a C string, and `out` has room for `size` bytes.
    unsafe { ffi::sqlite3_snprintf(size, out, c"%s".as_ptr(), name) };
    ffi::SQLITE_OK
}

/// In milliseconds of the Julian day count.
unsafe extern "C" fn current_time(_: *mut ffi::sqlite3_vfs, time_ms: *mut ffi::sqlite3_int64) -> c_int {
    const UNIX_EPOCH_MS: i64 = 210_866_760_000_000;
    // SAFETY: SQLite passes a place for the result.
    unsafe { *time_ms = UNIX_EPOCH_MS + solid_clock::now_ms() };
    ffi::SQLITE_OK
}
