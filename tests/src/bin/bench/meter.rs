//! What the host costs over a stretch of time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::requests::Requests;
use crate::site::Site;
use crate::usage::{cpu_seconds, peak_rss_mib, reset_peak_rss};

/// The API server counts a request just after it has answered it.
const COUNTING_LAG: Duration = Duration::from_millis(200);

#[derive(Clone, Default, Serialize)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_rss_mib: f64,
    pub api_writes: u64,
    pub api_reads: u64,
    pub vms_launched: usize,
    /// Of this program, with its EC2 and kubelets.
    pub bench_cpu_seconds: f64,
    pub api_requests: BTreeMap<String, u64>,
    pub ec2_calls: BTreeMap<String, u64>,
}

impl Cost {
    pub fn ec2_total(&self) -> u64 {
        self.ec2_calls.values().sum()
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.wall_seconds += other.wall_seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.peak_rss_mib = self.peak_rss_mib.max(other.peak_rss_mib);
        self.api_writes += other.api_writes;
        self.api_reads += other.api_reads;
        self.vms_launched += other.vms_launched;
        self.bench_cpu_seconds += other.bench_cpu_seconds;
        let lists = [
            (&mut self.api_requests, &other.api_requests),
            (&mut self.ec2_calls, &other.ec2_calls),
        ];
        for (sums, counts) in lists {
            for (name, count) in counts {
                *sums.entry(name.clone()).or_default() += count;
            }
        }
        self
    }
}

/// Each lap begins where the last one ended, so that nothing is spent unseen between two.
pub struct Meter {
    at: Instant,
    host: u32,
    cpu_seconds: f64,
    bench_cpu_seconds: f64,
    requests: Requests,
    ec2_calls: usize,
    vms: usize,
}

impl Meter {
    pub async fn start(site: &Site) -> Self {
        tokio::time::sleep(COUNTING_LAG).await;
        let requests = Requests::served(&site.world.api).await.without(&site.pool.sent);
        let host = site.host.id();
        Self {
            at: Instant::now(),
            host,
            cpu_seconds: cpu_seconds(host),
            bench_cpu_seconds: cpu_seconds(std::process::id()),
            requests,
            ec2_calls: site.ec2.calls().len(),
            vms: site.ec2.instance_count(),
        }
    }

    pub async fn lap(&mut self, site: &Site) -> Cost {
        let wall_seconds = self.at.elapsed().as_secs_f64();
        let before = std::mem::replace(self, Self::start(site).await);
        let peak_rss_mib = peak_rss_mib(self.host);
        reset_peak_rss(self.host);
        let requests = self.requests.clone().without(&before.requests);
        let mut ec2_calls = BTreeMap::new();
        for call in site.ec2.calls().drain(before.ec2_calls..self.ec2_calls) {
            *ec2_calls.entry(call.name).or_default() += 1;
        }
        let cpu_before = if self.host == before.host { before.cpu_seconds } else { 0.0 };
        Cost {
            wall_seconds,
            cpu_seconds: self.cpu_seconds - cpu_before,
            peak_rss_mib,
            api_writes: requests.writes(),
            api_reads: requests.reads(),
            vms_launched: self.vms - before.vms,
            bench_cpu_seconds: self.bench_cpu_seconds - before.bench_cpu_seconds,
            api_requests: requests.named(),
            ec2_calls,
        }
    }
}
