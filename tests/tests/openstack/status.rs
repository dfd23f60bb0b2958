//! States, batches, initialization and drift.

use rootstock_sandbox::types::{Progress, VmState};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Fault, Value, json, text};
use rootstock_tests::openstack::{NETWORKS, Refusal, SUBNETS, ZONES};

use crate::tenant::*;

#[tokio::test]
async fn only_what_can_never_run_again_is_terminal() {
    use VmState::*;
    let mut tenant = Tenant::new().await;
    let id = tenant.bring_up().await;
    let usual = tenant.cloud.servers().remove(0);
    let failed = |message: &str, launched: Value| json!({"status": "ERROR", "fault": {"message": message}, "OS-SRV-USG:launched_at": launched});
    let no_host = "No valid host was found. There are not enough hosts available.";
    let by_status = [
        ("BUILD", Starting),
        ("HARD_REBOOT", Running),
        ("RESCUE", Running),
        ("OF_A_LATER_RELEASE", Running),
        ("SHUTOFF", Stopped),
        ("PAUSED", Stopped),
        ("SUSPENDED", Stopped),
        ("SHELVED", Stopped),
        ("SHELVED_OFFLOADED", Stopped),
        ("SOFT_DELETED", Stopped),
        ("DELETED", Terminal),
    ];
    let by_status = by_status.map(|(status, state)| (json!({"status": status}), state, None));
    for (fields, state, code) in by_status.into_iter().chain([
        (json!({"OS-EXT-STS:task_state": "deleting"}), Terminal, None),
        (failed(no_host, Value::Null), Terminal, Some(RESOURCE_EXHAUSTED)),
        (failed("Exceeded maximum number of retries.", Value::Null), Terminal, Some(INTERNAL)),
        (failed(no_host, "2026-01-01T00:00:00.000000".into()), Running, Some(INTERNAL)),
    ]) {
        tenant.cloud.edit_server(&id, |server| {
            server.shown = usual.clone();
            server.shown.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        });
        let vm = tenant.vm().await;
        assert_eq!((vm.state, vm.reason_code), (state, code), "{fields}");
        assert!(vm.reason.unwrap_or_default().contains(text(&fields["fault"]["message"])));
    }
}

#[tokio::test]
async fn a_batch_costs_a_few_calls_and_each_miss_is_confirmed() {
    let tenant = Tenant::new().await;
    let names = Vec::from_iter((0..150).map(|number| format!("pool-{number}")));
    let vms = Vec::from_iter(names.iter().map(|name| tenant.cloud.plant(name, &tenant.spec)));
    let mut machines = Vec::from_iter(vms.iter().map(|vm| machine(&vm.machine, Some(&vm.id))));
    machines[5].provider_id = None;
    machines.push(machine("pool-new", None));
    tenant.cloud.reclaim(&vms[0]);
    tenant.cloud.edit_server(&vms[1].id, |server| server.is_cell_down = true);
    tenant.cloud.edit_server(&vms[2].id, |server| server.shown["name"] = "renamed".into());

    let answers = tenant.statuses(&machines).await;
    assert_eq!((&answers[0], &answers[150]), (&Ok(None), &Ok(None)));
    assert_eq!(answers[1].as_ref().unwrap_err().code, UNAVAILABLE);
    for (answer, vm) in answers.into_iter().zip(&vms).skip(2) {
        let found = answer.unwrap().unwrap();
        assert_eq!((server_id(&found), found.initialized), (vm.id.clone(), true));
    }
    // The sign-in, then servers, ports and flavors.
    assert_eq!((tenant.cloud.count("GET /servers/ID"), tenant.cloud.calls().len()), (3, 3 + 4));
}

