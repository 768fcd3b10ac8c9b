//! An open file, as SQLite sees it.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::{io, slice};

use rusqlite::ffi;

use super::Shared;
use crate::pages::overlay::Overlay;
use crate::pages::scratch::Scratch;
use crate::pages::{PAGE_BYTES, Page, page_offset};

/// SQLite is handed a pointer to `raw`, which is also a pointer to the whole.
#[repr(C)]
pub(super) struct File {
    raw: ffi::sqlite3_file,
    shared: Rc<Shared>,
    /// `None` for the database itself.
    scratch: Option<Rc<RefCell<Scratch>>>,
    is_main_journal: bool,
}

impl File {
    pub fn new(shared: Rc<Shared>, flags: c_int) -> Self {
        let scratch = (flags & ffi::SQLITE_OPEN_MAIN_DB == 0)
            .then(|| Rc::new(RefCell::new(Scratch::new(shared.overlay.lock().scratch_folder()))));
        if flags & ffi::SQLITE_OPEN_SUBJOURNAL != 0 {
            shared.statement_journals.borrow_mut().extend(scratch.as_ref().map(Rc::downgrade));
        }
        let is_main_journal = flags & ffi::SQLITE_OPEN_MAIN_JOURNAL != 0;
        Self { raw: ffi::sqlite3_file { pMethods: &METHODS }, shared, scratch, is_main_journal }
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match &self.scratch {
            // A journal that cannot be read leaves a rollback half done.
            Some(scratch) => {
                scratch.borrow().read_at(buffer, offset).inspect_err(|error| self.shared.overlay.lock().fail(error))
            }
            None => self.shared.overlay.lock().guarded(|overlay| read_database(overlay, buffer, offset)),
        }
    }

    fn write(&self, data: &[u8], offset: u64) -> io::Result<()> {
        match &self.scratch {
            Some(scratch) => scratch.borrow_mut().write_at(data, offset),
            None => self.shared.overlay.lock().guarded(|overlay| {
                overlay.write(whole_pages(offset)?, data.try_into().map_err(|_| wrong_page_size())?)
            }),
        }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        if self.is_main_journal && length == 0 {
            let mut journals = self.shared.statement_journals.borrow_mut();
            journals.retain(|journal| journal.upgrade().inspect(|journal| journal.borrow_mut().clear()).is_some());
        }
        match &self.scratch {
            Some(scratch) => scratch.borrow_mut().truncate(length),
            None => {
                self.shared.overlay.lock().guarded(|overlay| whole_pages(length).map(|pages| overlay.truncate(pages)))
            }
        }
    }

    fn length(&self) -> u64 {
        match &self.scratch {
            Some(scratch) => scratch.borrow().length(),
            None => page_offset(self.shared.overlay.lock().pages()),
        }
    }
}

fn read_database(overlay: &Overlay, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let within = offset as usize % PAGE_BYTES;
    let page = whole_pages(offset - within as u64)?;
    if page >= overlay.pages() {
        return Ok(0);
    }
    if within == 0
        && let Ok(whole) = <&mut Page>::try_from(&mut *buffer)
    {
        return overlay.read(page, whole).map(|()| PAGE_BYTES);
    }
    let mut content = [0; PAGE_BYTES];
    overlay.read(page, &mut content)?;
    buffer.copy_from_slice(content.get(within..within + buffer.len()).ok_or_else(wrong_page_size)?);
    Ok(buffer.len())
}

fn whole_pages(bytes: u64) -> io::Result<u32> {
    let pages = u32::try_from(bytes / PAGE_BYTES as u64).ok().filter(|pages| page_offset(*pages) == bytes);
    pages.ok_or_else(wrong_page_size)
}

fn wrong_page_size() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("an object's database must have {PAGE_BYTES}-byte pages"))
}

fn status(outcome: io::Result<()>, failure: c_int) -> c_int {
    let Err(error) = outcome else { return ffi::SQLITE_OK };
    tracing::error!("an object's database failed: {error}");
    if error.kind() == io::ErrorKind::StorageFull { ffi::SQLITE_FULL } else { failure }
}

