//! The standard `process_*` metrics, where there is a `/proc`.

use std::{fmt, fs};

use prometheus_client::metrics::counter::ConstCounter;
use rustix::process::{Resource, getrlimit};

use super::writer::Writer;

/// `USER_HZ`, which is part of Linux's interface.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn encode(out: &mut Writer) -> fmt::Result {
    if let Some(limit) = getrlimit(Resource::Nofile).current {
        out.gauge("process_max_fds", "Limit on open files.", limit as i64)?;
    }
    if let Ok(files) = fs::read_dir("/proc/self/fd") {
        out.gauge("process_open_fds", "Open files.", files.count() as i64)?;
    }
    if let Some(seconds) = cpu_seconds() {
        out.metric("process_cpu_seconds", "User and system time.", &ConstCounter::new(seconds))?;
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let memories = [
        ("VmRSS:", "process_resident_memory_bytes", "Resident memory."),
        ("VmSize:", "process_virtual_memory_bytes", "Address space in use."),
    ];
    for (key, name, help) in memories {
        let mut words = status.split_whitespace().skip_while(|word| *word != key);
        if let Some(kibibytes) = words.nth(1).and_then(|word| word.parse::<i64>().ok()) {
            out.gauge(name, help, kibibytes * 1024)?;
        }
    }
    Ok(())
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let user_and_system = after_name.split_whitespace().skip(11).take(2);
    let ticks: Option<f64> = user_and_system.map(|word| word.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}
