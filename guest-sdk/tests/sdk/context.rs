//! HTTP, the cache and time.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::testing::{TestHost, form_of};
use rootstock_guest_sdk::{Code, Error, Method, Request, Response, encoding};

const URL: &str = "https://cloud.invalid";

#[test]
fn text_stays_text_in_paths_queries_and_forms() {
    let text = "a/b?c#d&e=f +%ü";
    let escaped = "a%2Fb%3Fc%23d%26e%3Df%20%2B%25%C3%BC";
    let request = Request::post(format!("{URL}/{}", encoding::escape(text)))
        .with_query("x", text)
        .with_query("y", "")
        .with_form([(text, text)]);
    assert_eq!(request.url, format!("{URL}/{escaped}?x={escaped}&y="));
    assert_eq!(form_of(&request)[text], text);
}

#[test]
fn a_url_that_would_lead_elsewhere_is_not_sent() {
    for url in ["ftp://a/", "https:///a", "https://a/b/../c", "https://a/b c", "https://a/b#c"] {
        let error = TestHost::new().context().send(&Request::get(url)).unwrap_err();
        assert_eq!((error.code, error.nothing_done), (Code::InvalidArgument, true), "{url}");
    }
}

#[test]
fn nothing_done_is_never_claimed_after_a_write() {
    let host = TestHost::new();
    host.serve(|_| Err(Error::unavailable("refused").nothing_done()));
    for (earlier, nothing_done) in [(Method::Get, true), (Method::Put, false)] {
        host.expect(earlier, URL, Response::new(200, ""));
        let context = host.context();
        context.send(&Request::new(earlier, URL)).unwrap();
        assert_eq!(context.send(&Request::put(URL)).unwrap_err().nothing_done, nothing_done);
    }
}

#[test]
fn retry_after_is_read_as_seconds_or_a_date() {
    let host = TestHost::new();
    let cases = [
        ("7", Some(7)),
        ("Tue, 01 Jan 2030 00:01:00 GMT", Some(60)),
        ("Mon, 01 Jan 2029 00:00:00 GMT", Some(0)),
        ("-1", None),
    ];
    for (header, seconds) in cases {
        host.expect(Method::Get, URL, Response::new(429, "").with_header("Retry-After", header));
        let error = host.context().send(&Request::get(URL)).unwrap().error();
        assert_eq!((error.throttled, error.retry_after), (true, seconds.map(Duration::from_secs)));
    }
}

#[test]
fn credentials_are_renewed_before_they_expire() {
    for (lifetime, renewed_after) in [(3600, 3300), (240, 120)] {
        let (host, fetches) = (TestHost::new(), Cell::new(0));
        let fetch = || Ok((fetches.replace(fetches.get() + 1), Duration::from_secs(lifetime)));
        let get = || host.context().credentials("token", fetch).unwrap();
        assert_eq!(get(), 0);
        host.advance(Duration::from_secs(renewed_after - 1));
        assert_eq!(get(), 0);
        host.advance(Duration::from_secs(1));
        assert_eq!(get(), 1);
    }
}

#[test]
fn a_failed_fetch_is_not_cached() {
    let context = TestHost::new().context();
    let cached = |outcome| context.cached("key", Duration::from_secs(60), || outcome);
    assert!(cached(Err(Error::internal("no"))).is_err());
    assert_eq!([cached(Ok(1)), cached(Ok(2))], [Ok(1), Ok(1)]);
}

#[test]
fn timestamps_are_read_with_fractions_and_offsets() {
    let expected = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_000));
    for text in ["2030-01-01T00:00:00.000Z", "2030-01-01T02:00:00.1234567+02:00"] {
        assert_eq!(encoding::parse_timestamp(text), expected);
    }
    assert_eq!(encoding::parse_timestamp("yesterday"), None);
}

#[test]
#[should_panic(expected = "never came")]
fn a_test_fails_if_its_script_is_not_used_up() {
    TestHost::new().expect(Method::Get, "/", Response::new(200, ""));
}
