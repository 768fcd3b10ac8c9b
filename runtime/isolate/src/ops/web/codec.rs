//! Compression one bounded step at a time, for js-api/src/web/streams/compression.ts. deno_web's ops flush after every
//! write, expand without limit, and accept a truncated stream.

use std::cell::RefCell;
use std::ffi::CStr;

use brotli::enc::StandardAlloc;
use brotli::enc::encode::{BrotliEncoderOperation, BrotliEncoderStateStruct};
use brotli::{BrotliDecompressStream, BrotliResult, BrotliState};
use deno_core::{GarbageCollected, OpDecl, op2};
use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush, Status};

pub const OPS: &[OpDecl] = &[op_codec_new(), op_codec_step()];

/// The lowest at which zlib-rs searches as zlib does by default, and so packs as tightly as workerd.
const ZLIB_LEVEL: i32 = 7;
const BROTLI_QUALITY: i32 = 5;
const BROTLI_WINDOW_BITS: i32 = 19;

enum State {
    Deflate(Box<Deflate>),
    Inflate(Box<Inflate>),
    BrotliEncode(Box<BrotliEncoderStateStruct<StandardAlloc>>),
    BrotliDecode(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    /// Over, one way or the other. The buffers go at once, without waiting for a garbage collection.
    Done(Outcome),
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Going = 0,
    Ended = 1,
    Failed = 2,
}

struct Step {
    read_bytes: usize,
    written_bytes: usize,
    outcome: Outcome,
}

impl State {
    fn new(format: &str, decodes: bool) -> Self {
        // zlib's convention: 16 more window bits ask for gzip's wrapper.
        let (wrapped, window_bits) = (format != "deflate-raw", if format == "gzip" { 31 } else { 15 });
        match (format, decodes) {
            ("brotli", true) => {
                let alloc = StandardAlloc::default;
                Self::BrotliDecode(Box::new(BrotliState::new_strict(alloc(), alloc(), alloc())))
            }
            ("brotli", false) => {
                let mut encoder = Box::new(BrotliEncoderStateStruct::new(StandardAlloc::default()));
                (encoder.params.quality, encoder.params.lgwin) = (BROTLI_QUALITY, BROTLI_WINDOW_BITS);
                Self::BrotliEncode(encoder)
            }
            (_, true) => Self::Inflate(Box::new(Inflate::new(wrapped, window_bits))),
            (_, false) => Self::Deflate(Box::new(Deflate::new(ZLIB_LEVEL, wrapped, window_bits))),
        }
    }

    fn step(&mut self, input: &[u8], output: &mut [u8], finish: bool) -> Step {
        let (mut input_left, mut room, mut read_bytes, mut written_bytes) = (input.len(), output.len(), 0, 0);
        let outcome = match self {
            Self::Done(outcome) => *outcome,
            Self::Deflate(zlib) => {
                let before = (zlib.total_in(), zlib.total_out());
                let status =
                    zlib.compress(input, output, if finish { DeflateFlush::Finish } else { DeflateFlush::NoFlush });
                (read_bytes, written_bytes) = progress(before, (zlib.total_in(), zlib.total_out()));
                zlib_outcome(status.ok())
            }
            Self::Inflate(zlib) => {
                let before = (zlib.total_in(), zlib.total_out());
                let status = zlib.decompress(input, output, InflateFlush::NoFlush);
                (read_bytes, written_bytes) = progress(before, (zlib.total_in(), zlib.total_out()));
                zlib_outcome(status.ok())
            }
            Self::BrotliEncode(encoder) => {
                let operation = match finish {
                    true => BrotliEncoderOperation::BROTLI_OPERATION_FINISH,
                    false => BrotliEncoderOperation::BROTLI_OPERATION_PROCESS,
                };
                let succeeded = encoder.compress_stream(
                    operation,
                    &mut input_left,
                    input,
                    &mut read_bytes,
                    &mut room,
                    output,
                    &mut written_bytes,
                    &mut None,
                    &mut |_, _, _, _| (),
                );
                match (succeeded, encoder.is_finished()) {
                    (false, _) => Outcome::Failed,
                    (true, true) => Outcome::Ended,
                    (true, false) => Outcome::Going,
                }
            }
            Self::BrotliDecode(decoder) => {
                let (read, written) = (&mut read_bytes, &mut written_bytes);
                match BrotliDecompressStream(&mut input_left, read, input, &mut room, written, output, &mut 0, decoder)
                {
                    BrotliResult::ResultSuccess => Outcome::Ended,
                    BrotliResult::ResultFailure => Outcome::Failed,
                    BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => Outcome::Going,
                }
            }
        };
        if outcome != Outcome::Going {
            *self = Self::Done(outcome);
        }
        Step { read_bytes, written_bytes, outcome }
    }
}

fn progress(before: (u64, u64), after: (u64, u64)) -> (usize, usize) {
    ((after.0 - before.0) as usize, (after.1 - before.1) as usize)
}

fn zlib_outcome(status: Option<Status>) -> Outcome {
    match status {
        Some(Status::StreamEnd) => Outcome::Ended,
        Some(Status::Ok | Status::BufError) => Outcome::Going,
        None => Outcome::Failed,
    }
}

struct Codec(RefCell<State>);

// SAFETY: it holds no V8 handles, so there is nothing to trace.
unsafe impl GarbageCollected for Codec {
    fn trace(&self, _visitor: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"Codec"
    }
}

#[op2]
#[cppgc]
fn op_codec_new(#[string] format: &str, decodes: bool) -> Codec {
    Codec(RefCell::new(State::new(format, decodes)))
}

/// Returns the `Outcome`, and puts the counts of bytes read and written in `counts`.
#[op2(fast)]
fn op_codec_step(
    #[cppgc] codec: &Codec,
    #[buffer] input: &[u8],
    #[buffer] output: &mut [u8],
    finish: bool,
    #[buffer] counts: &mut [u32],
) -> u32 {
    let step = codec.0.borrow_mut().step(input, output, finish);
    counts.copy_from_slice(&[step.read_bytes as u32, step.written_bytes as u32]);
    step.outcome as u32
}
