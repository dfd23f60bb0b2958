//! A live server's metadata follows its class.

use rootstock_sandbox::types::Progress;
use rootstock_tests::harness::{Operation, json, text};

use crate::tenant::*;

#[tokio::test]
async fn the_server_and_its_volume_follow_and_keep_the_keys_of_ownership_and_of_others() {
    let mut tenant = Tenant::with_volume().await;
    let (cluster_key, old_key) =
        (format!("kubernetes.io-cluster-{CLUSTER}"), "team.example: old key");
    tenant.spec["spec"]["tags"][old_key] = "1".into();
    tenant.spec["spec"]["tags"]["size"] = "small".into();
    let id = tenant.bring_up().await;
    let volume = tenant.cloud.volumes().remove(0);
    tenant.cloud.edit_server(&id, |server| server.shown["metadata"]["backup"] = "theirs".into());
    tenant.cloud.edit_volume(text(&volume["id"]), |it| it["metadata"]["backup"] = "theirs".into());

    let tags = json!({"kubernetes.io-cluster-b": "1", "kubernetes.io-role-node": "2", "size": "large", "new": ""});
    tenant.set(json!({"tags": tags}));
    let dropped = [old_key, &cluster_key, "rootstock.dev-cluster", "never-set"];
    assert_eq!(tenant.set_tags(&dropped).await.unwrap(), Progress::Done);
    let mut expected = json!({
        &cluster_key: "1", "kubernetes.io-role-node": "1", "rootstock.dev-cluster": MARK,
        "backup": "theirs", "size": "large", "new": "",
    });
    assert_eq!(tenant.cloud.servers()[0]["metadata"], expected);
    expected["rootstock.dev-origin"] = volume["metadata"]["rootstock.dev-origin"].clone();
    assert_eq!(tenant.cloud.volumes()[0]["metadata"], expected);

    let writes = tenant.cloud.count(Operation::Tag);
    assert_eq!(tenant.set_tags(&dropped).await.unwrap(), Progress::Done);
    assert_eq!(tenant.cloud.count(Operation::Tag), writes);
}

#[tokio::test]
async fn a_state_that_forbids_it_is_waited_out_and_a_wrong_tag_is_named() {
    let mut tenant = Tenant::new().await;
    let id = tenant.bring_up().await;
    tenant.cloud.edit_server(&id, |server| server.shown["status"] = "SHELVED".into());
    tenant.spec["spec"]["tags"]["new"] = "1".into();
    assert!(matches!(tenant.set_tags(&[]).await, Ok(Progress::Again(_))));
    tenant.spec["spec"]["tags"]["new"] = 1.into();
    assert_error(&tenant.set_tags(&[]).await.unwrap_err(), INVALID_ARGUMENT, "spec.tags");
}
