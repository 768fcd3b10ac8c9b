//! The figures that every Prometheus client gives of its process, under their usual names.

use std::fs;
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};
use solid_telemetry::Scrape;

pub fn describe(scrape: &Scrape, started: SystemTime) {
    let cpu_time = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).ok();
    let since_epoch = started.duration_since(SystemTime::UNIX_EPOCH).ok();
    let max_files = rlimit::Resource::NOFILE.get_soft().ok();
    let open_files = fs::read_dir("/proc/self/fd").ok().map(Iterator::count);
    let figures = [
        ("process_cpu_seconds_total", "User and system CPU time.", cpu_time.map(|time| time.as_secs_f64())),
        ("process_start_time_seconds", "Since the epoch.", since_epoch.map(|time| time.as_secs_f64())),
        ("process_max_fds", "The limit on open files.", max_files.map(|count| count as f64)),
        ("process_open_fds", "Open files and sockets.", open_files.map(|count| count as f64)),
        ("process_resident_memory_bytes", "Resident memory.", resident_bytes()),
    ];
    // A system without /proc gives fewer.
    for (name, help, value) in figures {
        scrape.figures(name, help, [], value.map(|value| ([], value)));
    }
}

fn resident_bytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0)
}