static METHODS: ffi::sqlite3_io_methods = ffi::sqlite3_io_methods {
    iVersion: 1,
    xClose: Some(close),
    xRead: Some(read),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(nothing_to_do),
    xFileSize: Some(file_size),
    xLock: Some(nothing_to_do),
    xUnlock: Some(nothing_to_do),
    xCheckReservedLock: Some(check_reserved_lock),
    xFileControl: Some(file_control),
    xSectorSize: None,
    xDeviceCharacteristics: Some(device_characteristics),
    xShmMap: None,
    xShmLock: None,
    xShmBarrier: None,
    xShmUnmap: None,
    xFetch: None,
    xUnfetch: None,
};

unsafe extern "C" fn close(file: *mut ffi::sqlite3_file) -> c_int {
    // SAFETY: `xOpen` wrote a `File` here, and SQLite closes it once.
    unsafe { file.cast::<File>().drop_in_place() };
    ffi::SQLITE_OK
}

unsafe extern "C" fn read(file: *mut ffi::sqlite3_file, buffer: *mut c_void, length: c_int, offset: i64) -> c_int {
    // SAFETY: `xOpen` wrote a `File` here. The buffer has `length` bytes, and is initialized before it is borrowed.
    // SQLite also requires those zeros after a short read.
    let (file, buffer) = unsafe {
        buffer.cast::<u8>().write_bytes(0, length as usize);
        (&*file.cast::<File>(), slice::from_raw_parts_mut(buffer.cast(), length as usize))
    };
    match file.read(buffer, offset as u64) {
        Ok(count) if count < buffer.len() => ffi::SQLITE_IOERR_SHORT_READ,
        outcome => status(outcome.map(drop), ffi::SQLITE_IOERR_READ),
    }
}

unsafe extern "C" fn write(file: *mut ffi::sqlite3_file, data: *const c_void, length: c_int, offset: i64) -> c_int {
    // SAFETY: `xOpen` wrote a `File` here, and SQLite passes `length` bytes.
    let (file, data) = unsafe { (&*file.cast::<File>(), slice::from_raw_parts(data.cast(), length as usize)) };
    status(file.write(data, offset as u64), ffi::SQLITE_IOERR_WRITE)
}

unsafe extern "C" fn truncate(file: *mut ffi::sqlite3_file, length: i64) -> c_int {
    // SAFETY: `xOpen` wrote a `File` here.
    status(unsafe { &*file.cast::<File>() }.truncate(length as u64), ffi::SQLITE_IOERR_TRUNCATE)
}

unsafe extern "C" fn file_size(file: *mut ffi::sqlite3_file, length: *mut i64) -> c_int {
    // SAFETY: `xOpen` wrote a `File` here, and SQLite passes a place for the answer.
    unsafe { *length = (*file.cast::<File>()).length() as i64 };
    ffi::SQLITE_OK
}

/// The journal does the syncing, and one connection needs no locks.
unsafe extern "C" fn nothing_to_do(_: *mut ffi::sqlite3_file, _level: c_int) -> c_int {
    ffi::SQLITE_OK
}

unsafe extern "C" fn check_reserved_lock(_: *mut ffi::sqlite3_file, reserved: *mut c_int) -> c_int {
    // SAFETY: SQLite passes a place for the answer.
    unsafe { *reserved = 0 };
    ffi::SQLITE_OK
}

unsafe extern "C" fn file_control(_: *mut ffi::sqlite3_file, _operation: c_int, _argument: *mut c_void) -> c_int {
    ffi::SQLITE_NOTFOUND
}

/// With these SQLite journals no neighbouring pages, keeps one short journal header, and reads a large value straight
/// into its buffer.
unsafe extern "C" fn device_characteristics(_: *mut ffi::sqlite3_file) -> c_int {
    ffi::SQLITE_IOCAP_POWERSAFE_OVERWRITE
        | ffi::SQLITE_IOCAP_SAFE_APPEND
        | ffi::SQLITE_IOCAP_SEQUENTIAL
        | ffi::SQLITE_IOCAP_SUBPAGE_READ
}
