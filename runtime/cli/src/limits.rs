//! The flags that bound what Workers code may use.

use std::time::Duration;

use clap::value_parser;
use solid_engine::durability::Retention;
use solid_engine::shard::Limits;

const MB: u64 = 1_000_000;
/// The runtime's own JavaScript needs a few.
const MIN_HEAP_MB: i64 = 32;
const DEFAULT: Limits = Limits::DEFAULT;

#[derive(clap::Args)]
pub struct LimitArguments {
    /// CPU time for one request or one event of an object [default: `limits.cpu_ms`, or 30000]
    #[arg(long, help_heading = LIMITS, value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    cpu_ms: Option<u32>,
    /// JavaScript heap and buffers of one thread
    #[arg(long, help_heading = LIMITS, value_name = "MB", value_parser = value_parser!(u32).range(MIN_HEAP_MB..))]
    #[arg(default_value_t = (DEFAULT.heap_bytes as u64 / MB) as u32)]
    max_heap_mb: u32,
    /// Memory of the whole process [default: 90% of the machine's or container's]
    #[arg(long, help_heading = LIMITS, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    max_memory_mb: Option<u32>,
    /// Size of one object's database
    #[arg(long, help_heading = LIMITS, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = (DEFAULT.object_bytes / MB) as u32)]
    max_object_mb: u32,
    /// What one Worker keeps through the Cache API, past which the oldest unused entries leave
    #[arg(long, help_heading = LIMITS, value_name = "MB", default_value_t = (DEFAULT.cache_bytes / MB) as u32)]
    cache_api_mb: u32,
    /// Calls that may wait for one object
    #[arg(long, help_heading = LIMITS, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = DEFAULT.mailbox_depth as u32)]
    max_queued_calls: u32,
    /// Objects in memory, past which idle ones leave early
    #[arg(long, help_heading = LIMITS, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = DEFAULT.resident_objects as u32)]
    max_resident_objects: u32,
    /// How far back objects can be restored; 0 keeps no history
    #[arg(long, help_heading = HISTORY, value_name = "DAYS", value_parser = value_parser!(u32).range(..=36_500))]
    #[arg(default_value_t = Retention::DEFAULT.days)]
    history_days: u32,
    /// Disk for all objects' history, past which older history gets coarser; 0 keeps none
    #[arg(long, help_heading = HISTORY, value_name = "MB", default_value_t = (Retention::DEFAULT.bytes / MB) as u32)]
    history_mb: u32,
}

const LIMITS: &str = "Limits on Workers code";
const HISTORY: &str = "Point-in-time recovery";

impl LimitArguments {
    pub fn retention(&self) -> Retention {
        Retention { days: self.history_days, bytes: u64::from(self.history_mb) * MB }
    }

    pub fn limits(&self) -> Limits {
        let bytes = |megabytes| u64::from(megabytes) * MB;
        Limits {
            cpu_time: self.cpu_ms.map(|ms| Duration::from_millis(ms.into())),
            heap_bytes: bytes(self.max_heap_mb) as usize,
            memory_bytes: self.max_memory_mb.map(bytes),
            object_bytes: bytes(self.max_object_mb),
            cache_bytes: bytes(self.cache_api_mb),
            mailbox_depth: self.max_queued_calls as usize,
            resident_objects: self.max_resident_objects as usize,
            ..DEFAULT
        }
    }
}
