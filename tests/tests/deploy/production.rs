//! The chart's settings for placement, security and a remote target.

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_api::keys::STARTUP_TAINT;
use rootstock_tests::harness::*;

use crate::chart::{NAME, args, helm, install, render};

fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = Vec::from_iter(objects.iter().filter(|it| it["kind"] == kind));
    assert_eq!(found.len(), 1, "{kind}");
    found[0]
}

async fn pod_spec(world: &World, command: &[&str], values: Value) -> Value {
    let rendered = helm(world, command, values).await.success();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    only(&objects, "Deployment")["spec"]["template"]["spec"].clone()
}

#[tokio::test]
async fn replicas_part_on_nodes_that_still_have_the_startup_taint_and_are_evicted_one_by_one() {
    let world = World::with_controllers().await;
    let taint = json!({"key": STARTUP_TAINT, "effect": "NoSchedule"});
    world.kubelets.configure(|settings| settings.startup_taints = vec![taint]);
    for node in ["a", "b"] {
        world.kubelets.boot(Boot::new(node, ""));
        let has_one_taint = |node: &Value| items(&node["spec"]["taints"]).len() == 1;
        world.until_object(Kind::Node, node, "has just that taint", has_one_taint).await;
    }
    install(&world, json!({})).await;
    let is_whole = |budget: &Value| budget["status"]["disruptionsAllowed"] == 1;
    world.until_object(Kind::PodDisruptionBudget, NAME, "allows one eviction", is_whole).await;
    let pods = world.list(Kind::Pod).await;
    assert_ne!(pods[0]["spec"]["nodeName"], pods[1]["spec"]["nodeName"]);

    for node in ["a", "b"] {
        world.patch(Kind::Node, node, json!({"spec": {"unschedulable": true}})).await;
    }
    let evict = async |pod: &Value| {
        let path = world.api.path(Kind::Pod, &format!("{}/eviction", name(pod)));
        let metadata = json!({"name": name(pod)});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
        world.api.send(Method::POST, &path, Some(&eviction)).await
    };
    evict(&pods[0]).await.unwrap();
    assert_eq!(Refusal::status_of(&evict(&pods[1]).await.unwrap_err()), Some(429));
}

