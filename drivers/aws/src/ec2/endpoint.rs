//! Where EC2 and STS answer.

use rootstock_guest_sdk::Context;

/// Region prefixes, and their partitions' usual and dual-stack domains. The first that fits counts.
const PARTITIONS: [(&str, [&str; 2]); 7] = [
    ("cn-", ["amazonaws.com.cn", "api.amazonwebservices.com.cn"]),
    ("eusc-de-", ["amazonaws.eu", "api.amazonwebservices.eu"]),
    ("us-iso-", ["c2s.ic.gov", "api.aws.ic.gov"]),
    ("us-isob-", ["sc2s.sgov.gov", "api.aws.scloud"]),
    ("eu-isoe-", ["cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"]),
    ("us-isof-", ["csp.hci.ic.gov", "api.aws.hci.ic.gov"]),
    ("", ["amazonaws.com", "api.aws"]),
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
    let hosts = |domain| {
        ["ec2", "sts", "ec2-fips", "sts-fips"]
            .map(|service| format!("https://{service}.*.{domain}"))
    };
    PARTITIONS.into_iter().rev().flat_map(|(_, domains)| domains).flat_map(hosts).collect()
}

/// The operator's overrides have the names that AWS's own SDKs use.
pub fn url(context: &Context, service: &str, region: &str) -> String {
    let own = format!("AWS_ENDPOINT_URL_{}", service.to_ascii_uppercase());
    if let Some(url) = context.env(&own).or_else(|| context.env("AWS_ENDPOINT_URL")) {
        return format!("{}/", url.trim().trim_end_matches('/'));
    }
    let is_on = |name| context.env(name).is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
    let is_dual_stack = is_on("AWS_USE_DUALSTACK_ENDPOINT");
    // GovCloud's usual endpoints meet FIPS under their plain names.
    let is_plain =
        !is_on("AWS_USE_FIPS_ENDPOINT") || (region.starts_with("us-gov-") && !is_dual_stack);
    let fips = if is_plain { "" } else { "-fips" };
    let partition = PARTITIONS.iter().find(|(prefix, _)| region.starts_with(prefix));
    let domain = partition.map_or("", |(_, domains)| domains[usize::from(is_dual_stack)]);
    format!("https://{service}{fips}.{region}.{domain}/")
}
