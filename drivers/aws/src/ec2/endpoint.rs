//! Where EC2 and STS answer.

use rootstock_guest_sdk::Context;

/// Region prefixes and their partitions' domains. The first that fits counts.
const PARTITIONS: [(&str, &str); 7] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-de-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("", "amazonaws.com"),
];

/// The region becomes a label of a host name.
pub fn region_fault(region: &str) -> Option<&'static str> {
    if region.is_empty() {
        return Some("is required");
    }
    let fits = region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    (!fits || region.len() > 63).then_some("must be a region's name: a-z, 0-9 and - only")
}

pub fn all_hosts() -> Vec<String> {
    let hosts = |(_, domain)| ["ec2", "sts"].map(|service| format!("https://{service}.*.{domain}"));
    PARTITIONS.into_iter().rev().flat_map(hosts).collect()
}

/// The operator's overrides have the names that AWS's own SDKs use.
pub fn url(context: &Context, service: &str, region: &str) -> String {
    let own = format!("AWS_ENDPOINT_URL_{}", service.to_ascii_uppercase());
    if let Some(url) = context.env(&own).or_else(|| context.env("AWS_ENDPOINT_URL")) {
        return format!("{}/", url.trim().trim_end_matches('/'));
    }
    let partition = PARTITIONS.iter().find(|(prefix, _)| region.starts_with(prefix));
    format!("https://{service}.{region}.{}/", partition.map_or("", |(_, domain)| domain))
}