#[tokio::test]
async fn a_setting_replaces_its_own_field_and_leaves_the_others() {
    let world = World::new().await;
    let spread = json!({"maxSkew": 2, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"});
    let values = json!({
        "podSecurityContext": {"runAsUser": 1000, "fsGroup": null},
        "securityContext": {"readOnlyRootFilesystem": false},
        "tolerations": [{"key": "mine", "operator": "Exists"}],
        "affinity": {"nodeAffinity": null},
        "topologySpreadConstraints": [spread],
    });
    let spec = install(&world, values).await["spec"].take();
    let seccomp = json!({"type": "RuntimeDefault"});
    assert_eq!(
        spec["securityContext"],
        json!({"runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 65532, "seccompProfile": seccomp})
    );
    let context = &spec["containers"][0]["securityContext"];
    assert_eq!(context["readOnlyRootFilesystem"], false);
    assert_eq!(context["capabilities"]["drop"], json!(["ALL"]));
    let tolerated = Vec::from_iter(items(&spec["tolerations"]).iter().map(|it| text(&it["key"])));
    assert_eq!(tolerated, [STARTUP_TAINT, "node-role.kubernetes.io/control-plane", "mine"]);
    assert_eq!(Vec::from_iter(spec["affinity"].as_object().unwrap().keys()), ["podAntiAffinity"]);
    let [constraint] = items(&spec["topologySpreadConstraints"]) else { panic!("{spec}") };
    assert_eq!(constraint["topologyKey"], "rack");
    assert_eq!(constraint["labelSelector"]["matchLabels"]["role"], NAME);

    let openshift = ["template", "--api-versions=security.openshift.io/v1"];
    assert_eq!(
        pod_spec(&world, &openshift, json!({})).await["securityContext"],
        json!({"runAsNonRoot": true, "seccompProfile": seccomp})
    );
}

#[tokio::test]
async fn a_tag_may_be_a_whole_number() {
    let world = World::new().await;
    for (tag, written) in
        [(json!(20_260_101), "20260101"), (json!(0), "0"), (json!("1.10"), "1.10")]
    {
        let spec = pod_spec(&world, &["template"], json!({"image": {"tag": tag}})).await;
        assert_eq!(spec["containers"][0]["image"], format!("rootstock:{written}"));
    }
}

/// So it is after `helm upgrade --reuse-values`.
#[tokio::test]
async fn values_that_the_first_release_lacked_need_no_default() {
    let world = World::new().await;
    let absent = json!({
        "target": {"rbacOnly": null, "subjects": null},
        "join": null,
        "podDisruptionBudget": null,
        "networkPolicy": null,
        "podSecurityContext": null,
        "securityContext": null,
        "topologySpreadConstraints": null,
        "extraContainers": null,
        "initContainers": null,
    });
    assert_eq!(render(&world, absent).await, render(&world, json!({})).await);
}

#[tokio::test]
async fn groups_that_a_flag_names_come_beside_those_that_a_join_needs() {
    let world = World::new().await;
    let flags = json!({"bootstrap-token-auth-extra-groups": "system:bootstrappers:mine"});
    let template = install(&world, json!({"flags": flags})).await;
    let given = args(&template).into_iter();
    let lists = Vec::from_iter(given.filter_map(|it| it.split_once("-extra-groups=")));
    let [(_, groups)] = lists[..] else { panic!("{lists:?}") };
    assert_eq!(
        groups.replace("system:bootstrappers:", ""),
        "rootstock,kubeadm:default-node-token,k3s:default-node-token,mine"
    );
}

#[tokio::test]
async fn the_network_policy_selects_the_pod_and_keeps_dns_open() {
    let world = World::new().await;
    let policy = async |settings: Value| {
        let template = install(&world, json!({"networkPolicy": settings})).await;
        let found = world.tool("kubectl", &["get", "networkpolicies", "-o=json"]).await.success();
        (template, serde_json::from_str::<Value>(&found).unwrap()["items"][0]["spec"].clone())
    };
    assert!(policy(json!({})).await.1.is_null());
    assert_eq!(policy(json!({"enabled": true})).await.1["egress"], json!([{}]));

    let peers = json!([{"podSelector": {"matchLabels": {"app": "prometheus"}}}]);
    let https = json!({"ports": [{"port": 443, "protocol": "TCP"}]});
    let (template, spec) =
        policy(json!({"enabled": true, "metricsFrom": peers, "egress": [https]})).await;
    for (label, value) in spec["podSelector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&template["metadata"]["labels"][label], value);
    }
    let port = &template["spec"]["containers"][0]["ports"][0]["containerPort"];
    let ports = json!([{"port": port, "protocol": "TCP"}]);
    assert_eq!(spec["ingress"], json!([{"from": peers, "ports": ports}]));
    assert_eq!([&spec["egress"][0]["ports"][0]["port"], &spec["egress"][1]], [&json!(53), &https]);
}

#[tokio::test]
async fn a_second_release_gives_a_remote_target_its_rights() {
    let (control, target) = (World::new().await, World::with_controllers().await);
    let subjects = json!([{"kind": "User", "name": "remote"}]);
    let named = render(&target, json!({"target": {"rbacOnly": true, "subjects": subjects}})).await;
    assert!(named.iter().all(|it| text(&it["kind"]).contains("Role")));
    assert_eq!(only(&named, "RoleBinding")["subjects"], subjects);

    let values = json!({"target": {"rbacOnly": true}});
    helm(&target, &["install", "--skip-crds"], values).await.success();
    assert!(!target.exists(Kind::Deployment, NAME).await);
    let has_token = |secret: &Value| secret["data"]["token"].is_string();
    let secret =
        target.until_object(Kind::Secret, "rootstock-target-token", "is filled", has_token).await;
    let token = BASE64_STANDARD.decode(text(&secret["data"]["token"])).unwrap();
    let kubeconfig = target.kubeconfig_for(target.plane.url(), str::from_utf8(&token).unwrap());

    control.driver("fake", target.cloud.driver_settings(), None).await;
    control.fake_class("small", json!({})).await;
    control.deployment("pool", "small", 1).await;
    let host = control.host().flag("target-kubeconfig", kubeconfig.display()).start().await;
    let machine = control.until_running(1).await.remove(0);
    target.pod("app", text(&machine["metadata"]["labels"]["node"])).await;
    control.scale("pool", 0).await;
    control.until_running(0).await;
    assert!(target.list(Kind::Node).await.is_empty());
    crate::pod::assert_never_forbidden(&host).await;
}
