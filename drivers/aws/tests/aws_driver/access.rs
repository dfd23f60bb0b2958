//! Endpoints. The host signs for the same ones.

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{Class, Driver, testing::TestHost};
use serde_json::json;

use crate::script::*;

fn list(host: &TestHost, class: &Class) {
    Aws::list(&host.page(&[], "").context(), class).unwrap();
}

fn urls(host: &TestHost) -> Vec<String> {
    host.requests().into_iter().map(|request| request.url).collect()
}

#[test]
fn each_partition_has_its_endpoints_and_they_are_asked_for() {
    for (region, domain) in [
        ("us-east-1", "amazonaws.com"),
        ("us-gov-west-1", "amazonaws.com"),
        ("cn-north-1", "amazonaws.com.cn"),
        ("eusc-de-east-1", "amazonaws.eu"),
        ("us-iso-east-1", "c2s.ic.gov"),
        ("us-isob-east-1", "sc2s.sgov.gov"),
        ("eu-isoe-west-1", "cloud.adc-e.uk"),
        ("us-isof-south-1", "csp.hci.ic.gov"),
    ] {
        let host = TestHost::new();
        list(&host, &class(json!({"region": region})));
        assert_eq!(urls(&host), [format!("https://ec2.{region}.{domain}/")]);
        for service in ["sts", "ec2"] {
            assert!(Aws::describe().hosts.contains(&format!("https://{service}.*.{domain}")));
        }
    }
}

#[test]
fn fips_and_dual_stack_choose_the_endpoints_that_awss_sdks_do() {
    for (fips, dual_stack, region, expected) in [
        ("true", "", "us-east-1", "-fips.*.amazonaws.com"),
        ("TRUE", "false", "us-gov-west-1", ".*.amazonaws.com"),
        ("true", "true", "us-gov-west-1", "-fips.*.api.aws"),
        ("false", "true", "cn-north-1", ".*.api.amazonwebservices.com.cn"),
    ] {
        let host = TestHost::new();
        host.set_env("AWS_USE_FIPS_ENDPOINT", fips)
            .set_env("AWS_USE_DUALSTACK_ENDPOINT", dual_stack);
        list(&host, &class(json!({"region": region})));
        let patterns = ["sts", "ec2"].map(|service| format!("https://{service}{expected}"));
        assert!(patterns.iter().all(|pattern| Aws::describe().hosts.contains(pattern)));
        assert_eq!(urls(&host), [patterns[1].replace('*', region) + "/"]);
    }
}

#[test]
fn the_operator_can_set_one_endpoint_or_both() {
    let host = TestHost::new();
    list(host.set_env("AWS_ENDPOINT_URL", "http://both.invalid/"), &class(json!({})));
    list(host.set_env("AWS_ENDPOINT_URL_EC2", "https://ec2.invalid"), &class(json!({})));
    assert_eq!(urls(&host), ["http://both.invalid/", "https://ec2.invalid/"]);
}
