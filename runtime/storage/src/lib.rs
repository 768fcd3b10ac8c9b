//! One object's SQLite database.

mod pages;

pub use pages::{
    Base, Commit, Database, Delta, DeltaHeader, Image, ImageHandle, PAGE_BYTES, PageSink, PagesError, configure_sqlite,
};
