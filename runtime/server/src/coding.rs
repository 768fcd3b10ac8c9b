//! `Content-Encoding`: which codings a client takes, and converting a body piece by piece.

use std::io::{self, Write};

use bytes::Bytes;

const BROTLI_BUFFER_BYTES: usize = 16 * 1024;
/// The same trade of size for time as workerd's.
const BROTLI_QUALITY: u32 = 5;
const BROTLI_WINDOW_BITS: u32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Gzip,
    Brotli,
}

impl Coding {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"gzip" => Some(Self::Gzip),
            b"br" => Some(Self::Brotli),
            _ => None,
        }
    }

    /// A client that states no preference takes anything.
    pub fn is_accepted_by(self, accept_encoding: &str) -> bool {
        let allows = |wanted: &dyn Fn(&str) -> bool| {
            accept_encoding.split(',').find_map(|element| {
                let (name, weight) = element.split_once(';').unwrap_or((element, ""));
                let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse::<f32>().ok());
                wanted(name.trim()).then_some(weight != Some(0.0))
            })
        };
        allows(&|name| Self::named(name.as_bytes()) == Some(self))
            .or_else(|| allows(&|name| name == "*"))
            .unwrap_or(accept_encoding.is_empty())
    }

    pub fn encoder(self) -> Box<dyn Converter> {
        match self {
            Self::Gzip => Box::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default())),
            Self::Brotli => Box::new(brotli::CompressorWriter::new(
                Vec::new(),
                BROTLI_BUFFER_BYTES,
                BROTLI_QUALITY,
                BROTLI_WINDOW_BITS,
            )),
        }
    }

    pub fn decoder(self) -> Box<dyn Converter> {
        match self {
            Self::Gzip => Box::new(flate2::write::MultiGzDecoder::new(Vec::new())),
            Self::Brotli => Box::new(brotli::DecompressorWriter::new(Vec::new(), BROTLI_BUFFER_BYTES)),
        }
    }
}

/// An encoder or a decoder that collects its output.
pub trait Converter: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;

    /// How much input to give it at a time, which bounds what a very compressible body can grow to in memory.
    fn step_bytes(&self) -> usize {
        16 * 1024
    }

    /// The rest of the output, once the input has ended.
    fn end(self: Box<Self>) -> io::Result<Vec<u8>>;

    /// All that `input` gives so far, so that a slow stream is not held up.
    fn convert(&mut self, input: &[u8]) -> io::Result<Bytes> {
        self.write_all(input)?;
        self.flush()?;
        Ok(std::mem::take(self.output()).into())
    }
}

impl Converter for flate2::write::GzEncoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

impl Converter for flate2::write::MultiGzDecoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.finish()
    }
}

impl Converter for brotli::CompressorWriter<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        Ok(self.into_inner())
    }
}

impl Converter for brotli::DecompressorWriter<Vec<u8>> {
    /// A dozen bytes can stand for 16 MiB.
    fn step_bytes(&self) -> usize {
        64
    }

    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        self.into_inner().map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_takes_what_it_lists_with_a_weight() {
        for header in ["", "gzip", "br, gzip;q=0.5", "*", "*;q=0, gzip"] {
            assert!(Coding::Gzip.is_accepted_by(header), "{header}");
        }
        for header in ["identity", "br", "gzip;q=0", "gzip; q=0.0, *", "*;q=0"] {
            assert!(!Coding::Gzip.is_accepted_by(header), "{header}");
        }
    }

    #[test]
    fn each_piece_can_be_decoded_before_the_next_is_written() {
        for coding in [Coding::Gzip, Coding::Brotli] {
            let (mut encoder, mut decoder) = (coding.encoder(), coding.decoder());
            for piece in ["first", "second"] {
                assert_eq!(decoder.convert(&encoder.convert(piece.as_bytes()).unwrap()).unwrap(), piece);
            }
            assert_eq!(decoder.convert(&encoder.end().unwrap()).unwrap(), "");
            assert!(decoder.end().unwrap().is_empty());
        }
    }
}
