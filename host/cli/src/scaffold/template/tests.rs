use rootstock_guest_sdk::testing::{TestHost, json_of};
use serde_json::Value;

use super::*;

fn class() -> Class {
    Class::new("small", json!({"cluster": "a b", "image": "linux", "size": "small"}))
}

fn server(id: &str) -> Value {
    json!({"id": id, "name": "m", "state": "running", "createdAt": "2030-01-01T00:00:00Z"})
}

#[test]
fn a_launch_carries_the_idempotency_key() {
    let (host, machine) = (TestHost::new(), Machine::new("m"));
    host.expect(Method::Post, "/servers", Response::new(201, server("7")));

    let launch = Launch::new("user data").known_absent();
    let step = Cloud::create(&host.context(), &class(), &machine, &launch).unwrap();

    assert_eq!(step.vm.unwrap().provider_id, provider_id("7"));
    let request = &host.requests()[0];
    assert_eq!(request.header("idempotency-key"), Some(machine.idempotency_key.as_str()));
    assert_eq!(json_of(request)["size"], "small");
}

#[test]
fn a_lost_reply_leaves_the_outcome_open_and_the_repeat_finds_the_server() {
    let (host, machine) = (TestHost::new(), Machine::new("m"));
    host.expect_lost_reply(Method::Post, "/servers");
    host.expect(Method::Get, "name=m", Response::new(200, json!({"servers": [server("7")]})));
    let create = |launch| Cloud::create(&host.context(), &class(), &machine, &launch);

    assert!(!create(Launch::new("user data").known_absent()).unwrap_err().nothing_done);
    assert_eq!(create(Launch::new("user data")).unwrap().vm.unwrap().provider_id, provider_id("7"));
}

#[test]
fn an_outage_is_not_taken_for_absence() {
    let host = TestHost::new();
    host.expect(Method::Get, "/servers/7", Response::new(503, "try later"));
    let machine = Machine::new("m").with_provider_id(provider_id("7"));

    let error = Cloud::status(&host.context(), &class(), &machine).unwrap_err();

    assert_eq!(error.code, Code::Unavailable);
}

#[test]
fn a_listing_follows_every_page() {
    let host = TestHost::new();
    let first = json!({"servers": [server("1")], "next": "1"});
    host.expect(Method::Get, "cluster=a%20b", Response::new(200, first));
    host.expect(Method::Get, "after=1", Response::new(200, json!({"servers": [server("2")]})));

    assert_eq!(Cloud::list(&host.context(), &class()).unwrap().len(), 2);
}

#[test]
fn a_wrong_field_is_named_and_does_not_block_deletion() {
    let host = TestHost::new();
    let mut class = class();
    class.provider_spec = json!({"cluster": "a", "image": "linux", "size": 4}).to_string();
    host.expect(Method::Get, "name=m", Response::new(200, json!({"servers": [server("7")]})));
    host.expect(Method::Delete, "/servers/7", Response::new(204, ""));

    assert_eq!(Cloud::validate(&host.context(), &class).errors[0].path, "providerSpec.size");
    let step = Cloud::delete(&host.context(), &class, &Machine::new("m")).unwrap();
    assert_eq!(step, DeleteStep::deleted(vec![provider_id("7")]));
}
