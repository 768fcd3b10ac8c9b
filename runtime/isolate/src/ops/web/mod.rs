//! What js-api/src/web needs beyond deno_web's ops.

mod codec;

pub use codec::OPS;
