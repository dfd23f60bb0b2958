use super::*;

const PRESERVE: &str = "node.machine.sapcloud.io/preserve";
const TAINT: &str = "node.machine.sapcloud.io/preserved";

#[tokio::test]
async fn a_failed_machine_is_drained_and_kept_until_its_preservation_ends() {
    let world = World::new().await;
    let _host = world.host().flag("machine-health-timeout", "1s").start().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let running = world.until_running(1).await.remove(0);
    let (machine, node) = (name(&running), node_of(&running));
    world.pod("tenant", &node).await;
    world
        .patch(Kind::Node, &node, json!({"metadata": {"annotations": {PRESERVE: "when-failed"}}}))
        .await;

    world.set_node_condition(&node, "KernelDeadlock", "True").await;
    let is_drained = |node: &Value| {
        text(&condition(node, "Preserved")["message"]).contains("drained successfully")
    };
    let kept = world.until_object(Kind::Node, &node, "it is drained", is_drained).await;
    assert!(has_taint(&kept, TAINT));
    assert_eq!(
        kept["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/scale-down-disabled"],
        "true"
    );
    assert!(!world.exists(Kind::Pod, "tenant").await);
    assert_eq!(phase(&world.get(Kind::Machine, machine).await), "Failed");
    assert_eq!(world.cloud.vms().len(), 1);

    let expired =
        json!({"status": {"currentStatus": {"preserveExpiryTime": "2020-01-01T00:00:00Z"}}});
    world.patch(Kind::Machine, &format!("{machine}/status"), expired).await;
    world.until_gone(Kind::Machine, machine).await;
    world.until_running(1).await;
}
