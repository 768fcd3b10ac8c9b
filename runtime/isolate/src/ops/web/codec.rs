//! Compression one bounded step at a time, for `CompressionStream` and `node:zlib`. deno_web's ops flush after every
//! write, expand without limit, and accept a truncated stream.

use std::cell::RefCell;
use std::ffi::CStr;

use brotli::enc::StandardAlloc;
use brotli::enc::encode::{BrotliEncoderOperation, BrotliEncoderParameter as Parameter, BrotliEncoderStateStruct};
use brotli::{BrotliDecompressStream, BrotliResult, BrotliState};
use deno_core::{GarbageCollected, OpDecl, op2};
use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Inflate, InflateError, InflateFlush, Status};

pub const OPS: &[OpDecl] =
    &[op_codec_new(), op_codec_tuned(), op_codec_step(), op_codec_set_level(), op_codec_failure(), op_crc32()];

/// The lowest at which zlib-rs searches as zlib does by default, and so packs as tightly as workerd.
const ZLIB_LEVEL: i32 = 7;
const BROTLI_QUALITY: u32 = 5;
const BROTLI_WINDOW_BITS: u32 = 19;
/// By their numbers, each with its highest value.
const BROTLI_PARAMETERS: [(Parameter, u32); 6] = [
    (Parameter::BROTLI_PARAM_MODE, 2),
    (Parameter::BROTLI_PARAM_QUALITY, 11),
    (Parameter::BROTLI_PARAM_LGWIN, 24),
    (Parameter::BROTLI_PARAM_LGBLOCK, 24),
    (Parameter::BROTLI_PARAM_DISABLE_LITERAL_CONTEXT_MODELING, 1),
    (Parameter::BROTLI_PARAM_SIZE_HINT, 1 << 30),
];
const Z_NEED_DICT: i32 = 2;
const Z_DATA_ERROR: i32 = -3;

enum State {
    Deflate(Box<Deflate>),
    /// With the dictionary, if there is one.
    Inflate(Box<Inflate>, Vec<u8>),
    BrotliEncode(Box<BrotliEncoderStateStruct<StandardAlloc>>),
    BrotliDecode(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    /// The buffers go at once, without waiting for a garbage collection.
    Ended,
    Failed(i32, String),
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

/// `node:zlib`'s options. Each is clamped here, since the libraries panic on a bad one.
#[derive(serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tuning {
    level: i32,
    window_bits: u8,
    mem_level: i32,
    strategy: i32,
    /// Pairs of a `BROTLI_PARAM_` number and its value.
    brotli: Vec<(usize, u32)>,
}

impl Default for Tuning {
    fn default() -> Self {
        let brotli = vec![(1, BROTLI_QUALITY), (2, BROTLI_WINDOW_BITS)];
        Self { level: ZLIB_LEVEL, window_bits: 15, mem_level: 8, strategy: 0, brotli }
    }
}

impl State {
    fn new(format: &str, decodes: bool, tuning: &Tuning, dictionary: &[u8]) -> Self {
        // zlib's convention: 16 more window bits ask for gzip's wrapper.
        let window_bits = tuning.window_bits.clamp(9, 15) + if format == "gzip" { 16 } else { 0 };
        let wrapped = format != "deflate-raw";
        match (format, decodes) {
            ("brotli", true) => {
                let alloc = StandardAlloc::default;
                Self::BrotliDecode(Box::new(BrotliState::new_strict(alloc(), alloc(), alloc())))
            }
            ("brotli", false) => {
                let mut encoder = Box::new(BrotliEncoderStateStruct::new(StandardAlloc::default()));
                for &(number, value) in &tuning.brotli {
                    if let Some(&(parameter, max)) = BROTLI_PARAMETERS.get(number) {
                        encoder.set_parameter(parameter, value.min(max));
                    }
                }
                Self::BrotliEncode(encoder)
            }
            (_, true) => {
                let mut zlib = Box::new(Inflate::new(wrapped, window_bits));
                // A wrapped stream asks for its dictionary.
                if !wrapped && !dictionary.is_empty() && zlib.set_dictionary(dictionary).is_err() {
                    return Self::Failed(Z_NEED_DICT, "Failed to set dictionary".into());
                }
                Self::Inflate(zlib, dictionary.to_vec())
            }
            (_, false) => {
                let mut zlib = Box::new(Deflate::new_with_config(DeflateConfig {
                    level: tuning.level.clamp(-1, 9),
                    window_bits: i32::from(window_bits) * if wrapped { 1 } else { -1 },
                    mem_level: tuning.mem_level.clamp(1, 9),
                    strategy: tuning.strategy.try_into().unwrap_or_default(),
                    ..Default::default()
                }));
                if format != "gzip" && !dictionary.is_empty() && zlib.set_dictionary(dictionary).is_err() {
                    return Self::Failed(Z_NEED_DICT, "Failed to set dictionary".into());
                }
                Self::Deflate(zlib)
            }
        }
    }

