//! Where AWS answers, and calls to EC2, which the host signs.

use serde::Deserialize;

use crate::{Class, Code, Context, Error, Request, Response, Result};

pub const EC2_VERSION: &str = "2016-11-15";
pub const STS_VERSION: &str = "2011-06-15";
pub const THROTTLED: &[&str] =
    &["RequestLimitExceeded", "EC2ThrottledException", "Throttling", "ThrottlingException"];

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
pub fn url(env: &dyn Fn(&str) -> Option<String>, service: &str, region: &str) -> String {
    let own = format!("AWS_ENDPOINT_URL_{}", service.to_ascii_uppercase());
    if let Some(url) = env(&own).or_else(|| env("AWS_ENDPOINT_URL")) {
        return format!("{}/", url.trim().trim_end_matches('/'));
    }
    let is_on = |name: &str| env(name).is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
    let is_dual_stack = is_on("AWS_USE_DUALSTACK_ENDPOINT");
    // GovCloud's usual endpoints meet FIPS under their plain names.
    let is_plain =
        !is_on("AWS_USE_FIPS_ENDPOINT") || (region.starts_with("us-gov-") && !is_dual_stack);
    let fips = if is_plain { "" } else { "-fips" };
    let partition = PARTITIONS.iter().find(|(prefix, _)| region.starts_with(prefix));
    let domain = partition.map_or("", |(_, domains)| domains[usize::from(is_dual_stack)]);
    format!("https://{service}{fips}.{region}.{domain}/")
}

pub fn region(class: &Class) -> Result<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Located {
        region: String,
    }
    let Located { region } = class.spec()?;
    region_fault(&region)
        .map_or(Ok(region), |fault| Err(Error::invalid("providerSpec.region", fault)))
}

/// Calls EC2 in the class's region, and gives its XML. What EC2 does not show yet is `NotFound`.
///
/// ```
/// # use rootstock_guest_sdk::{Class, Method, Response, clouds::aws, testing::TestHost};
/// # let (host, class) = (TestHost::new(), Class::new("c", r#"{"region": "eu-west-1"}"#));
/// # let context = &host.expect(Method::Post, "ec2.eu-west-1", Response::new(200, "")).context();
/// aws::ec2(context, &class, "MonitorInstances", &[("InstanceId.1", "i-0123")])?;
/// # Ok::<(), rootstock_guest_sdk::Error>(())
/// ```
pub fn ec2(
    context: &Context,
    class: &Class,
    action: &str,
    params: &[(&str, &str)],
) -> Result<Response> {
    let url = url(&|name| context.env(name), "ec2", &region(class)?);
    let head = [("Action", action), ("Version", EC2_VERSION)];
    let response =
        context.send(&Request::post(url).with_form(head.iter().chain(params).copied()))?;
    if response.is_success() {
        return Ok(response);
    }
    let (text, mut error) = (response.text(), response.error().context(action));
    let code =
        text.split("<Code>").nth(1).and_then(|rest| rest.split('<').next()).unwrap_or_default();
    if THROTTLED.contains(&code) {
        (error.code, error.throttled) = (Code::Unavailable, true);
    } else if code.ends_with(".NotFound") {
        error.code = Code::NotFound;
    }
    Err(error)
}
