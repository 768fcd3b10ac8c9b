//! Decides which traces are recorded, and holds finished spans until they are exported. The queue is bounded: a span
//! that finds it full is dropped and counted, so no thread ever waits for a collector.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::{Record, Sampler, SpanContext, now_ns};

// These count only the spans of Workers code. The server's own are small, so their number bounds them.
const MAX_QUEUE_BYTES: usize = 16 << 20;
const MAX_BATCH_BYTES: usize = 1 << 20;

static TRACER: OnceLock<Tracer> = OnceLock::new();

#[inline]
pub fn tracer() -> Option<&'static Tracer> {
    TRACER.get()
}

#[derive(Clone, Copy)]
pub struct Batching {
    pub queue_spans: usize,
    pub batch_spans: usize,
    /// How long spans wait for a batch to fill.
    pub delay: Duration,
}

#[derive(Clone, Copy)]
pub enum Loss {
    QueueFull,
    ExportFailed,
}

pub struct Tracer {
    /// Whether a `fetch` to the network gets a `traceparent` header.
    pub propagates: bool,
    sampler: Sampler,
    batching: Batching,
    queue: Mutex<Queue>,
    changed: Condvar,
    exported: AtomicU64,
    lost: [AtomicU64; 2],
}

#[derive(Default)]
struct Queue {
    spans: VecDeque<(Box<Record>, usize)>,
    bytes: usize,
    is_closed: bool,
}

impl Tracer {
    pub fn start(sampler: Sampler, batching: Batching, propagates: bool) -> &'static Self {
        let (queue, changed, exported, lost) = Default::default();
        TRACER.get_or_init(|| Self { propagates, sampler, batching, queue, changed, exported, lost })
    }

    /// The parent for work that no span here has caused, if it is to be recorded.
    pub fn admit(&self, traceparent: Option<&str>) -> Option<SpanContext> {
        self.sampler.admit(traceparent)
    }

    /// `own_bytes` is the size of what Workers code has put in it.
    pub fn end(&self, mut record: Box<Record>, own_bytes: usize) {
        record.end_ns = now_ns().max(record.start_ns);
        let mut queue = self.queue.lock();
        if queue.spans.len() >= self.batching.queue_spans || queue.bytes + own_bytes > MAX_QUEUE_BYTES {
            return self.count_lost(Loss::QueueFull, 1);
        }
        queue.bytes += own_bytes;
        queue.spans.push_back((record, own_bytes));
        if self.has_full_batch(&queue) {
            self.changed.notify_one();
        }
    }

    fn has_full_batch(&self, queue: &Queue) -> bool {
        queue.spans.len() >= self.batching.batch_spans.min(self.batching.queue_spans) || queue.bytes >= MAX_BATCH_BYTES
    }

    /// Waits for some spans. `None` once the queue is closed and empty.
    pub fn next_batch(&self) -> Option<Vec<Record>> {
        let mut queue = self.queue.lock();
        loop {
            let is_early = |queue: &mut Queue| !queue.is_closed && !self.has_full_batch(queue);
            self.changed.wait_while_for(&mut queue, is_early, self.batching.delay);
            let (mut batch, mut batch_bytes) = (Vec::new(), 0);
            while batch.len() < self.batching.batch_spans
                && batch_bytes < MAX_BATCH_BYTES
                && let Some((record, bytes)) = queue.spans.pop_front()
            {
                batch_bytes += bytes;
                batch.push(*record);
            }
            queue.bytes -= batch_bytes;
            if !batch.is_empty() || queue.is_closed {
                return Some(batch).filter(|batch| !batch.is_empty());
            }
        }
    }

    /// For the exporter, before it tries again. Returns false, at once, when the queue is closed.
    pub fn pause(&self, time: Duration) -> bool {
        self.changed.wait_while_for(&mut self.queue.lock(), |queue| !queue.is_closed, time).timed_out()
    }

    /// What waits is handed out without delay from now on.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.changed.notify_one();
    }

    pub fn count_exported(&self, spans: usize) {
        self.exported.fetch_add(spans as u64, Relaxed);
    }

    pub fn count_lost(&self, loss: Loss, spans: usize) {
        self.lost[loss as usize].fetch_add(spans as u64, Relaxed);
    }

    pub fn exported(&self) -> u64 {
        self.exported.load(Relaxed)
    }

    pub fn lost(&self, loss: Loss) -> u64 {
        self.lost[loss as usize].load(Relaxed)
    }
}
