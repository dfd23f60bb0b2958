//! What a Machine says while its Node is late.

use crate::scenes::*;

fn never_joining(machines: &[&str]) -> World {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    machines.iter().for_each(|name| world.apply(machine(name)));
    world
}

#[test]
fn it_says_how_far_its_certificate_got() {
    let mut world = never_joining(&["m"]);
    world.run(mins(2));
    assert!(world.calls(Verb::ListSigningRequests).is_empty());
    let request = |name: &str, id: &str, status: Value| {
        let spec = json!({"username": format!("system:bootstrap:{id}")});
        json!({"metadata": {"name": name}, "spec": spec, "status": status})
    };
    world.apply_signing_request(request("foreign", "abcdef", json!({})));
    world.run(mins(2));
    assert_mentions(&world.description("m"), "no certificate was asked for");

    let id = world.names(Kind::Token)[0].replace("bootstrap-token-", "");
    let with = |kind: &str| json!({"conditions": [{"type": kind, "status": "True"}]});
    for (status, words) in [
        (json!({}), "csr-1 is not approved"),
        (with("Denied"), "csr-1 was refused"),
        (with("Approved"), "nothing signs it"),
        (with("Approved").with(json!({"certificate": "AA=="})), "has the certificate csr-1"),
    ] {
        world.apply_signing_request(request("csr-1", &id, status));
        world.run(secs(90));
        assert_mentions(&world.description("m"), words);
    }
    world.apply(node("stranger", "k3s://stranger"));
    world.run(secs(20));
    assert_mentions(&world.description("m"), "the Node stranger has come");
}

#[test]
fn one_list_a_minute_serves_all_machines() {
    let mut world = never_joining(&["a", "b", "c"]);
    world.run(mins(8));
    assert!(world.calls(Verb::ListSigningRequests).len() <= 5);
    assert_mentions(&world.description("c"), "no certificate was asked for");
}

#[test]
fn without_the_right_to_look_it_claims_nothing() {
    let mut world = never_joining(&["m"]);
    world.on(Verb::ListSigningRequests).refuse(403, "forbidden");
    world.run(mins(15));
    assert_eq!(world.calls(Verb::ListSigningRequests).len(), 1);
    assert_mentions(&world.description("m"), "waiting for its Node to join, until");
}
