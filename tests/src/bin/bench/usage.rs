//! A process's CPU time and memory, from Linux's `/proc`.

use std::fs;

/// `/proc` counts in these on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

fn read(process: u32, file: &str) -> String {
    let path = format!("/proc/{process}/{file}");
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

/// In user and kernel mode, over all threads.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = read(process, "stat");
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let times = after_name.split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().expect("a number")).sum::<f64>() / TICKS_PER_SECOND
}

pub fn rss_mib(process: u32) -> f64 {
    mib(process, "VmRSS:")
}

/// The part that replicas on one node cannot share.
pub fn anonymous_mib(process: u32) -> f64 {
    mib(process, "RssAnon:")
}

/// Since the start, or the last [`reset_peak_rss`].
pub fn peak_rss_mib(process: u32) -> f64 {
    mib(process, "VmHWM:")
}

pub fn reset_peak_rss(process: u32) {
    fs::write(format!("/proc/{process}/clear_refs"), "5").expect("a process of our own");
}

fn mib(process: u32, field: &str) -> f64 {
    let status = read(process, "status");
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    kib.expect("a live process").trim().parse::<f64>().expect("a number") / 1024.0
}
