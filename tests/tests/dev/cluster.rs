//! The control plane and the simulated kubelets, on which every other test relies.

use rootstock_tests::harness::*;

async fn until_ready_is(world: &World, node: &str, status: &str) -> Value {
    let is_so = |node: &Value| {
        let mut conditions = items(&node["status"]["conditions"]).iter();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == status)
    };
    world.until_object(Kind::Node, node, &format!("has Ready {status}"), is_so).await
}

#[tokio::test]
async fn a_kubelet_registers_goes_unknown_and_comes_back() {
    let world = World::new().await;
    let (node, taint) = (world.unique("node"), json!({"key": "new", "effect": "NoSchedule"}));
    world.kubelets.configure(|settings| settings.startup_taints = vec![taint.clone()]);
    world.kubelets.boot(Boot::new(&node, "aws:///eu-west-1a/i-1"));
    let registered = until_ready_is(&world, &node, "True").await;
    assert_eq!(
        registered["spec"],
        json!({"providerID": "aws:///eu-west-1a/i-1", "taints": [taint]})
    );
    let leases = world.api.in_namespace("kube-node-lease");
    until("it has a lease", async || leases.get(Kind::Lease, &node).await.unwrap()).await;

    world.kubelets.stop(&node);
    until_ready_is(&world, &node, "Unknown").await;
    world.kubelets.resume(&node);
    until_ready_is(&world, &node, "True").await;
}

#[tokio::test]
async fn only_a_running_kubelet_finishes_a_deleted_pod() {
    let world = World::new().await;
    let node = world.unique("node");
    world.kubelets.boot(Boot::new(&node, ""));
    world.pod("app", &node).await;
    world.kubelets.stop(&node);
    world.delete(Kind::Pod, "app").await;
    holds("the pod stays", secs(2), async || world.exists(Kind::Pod, "app").await).await;
    world.kubelets.resume(&node);
    world.until_gone(Kind::Pod, "app").await;
}

#[tokio::test]
async fn a_kubelet_joins_only_with_a_valid_bootstrap_token() {
    let world = World::new().await;
    let (node, id, secret) = (world.unique("node"), &world.namespace[1..], "0123456789abcdef");
    let bootstrap_token = Some(format!("{id}.{secret}"));
    world.kubelets.boot(Boot { bootstrap_token, ..Boot::new(&node, "") });
    holds("it stays out", secs(2), async || !world.exists(Kind::Node, &node).await).await;

    let entries =
        [("token-id", id), ("token-secret", secret), ("usage-bootstrap-authentication", "true")];
    let mut token = manifests::secret(&format!("bootstrap-token-{id}"), &entries);
    token["type"] = "bootstrap.kubernetes.io/token".into();
    token["metadata"]["namespace"] = "kube-system".into();
    world.apply(token).await;
    until_ready_is(&world, &node, "True").await;
}

#[tokio::test]
async fn a_user_may_do_only_what_is_granted() {
    let world = World::new().await;
    let user = world.api.with_token(&world.token("reader").await);
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    world.grant("reader", Some(&world.namespace), rules).await;
    until("pods can be listed", async || user.list(Kind::Pod).await).await;
    assert_eq!(Refusal::status_of(&user.list(Kind::Secret).await.unwrap_err()), Some(403));
}

#[tokio::test]
async fn real_controllers_place_pods_and_objects_outlive_the_api_server() {
    let world = World::with_controllers().await;
    world.kubelets.boot(Boot::new("only", ""));
    let labels = json!({"app": "web"});
    let pod = json!({"containers": [{"name": "main", "image": "none.invalid/web"}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
    world
        .apply(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}))
        .await;
    let is_ready = |deployment: &Value| deployment["status"]["readyReplicas"] == 2;
    world.until_object(Kind::Deployment, "web", "is ready", is_ready).await;

    world.plane.stop_api_server();
    assert_eq!(Refusal::status_of(&world.api.list(Kind::Pod).await.unwrap_err()), None);
    world.plane.start_api_server().await.unwrap();
    assert_eq!(world.list(Kind::Pod).await.len(), 2);
}
