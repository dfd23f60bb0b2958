//! What the services' refusals come to.

use rootstock_sandbox::types::VmState;
use rootstock_tests::harness::{Fault, json, until};
use rootstock_tests::openstack::{NETWORKS, Refusal, SUBNETS};

use crate::tenant::*;

#[tokio::test]
async fn each_refusal_has_its_code_and_a_definite_one_leaves_no_port() {
    let mut tenant = Tenant::new().await;
    for (call, status, kind, message, code) in [
        ("POST /servers", 403, "forbidden", "Quota exceeded for cores", RESOURCE_EXHAUSTED),
        ("POST /servers", 403, "forbidden", "Policy doesn't allow it", PERMISSION_DENIED),
        ("POST /servers", 400, "badRequest", "Something else", INVALID_ARGUMENT),
        ("POST /servers", 404, "", "no such route", INTERNAL),
        ("POST /servers", 413, "", "Request Entity Too Large", INTERNAL),
        ("POST /servers", 429, "", "Too Many Requests", UNAVAILABLE),
        ("POST /servers", 401, "error", "requires authentication", UNAUTHENTICATED),
        ("POST /ports", 409, "OverQuota", "Quota exceeded: ['port']", RESOURCE_EXHAUSTED),
        ("POST /ports", 409, "IpAddressGenerationFailure", "No more", RESOURCE_EXHAUSTED),
        ("POST /ports", 409, "Conflict", "Try again", ABORTED),
        ("PUT /ports/ID/tags", 403, "PolicyNotAuthorized", "disallowed", PERMISSION_DENIED),
        ("GET /flavors/detail", 503, "", "Service Unavailable", UNAVAILABLE),
    ] {
        tenant.cloud.mend();
        tenant.cloud.inject(call, Fault::Refuse(Refusal::new(status, kind, message)));
        // A new Secret has nothing cached.
        tenant.set_secret(&[("round", &status.to_string())]);
        let error = tenant.create().await.unwrap_err();
        assert_error(&error, code, message);
        assert_eq!((error.throttled, error.nothing_done), (status == 429, true), "{error:?}");
        assert_eq!(tenant.cloud.counts(), [0; 3], "{error:?}");
    }
}

#[tokio::test]
async fn cinders_quota_is_no_throttling() {
    let mut tenant = Tenant::with_volume().await;
    let refusal = Refusal::new(413, "overLimit", "VolumeLimitExceeded");
    tenant
        .cloud
        .inject("POST /volumes", Fault::Refuse(Refusal { retry_after: Some(0), ..refusal }));
    let error = tenant.create().await.unwrap_err();
    assert_eq!((error.code, error.throttled, error.retry_after), (RESOURCE_EXHAUSTED, false, None));
}

#[tokio::test]
async fn a_refusal_that_points_to_another_launch_keeps_the_port() {
    for refusal in [
        Refusal::new(409, "conflictingRequest", "Port 7 is still in use."),
        Refusal::new(400, "badRequest", "Invalid volume: status must be available to reserve"),
    ] {
        let mut tenant = Tenant::new().await;
        tenant.cloud.inject("POST /servers", Fault::Refuse(refusal));
        assert_eq!(tenant.create_step().await.unwrap().vm, None);
        assert_eq!(tenant.cloud.counts(), [0, 1, 0]);
    }
}

#[tokio::test]
async fn what_the_cloud_lacks_is_named_by_its_field() {
    let mut tenant = Tenant::new().await;
    tenant.cloud.configure(|settings| {
        let images = settings.offered.get_mut("images").unwrap();
        images.extend(["a", "b"].map(|id| json!({"id": id, "name": "twice"})));
    });
    let (usual, only_storage) = (tenant.spec.clone(), json!([{"id": NETWORKS[1]}]));
    for (change, field) in [
        (json!({"region": "west"}), "region"),
        (json!({"availabilityZone": "none"}), "availabilityZone"),
        (json!({"flavorName": "m"}), "flavorName"),
        (json!({"keyName": "none"}), "keyName"),
        (json!({"imageName": "none"}), "imageName"),
        (json!({"imageName": "twice"}), "imageName"),
        (json!({"imageID": "none"}), "imageID"),
        (json!({"securityGroups": ["nodes", "none"]}), "securityGroups[1]"),
        (json!({"securityGroups": [SUBNETS[0]]}), "securityGroups"),
        (json!({"networkID": "none"}), "networkID"),
        (json!({"networkID": null, "networks": [{"name": "none"}]}), "networks[0].name"),
        (json!({"subnetIDs": ["none"]}), "subnetIDs"),
        (json!({"subnetIDs": [SUBNETS[2]]}), "subnetIDs"),
        (json!({"networkID": null, "networks": only_storage}), "subnetIDs"),
        (json!({"serverGroupID": "none"}), "serverGroupID"),
        (json!({"rootDiskSize": 9, "rootDiskType": "none"}), "rootDiskType"),
    ] {
        tenant.spec = usual.clone();
        tenant.set(change);
        let code = if field == "flavorName" { RESOURCE_EXHAUSTED } else { INVALID_ARGUMENT };
        let error = tenant.create().await.unwrap_err();
        assert_error(&error, code, &format!("providerSpec.spec.{field}"));
        assert!(error.nothing_done && tenant.cloud.counts() == [0; 3], "{error:?}");
    }
}

#[tokio::test]
async fn a_build_that_finds_no_host_is_done_and_terminal() {
    let mut tenant = Tenant::with_volume().await;
    tenant.cloud.configure(|it| it.build_faults.push("No valid host was found.".into()));
    let vm = tenant.create().await.unwrap();
    assert_eq!((vm.state, vm.reason_code), (VmState::Terminal, Some(RESOURCE_EXHAUSTED)));
    tenant.delete().await.unwrap();
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn a_volume_that_fails_is_reported_and_made_anew() {
    let mut tenant = Tenant::with_volume().await;
    tenant.cloud.configure(|settings| settings.failing_volumes = 1);
    assert_error(&tenant.create().await.unwrap_err(), INTERNAL, "it is in error");
    tenant.bring_up().await;
    until("one volume is left", async || tenant.cloud.counts() == [1; 3]).await;
}

#[tokio::test]
async fn a_404_that_is_not_novas_proves_nothing() {
    let mut tenant = Tenant::new().await;
    tenant.bring_up().await;
    tenant.cloud.inject("GET /servers/ID", Fault::Refuse(Refusal::new(404, "", "no route")));
    assert_eq!(tenant.status().await.unwrap_err().code, INTERNAL);
    assert_eq!(tenant.delete().await.unwrap_err().code, INTERNAL);
    assert_eq!(tenant.create().await.unwrap_err().code, INTERNAL);
    assert_eq!(tenant.cloud.counts(), [1, 1, 0]);
}
