//! What the driver does as time passes. The rest is tested against the simulator.

use std::time::Duration;

use rootstock_driver_openstack::OpenStack;
use rootstock_guest_sdk::{
    Class, Code, Driver, Launch, Machine, Method, Response, testing::TestHost,
};
use serde_json::{Value, json};

const ORIGIN: &str = "https://cloud.test";

fn tags() -> Value {
    json!({"kubernetes.io-cluster-a": "1", "kubernetes.io-role-node": "1"})
}

fn class() -> Class {
    let spec = json!({
        "region": "r", "availabilityZone": "z", "flavorName": "f", "keyName": "k", "imageID": "i",
        "networkID": "n", "podNetworkCidr": "10.0.0.0/8", "rootDiskType": "t", "tags": tags(),
    });
    let mut class = Class::new("class", json!({"spec": spec}));
    let catalog = json!({"compute": ORIGIN, "network": ORIGIN, "volumev3": ORIGIN});
    class.extensions.insert("catalog".into(), catalog.to_string());
    class
}

/// A cloud that never changes. `holdings` has its collections, and perhaps the one `server`.
fn cloud(holdings: Value) -> TestHost {
    let mut all = json!({"flavors": [{"id": "1", "name": "f", "disk": 9}], "servers": [], "ports": [], "volumes": []});
    all.as_object_mut().unwrap().extend(holdings.as_object().unwrap().clone());
    let host = TestHost::new();
    host.serve(move |request| {
        Ok(match request.method {
            Method::Get if request.url.ends_with("/servers/s") && all["server"].is_null() => {
                Response::new(404, json!({"itemNotFound": {"message": "no such server"}}))
            }
            Method::Get => Response::new(200, &all),
            Method::Post => Response::new(202, json!({"volume": {"id": "new"}})),
            _ => Response::new(204, ""),
        })
    });
    host
}

fn deletions(host: &TestHost) -> Vec<String> {
    let requests = host.requests().into_iter().filter(|it| it.method == Method::Delete);
    requests.map(|request| request.url.rsplit('/').next().unwrap().to_owned()).collect()
}

fn volume(status: &str) -> Value {
    json!([{"id": "v", "name": "m", "status": status, "metadata": tags()}])
}

/// What `step` has deleted at first, after 59 s and after 61 s.
fn deletions_over_a_minute(host: &TestHost, step: impl Fn()) -> [Vec<String>; 3] {
    [0, 59, 2].map(|seconds| {
        host.advance(Duration::from_secs(seconds));
        step();
        deletions(host)
    })
}

fn create(host: &TestHost) {
    OpenStack::create(&host.context(), &class(), &Machine::new("m"), &Launch::new("#")).unwrap();
}

#[test]
fn a_port_goes_after_a_minute_even_if_the_clouds_clock_is_far_ahead() {
    let host =
        cloud(json!({"ports": [{"id": "p", "name": "m", "created_at": "2040-01-01T00:00:00Z"}]}));
    assert_eq!(deletions_over_a_minute(&host, || create(&host)), [vec![], vec![], vec!["p"]]);
}

#[test]
fn a_volume_that_is_reserved_for_no_server_is_freed_after_a_minute() {
    let attachments = json!([{"id": "a", "volume_id": "v", "instance": "s"}]);
    let host = cloud(json!({"volumes": volume("reserved"), "attachments": attachments}));
    assert_eq!(deletions_over_a_minute(&host, || create(&host)), [vec![], vec![], vec!["a"]]);
}

#[test]
fn a_deletion_that_stalls_is_asked_for_again_each_minute() {
    let host = cloud(json!({"server": {"id": "s", "OS-EXT-STS:task_state": "deleting"}}));
    let machine = Machine::new("m").with_provider_id("openstack:///r/s");
    let delete = || drop(OpenStack::delete(&host.context(), &class(), &machine).unwrap());
    assert_eq!(deletions_over_a_minute(&host, delete), [vec!["s"], vec!["s"], vec!["s", "s"]]);
}

#[test]
fn a_volume_that_stays_busy_is_reported() {
    let host = cloud(json!({"volumes": volume("creating")}));
    let delete = || OpenStack::delete(&host.context(), &class(), &Machine::new("m"));
    delete().unwrap();
    host.advance(Duration::from_mins(11));
    let error = delete().unwrap_err();
    assert_eq!(
        (error.code, &*error.message),
        (Code::FailedPrecondition, "volume v is still creating")
    );
}