    fn step(&mut self, input: &[u8], output: &mut [u8], flush: DeflateFlush) -> Step {
        let (mut input_left, mut room, mut read_bytes, mut written_bytes) = (input.len(), output.len(), 0, 0);
        let ended = match self {
            Self::Ended => Ok(true),
            Self::Failed(..) => return Step { read_bytes, written_bytes, outcome: Outcome::Failed },
            Self::Deflate(zlib) => {
                let before = (zlib.total_in(), zlib.total_out());
                let status = zlib.compress(input, output, flush);
                (read_bytes, written_bytes) = progress(before, (zlib.total_in(), zlib.total_out()));
                status.map(|status| status == Status::StreamEnd).map_err(|error| (error as i32, error.as_str().into()))
            }
            Self::Inflate(zlib, dictionary) => {
                let before = (zlib.total_in(), zlib.total_out());
                let ended = inflate(zlib, dictionary, input, output);
                (read_bytes, written_bytes) = progress(before, (zlib.total_in(), zlib.total_out()));
                ended
            }
            Self::BrotliEncode(encoder) => {
                let operation = match flush {
                    DeflateFlush::NoFlush => BrotliEncoderOperation::BROTLI_OPERATION_PROCESS,
                    DeflateFlush::Finish => BrotliEncoderOperation::BROTLI_OPERATION_FINISH,
                    _ => BrotliEncoderOperation::BROTLI_OPERATION_FLUSH,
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
                if succeeded { Ok(encoder.is_finished()) } else { Err((-1, "ERR_BROTLI_COMPRESSION_FAILED".into())) }
            }
            Self::BrotliDecode(decoder) => {
                let (read, written) = (&mut read_bytes, &mut written_bytes);
                match BrotliDecompressStream(&mut input_left, read, input, &mut room, written, output, &mut 0, decoder)
                {
                    BrotliResult::ResultSuccess => Ok(true),
                    BrotliResult::ResultFailure => Err((-1, format!("{:?}", decoder.error_code))),
                    BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => Ok(false),
                }
            }
        };
        let outcome = match ended {
            Ok(false) => Outcome::Going,
            Ok(true) => {
                *self = Self::Ended;
                Outcome::Ended
            }
            Err((number, message)) => {
                *self = Self::Failed(number, message);
                Outcome::Failed
            }
        };
        Step { read_bytes, written_bytes, outcome }
    }
}

/// Gives whether the stream has ended, or zlib's error number and message.
fn inflate(zlib: &mut Inflate, dictionary: &[u8], input: &[u8], output: &mut [u8]) -> Result<bool, (i32, String)> {
    let start = zlib.total_in();
    match zlib.decompress(input, output, InflateFlush::NoFlush) {
        Ok(status) => Ok(status == Status::StreamEnd),
        Err(InflateError::NeedDict { .. }) if dictionary.is_empty() => Err((Z_NEED_DICT, "Missing dictionary".into())),
        Err(InflateError::NeedDict { .. }) => {
            zlib.set_dictionary(dictionary).map_err(|_| (Z_NEED_DICT, "Bad dictionary".to_owned()))?;
            let header_bytes = (zlib.total_in() - start) as usize;
            inflate(zlib, &[], &input[header_bytes..], output)
        }
        Err(error) => Err((Z_DATA_ERROR, zlib.error_message().unwrap_or(error.as_str()).into())),
    }
}

fn progress(before: (u64, u64), after: (u64, u64)) -> (usize, usize) {
    ((after.0 - before.0) as usize, (after.1 - before.1) as usize)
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
    Codec(RefCell::new(State::new(format, decodes, &Tuning::default(), &[])))
}

#[op2]
#[cppgc]
fn op_codec_tuned(
    #[string] format: &str,
    decodes: bool,
    #[serde] tuning: Tuning,
    #[buffer] dictionary: &[u8],
) -> Codec {
    Codec(RefCell::new(State::new(format, decodes, &tuning, dictionary)))
}

/// For a compressor that has just been flushed. Returns whether the level is now in force.
#[op2(fast)]
fn op_codec_set_level(#[cppgc] codec: &Codec, level: i32) -> bool {
    match &mut *codec.0.borrow_mut() {
        State::Deflate(zlib) => zlib.set_level(level.clamp(-1, 9)).is_ok(),
        _ => true,
    }
}

/// The error's number, and zlib's message or brotli's name for it.
#[op2]
#[serde]
fn op_codec_failure(#[cppgc] codec: &Codec) -> Option<(i32, String)> {
    match &*codec.0.borrow() {
        State::Failed(number, message) => Some((*number, message.clone())),
        _ => None,
    }
}

#[op2(fast)]
fn op_crc32(#[buffer] bytes: &[u8], start: u32) -> u32 {
    zlib_rs::crc32::crc32(start, bytes)
}

/// `flush` is one of zlib's numbers. Returns the `Outcome`, and puts the counts of bytes read and written in `counts`.
#[op2(fast)]
fn op_codec_step(
    #[cppgc] codec: &Codec,
    #[buffer] input: &[u8],
    #[buffer] output: &mut [u8],
    flush: i32,
    #[buffer] counts: &mut [u32],
) -> u32 {
    let step = codec.0.borrow_mut().step(input, output, flush.try_into().unwrap_or_default());
    counts.copy_from_slice(&[step.read_bytes as u32, step.written_bytes as u32]);
    step.outcome as u32
}
