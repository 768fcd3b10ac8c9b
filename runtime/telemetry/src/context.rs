//! A span's place in its trace, as W3C Trace Context writes it, and the choice of which traces to record.

/// Neither id is 0. Only spans that are recorded have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanContext {
    pub trace_id: u128,
    pub span_id: u64,
}

const SAMPLED: u128 = 1;
/// The part of a trace id that the standard asks to be random.
const RANDOM_BITS: u32 = 56;

fn read_hex(text: &str, digits: usize) -> Option<u128> {
    let is_hex = text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    u128::from_str_radix(text, 16).ok().filter(|_| is_hex)
}

impl SpanContext {
    pub fn from_hex(trace_id: &str, span_id: &str) -> Option<Self> {
        let context = Self { trace_id: read_hex(trace_id, 32)?, span_id: read_hex(span_id, 16)? as u64 };
        (context.trace_id != 0 && context.span_id != 0).then_some(context)
    }

    /// With whether the sender records the trace. `None` for a header that the standard says to ignore.
    pub fn from_traceparent(header: &str) -> Option<(Self, bool)> {
        let mut fields = header.split('-');
        let version = read_hex(fields.next()?, 2)?;
        let context = Self::from_hex(fields.next()?, fields.next()?)?;
        let is_sampled = read_hex(fields.next()?, 2)? & SAMPLED != 0;
        // A later version may have more fields.
        (version != 0xff && (version != 0 || fields.next().is_none())).then_some((context, is_sampled))
    }

    pub fn traceparent(self) -> String {
        format!("00-{:032x}-{:016x}-01", self.trace_id, self.span_id)
    }

    pub fn child(self) -> Self {
        Self { span_id: fastrand::u64(1..), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    /// Of the traces, from 0 to 1.
    pub ratio: f64,
    /// A client's `traceparent` decides in the ratio's place.
    pub follows_parent: bool,
}

impl Sampler {
    /// The parent of the first span here, if its trace is to be recorded. That of a new trace has the span id 0.
    pub(crate) fn admit(self, traceparent: Option<&str>) -> Option<SpanContext> {
        let parent = match traceparent.and_then(SpanContext::from_traceparent) {
            Some((parent, is_sampled)) if self.follows_parent => return is_sampled.then_some(parent),
            Some((parent, _)) => parent,
            None => SpanContext { trace_id: fastrand::u128(1..), span_id: 0 },
        };
        let range = 1u64 << RANDOM_BITS;
        (parent.trace_id as u64 % range >= ((1.0 - self.ratio) * range as f64) as u64).then_some(parent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    const SPAN: &str = "b7ad6b7169203331";

    #[test]
    fn a_header_reads_back_as_written_and_not_once_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let context = SpanContext { trace_id: (random.u128(1..) >> random.u8(..99)) | 1, span_id: random.u64(1..) };
            let header = context.traceparent();
            assert_eq!(SpanContext::from_traceparent(&header), Some((context, true)));
            assert_eq!(SpanContext::from_traceparent(&header[..random.usize(..header.len())]), None);
        }
    }

    #[test]
    fn only_headers_that_the_standard_allows_are_read() {
        let read = |header: String| SpanContext::from_traceparent(&header).map(|(_, is_sampled)| is_sampled);
        assert_eq!(read(format!("00-{TRACE}-{SPAN}-02")), Some(false));
        assert_eq!(read(format!("01-{TRACE}-{SPAN}-03-more")), Some(true));
        assert_eq!(read(format!("00-{TRACE}-{SPAN}-01-more")), None);
        assert_eq!(read(format!("ff-{TRACE}-{SPAN}-01")), None);
        assert_eq!(read(format!("00-{TRACE}-{SPAN}-+1")), None);
        assert_eq!(read(format!("00-{}-{SPAN}-01", TRACE.to_uppercase())), None);
        assert_eq!(read(format!("00-{:032}-{SPAN}-01", 0)), None);
        assert_eq!(read(format!("00-{TRACE}-{:016}-01", 0)), None);
    }

    #[test]
    fn the_ratio_is_the_share_of_new_traces() {
        fastrand::seed(3);
        let admitted = |ratio| (0..4000).filter_map(|_| Sampler { ratio, follows_parent: true }.admit(None)).count();
        assert_eq!((admitted(0.0), admitted(1.0)), (0, 4000));
        assert!((900..1100).contains(&admitted(0.25)));
    }
}