#[tokio::test]
async fn a_servers_end_shows_while_neutron_is_down() {
    let mut tenant = Tenant::new().await;
    let id = tenant.bring_up().await;
    tenant.cloud.inject("GET /ports", Fault::Refuse(Refusal::new(503, "", "down")));
    assert_eq!(tenant.status().await.unwrap_err().code, UNAVAILABLE);
    tenant.cloud.edit_server(&id, |server| server.shown["status"] = "DELETED".into());
    assert_eq!(tenant.vm().await.state, VmState::Terminal);
}

#[tokio::test]
async fn initialization_adds_what_is_missing_and_keeps_what_is_there() {
    let mut tenant = Tenant::new().await;
    tenant.set(json!({"podNetworkCIDRs": ["100.96.0.0/11", "fd00:10::/56"]}));
    tenant.machine = machine(NAME, Some(&tenant.cloud.plant(NAME, &tenant.spec).id));
    tenant.set(json!({"podNetworkCIDRs": ["100.96.0.0/11", "FD00:0010::/56"]}));
    let port = tenant.cloud.ports().remove(0);
    assert!(!tenant.vm().await.initialized);

    let changed = Refusal::new(412, "RevisionNumberConstraintFailed", "it has changed");
    tenant.cloud.inject_times(1, "PUT /ports/ID", Fault::Refuse(changed));
    assert_ne!(tenant.initialize_step().await.unwrap(), Progress::Done);
    for _ in 0..2 {
        assert_eq!(tenant.initialize_step().await.unwrap(), Progress::Done);
    }
    let writes = tenant.cloud.requests("PUT /ports/ID");
    let pairs = json!([port["allowed_address_pairs"][0], {"ip_address": "100.96.0.0/11"}]);
    assert_eq!((writes.len(), &writes[1].body["port"]["allowed_address_pairs"]), (2, &pairs));
    assert_eq!(writes[1].if_match, Some(format!("revision_number={}", port["revision_number"])));
    assert!(tenant.vm().await.initialized);

    let unfiltered = json!({"port_security_enabled": false, "allowed_address_pairs": []});
    tenant.cloud.edit_port(text(&port["id"]), unfiltered);
    assert_eq!(tenant.initialize_step().await.unwrap(), Progress::Done);
    assert!(tenant.vm().await.initialized);
}

#[tokio::test]
async fn drift_names_each_field_that_the_server_contradicts() {
    let mut tenant = Tenant::new().await;
    tenant.bring_up().await;
    let usual = tenant.spec.clone();
    for (change, field) in [
        (
            json!({"imageName": "a-later-linux", "securityGroups": [], "useConfigDrive": false}),
            None,
        ),
        (json!({"flavorName": "m1"}), Some("flavorName")),
        (json!({"imageID": "another"}), Some("imageID")),
        (json!({"availabilityZone": ZONES[1]}), Some("availabilityZone")),
        (json!({"keyName": "key-2"}), Some("keyName")),
        (json!({"useConfigDrive": true}), Some("useConfigDrive")),
        (json!({"securityGroups": ["nodes", "extra"]}), Some("securityGroups")),
        (json!({"subnetIDs": [SUBNETS[1]]}), Some("subnetIDs")),
        (json!({"networkID": NETWORKS[1]}), Some("networkID")),
    ] {
        tenant.spec = usual.clone();
        tenant.set(change);
        let drift = field.map(|field| ("drift".to_owned(), format!("spec.{field}")));
        assert_eq!(tenant.vm().await.extensions, Vec::from_iter(drift));
    }
}

#[tokio::test]
async fn a_flavor_that_is_made_anew_is_no_drift_and_is_found_again() {
    let mut tenant = Tenant::new().await;
    let first = tenant.bring_up().await;
    tenant.cloud.configure(|it| it.offered.get_mut("flavors").unwrap()[0]["id"] = "anew".into());
    tenant.machine = machine("worker-2", None);
    assert_error(&tenant.create().await.unwrap_err(), INVALID_ARGUMENT, "spec.flavorName");
    tenant.bring_up().await;
    tenant.machine = machine(NAME, Some(&first));
    assert_eq!(tenant.vm().await.extensions, []);
}
