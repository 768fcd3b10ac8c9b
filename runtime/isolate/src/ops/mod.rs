//! The ops: js-api's way into Rust. They are synchronous and thin, and Workers code cannot reach them.

mod bucket;
mod cron;
mod crypto;
mod facets;
mod html;
mod ids;
mod lazy_scripts;
mod lifecycle;
mod log;
mod modules;
mod parcels;
mod popular;
mod ports;
mod readonly;
mod serialization;
mod shuffle;
mod spans;
mod storage;
mod test_clock;
mod test_objects;
mod testing;
mod wakeups;
mod web;
mod websockets;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

pub use bucket::BucketAccess;
use deno_core::{Extension, OpState};
pub use ids::IdFactories;
#[cfg(not(snapshot))]
pub use lazy_scripts::LazyScripts;
#[cfg(snapshot)]
pub use lazy_scripts::built_script;
pub use parcels::Parcel;
use solid_engine::shard::Shard;

/// Not part of the snapshot, so that the build script does not have to compile them.
pub fn extension() -> Extension {
    let ops = [
        cron::OPS,
        bucket::OPS,
        crypto::OPS,
        facets::OPS,
        html::OPS,
        ids::OPS,
        lazy_scripts::OPS,
        lifecycle::OPS,
        log::OPS,
        modules::OPS,
        parcels::OPS,
        popular::OPS,
        ports::OPS,
        readonly::OPS,
        serialization::OPS,
        shuffle::OPS,
        spans::OPS,
        storage::OPS,
        test_clock::OPS,
        test_objects::OPS,
        testing::OPS,
        wakeups::OPS,
        web::OPS,
        websockets::OPS,
        // One line for each file.
    ];
    Extension { name: "ops", ops: ops.concat().into(), ..Default::default() }
}

/// No JavaScript may run while this is held.
fn shard(state: &OpState) -> RefMut<'_, Shard> {
    state.borrow::<Rc<RefCell<Shard>>>().borrow_mut()
}
