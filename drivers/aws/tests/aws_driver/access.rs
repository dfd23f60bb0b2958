//! Endpoints, credentials and signatures.

use std::time::Duration;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{Class, Code, Driver, Method, Response, testing::TestHost};
use serde_json::json;

use crate::script::*;

const TOKEN_FILE: &str = "workloadIdentityTokenFile";

fn federated(region: &str) -> Class {
    class(json!({"region": region}))
        .with_secret(TOKEN_FILE, "/token")
        .with_secret("roleARN", "arn:r")
}

/// Scripts an exchange for credentials that last until 01:00.
fn expect_exchange<'a>(host: &'a TestHost, web_token: &str) -> &'a TestHost {
    let content = "<AssumeRoleWithWebIdentityResult><Credentials>\
        <AccessKeyId>SESSIONKEY</AccessKeyId><SecretAccessKey>session-hush</SecretAccessKey>\
        <SessionToken>session/token+==</SessionToken><Expiration>2030-01-01T01:00:00Z</Expiration>\
        </Credentials></AssumeRoleWithWebIdentityResult>";
    host.set_token_file(TOKEN_FILE, web_token).reply("AssumeRoleWithWebIdentity", content)
}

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
        list(expect_exchange(&host, "web"), &federated(region));
        assert_eq!(
            urls(&host),
            ["sts", "ec2"].map(|each| format!("https://{each}.{region}.{domain}/"))
        );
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
        list(expect_exchange(&host, "web"), &federated(region));
        let patterns = ["sts", "ec2"].map(|service| format!("https://{service}{expected}"));
        assert!(patterns.iter().all(|pattern| Aws::describe().hosts.contains(pattern)));
        assert_eq!(urls(&host), patterns.map(|pattern| pattern.replace('*', region) + "/"));
    }
}

#[test]
fn the_operator_can_set_one_endpoint_or_both() {
    let host = TestHost::new();
    host.set_env("AWS_ENDPOINT_URL", "http://both.invalid/");
    host.set_env("AWS_ENDPOINT_URL_EC2", "https://EC2.invalid:443");
    list(expect_exchange(&host, "web"), &federated("eu-west-1"));
    assert_eq!(urls(&host), ["http://both.invalid/", "https://ec2.invalid/"]);
}

#[test]
fn signatures_equal_those_of_awss_own_signer() {
    for endpoint in ["", "http://proxy.invalid:8080/ec2"] {
        for (key_id, secret, token) in
            [("KEYID", "hush", None), ("SESSIONKEY", "session-hush", Some("session/token+=="))]
        {
            let host = TestHost::new();
            host.set_env("AWS_ENDPOINT_URL", endpoint).advance(Duration::from_secs(754));
            match token {
                Some(_) => list(expect_exchange(&host, "web"), &federated("eu-west-1")),
                None => list(&host, &class(json!({}))),
            }
            let request = host.requests().pop().unwrap();
            let token = token.map(String::from);
            let identity =
                aws_credential_types::Credentials::new(key_id, secret, token, None, "").into();
            let params =
                SigningParams::builder().identity(&identity).region("eu-west-1").name("ec2");
            let params = params.time(host.context().now()).settings(SigningSettings::default());
            let body = SignableBody::Bytes(&request.body);
            let signable = SignableRequest::new("POST", &request.url, std::iter::empty(), body);
            let signed = sign(signable.unwrap(), &params.build().unwrap().into()).unwrap();
            assert!(signed.output().headers().any(|(name, _)| name == "authorization"));
            for (name, value) in signed.output().headers() {
                assert_eq!(request.header(name), Some(value));
            }
        }
    }
}

#[test]
fn a_blank_key_gives_way_to_its_alias_and_never_to_the_environment() {
    let host = TestHost::new();
    host.set_env("AWS_ACCESS_KEY_ID", "AMBIENT");
    let blank = class(json!({})).with_secret("providerAccessKeyId", " ");
    assert_eq!(Aws::list(&host.context(), &blank).unwrap_err().code, Code::InvalidArgument);
    list(&host, &blank.with_secret("accessKeyID", "ALIAS\n"));
    assert!(host.requests()[0].header("authorization").unwrap().contains("Credential=ALIAS/"));
}

#[test]
fn session_credentials_are_kept_until_shortly_before_they_expire() {
    let (host, class) = (TestHost::new(), federated("eu-west-1"));
    list(expect_exchange(&host, "first\n"), &class);
    host.advance(Duration::from_mins(54));
    list(&host, &class);
    host.advance(Duration::from_mins(2));
    list(expect_exchange(&host, "second"), &class);

    let forms = host.forms();
    let tokens: Vec<_> = forms.iter().filter_map(|form| form.get("WebIdentityToken")).collect();
    assert_eq!(tokens, ["first", "second"]);
    assert_eq!(
        (&*forms[0]["RoleArn"], host.requests()[0].header("authorization")),
        ("arn:r", None)
    );
}

#[test]
fn refusals_of_sts_have_their_codes() {
    for (aws_code, expected) in [
        ("InvalidIdentityToken", Code::Unauthenticated),
        ("ExpiredTokenException", Code::Unauthenticated),
        ("IDPRejectedClaim", Code::Unauthenticated),
        ("AccessDenied", Code::PermissionDenied),
        ("IDPCommunicationError", Code::Unavailable),
    ] {
        let host = TestHost::new();
        let body = format!("<ErrorResponse><Error><Code>{aws_code}</Code></Error></ErrorResponse>");
        host.set_token_file(TOKEN_FILE, "web").expect(
            Method::Post,
            "sts",
            Response::new(400, body),
        );
        let error = Aws::list(&host.context(), &federated("eu-west-1")).unwrap_err();
        assert_eq!((error.code, error.nothing_done), (expected, true), "{aws_code}");
    }
}
