//! Which cluster is used for what, and with which credentials.

use rootstock_tests::harness::*;

use crate::gardener::grant_target;

#[tokio::test]
async fn nodes_live_in_a_separate_cluster_whose_token_file_rotates() {
    let (control, target) = tokio::join!(World::new(), World::private());
    control.driver("fake", target.cloud.driver_settings(), None).await;
    control.fake_class("small", json!({})).await;
    control.deployment("pool", "small", 1).await;
    for user in ["old", "new"] {
        grant_target(&target, user).await;
    }
    let old_token = target.token("old").await;
    target.write("token", format!("{old_token}\n"));
    let kubeconfig = target.plane.kubeconfig(target.plane.url(), "", "default");
    let mut kubeconfig: Value = serde_json::from_str(&kubeconfig).unwrap();
    kubeconfig["users"][0]["user"] = json!({"tokenFile": "token"});
    let kubeconfig = target.write("rotating.kubeconfig", kubeconfig.to_string());
    let _host = control.host().flag("target-kubeconfig", kubeconfig.display()).start().await;

    let machine = control.until_running(1).await.remove(0);
    let node = text(&machine["metadata"]["labels"]["node"]);
    assert!(target.exists(Kind::Node, node).await && !control.exists(Kind::Node, node).await);

    target.write("token", target.token("new").await);
    target.delete(Kind::ServiceAccount, "old").await;
    let old_user = target.api.with_token(&old_token);
    until("the old token is refused", async || old_user.list(Kind::Node).await.is_err()).await;
    control.scale("pool", 2).await;
    control.until_running(2).await;
    control.scale("pool", 0).await;
    control.until_running(0).await;
    assert!(target.cloud.live_vms().is_empty() && target.list(Kind::Node).await.is_empty());
}

#[tokio::test]
async fn without_a_target_cluster_vms_are_made_and_deleted_and_no_node_is_asked_for() {
    let world = World::new().await;
    world.fake_class("small", json!({"faults": {"neverJoins": true}})).await;
    let machine = world.machine("alone", "small").await;
    let proxy = world.proxy().await;
    let _host = world.host().through(&proxy).flag("target-kubeconfig", "none").start().await;

    let available = world.until_phase(&machine, "Available").await;
    assert!(!items(&available["status"]["addresses"]).is_empty());
    assert!(world.cloud.vm(&machine).unwrap().user_data.contains("<<BOOTSTRAP_TOKEN>>"));
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());

    let mut elsewhere = proxy.requests();
    elsewhere
        .retain(|request| !request.path.contains(&format!("/namespaces/{}/", world.namespace)));
    assert!(elsewhere.is_empty(), "{elsewhere:#?}");
}
