//! The chart, through the real helm.

use rootstock_tests::harness::*;

pub const NAME: &str = "machine-controller-manager";

pub async fn helm(world: &World, command: &[&str], values: Value) -> Output {
    let mut helm = world.command(tool("helm"), command);
    helm.arg("rootstock").arg(repository("deploy/chart")).args(["--namespace", &world.namespace]);
    helm.arg("--values").arg(world.write("values.json", values.to_string()));
    run(helm).await
}

/// Gives the Deployment's pod template.
pub async fn install(world: &World, values: Value) -> Value {
    helm(world, &["upgrade", "--install", "--reset-values"], values).await.success();
    world.get(Kind::Deployment, NAME).await["spec"]["template"].take()
}

pub fn args(template: &Value) -> Vec<&str> {
    items(&template["spec"]["containers"][0]["args"]).iter().map(text).collect()
}

pub async fn render(world: &World, values: Value) -> Vec<Value> {
    serde_saphyr::from_multiple(&helm(world, &["template"], values).await.success()).unwrap()
}

#[tokio::test]
async fn the_chart_has_the_binarys_version_and_crds() {
    let world = World::new().await;
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let chart: Value = serde_saphyr::from_str(&read("deploy/chart/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    let crds: Vec<Value> =
        serde_saphyr::from_multiple(&read("deploy/chart/crds/crds.yaml")).unwrap();
    assert!(crds == rootstock_api::crds(), "the chart's CRDs are out of date: run make crds");
    let chart = repository("deploy/chart");
    world.tool("helm", &["lint", "--strict", chart.to_str().unwrap()]).await.success();
}

#[tokio::test]
async fn the_pod_meets_the_restricted_standard_whatever_its_target() {
    let world = World::new().await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    world.patch(Kind::Namespace, &world.namespace, json!({"metadata": {"labels": labels}})).await;
    let cluster_role = format!("rootstock:{}", world.namespace);
    for (target, flag, needs_cluster_role) in [
        (json!({}), "", true),
        (json!({"kubeconfigSecret": "shoot"}), "/etc/rootstock/target/kubeconfig", false),
        (json!({"enabled": false}), "none", false),
    ] {
        let other = |name| json!([{"name": name, "image": "none.invalid/app"}]);
        let values =
            json!({"target": target, "extraContainers": other("a"), "initContainers": other("b")});
        let template = install(&world, values).await;
        assert!(args(&template).contains(&format!("--target-kubeconfig={flag}").as_str()));
        assert_eq!(world.exists(Kind::ClusterRole, &cluster_role).await, needs_cluster_role);
        let is_own_node = |arg: &&str| arg.starts_with("--own-node=");
        assert_eq!(args(&template).iter().any(is_own_node), needs_cluster_role);
        let spec = &template["spec"];
        assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
        assert_eq!(
            [&spec["containers"][1]["name"], &spec["initContainers"][0]["name"]],
            ["a", "b"]
        );
        let metadata = json!({"generateName": "pod-"});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        world.api.create(&pod).await.unwrap();
    }
}

#[tokio::test]
async fn flags_reach_the_pod_as_written() {
    let world = World::new().await;
    let flags = json!({"a": "x: \"y\" #z", "b": false, "c": 10_000_000, "d": ["one", "two"]});
    let template = install(&world, json!({"flags": flags})).await;
    let expected = ["--a=x: \"y\" #z", "--b=false", "--c=10000000", "--d=one", "--d=two"];
    assert!(args(&template).ends_with(&expected), "{:?}", args(&template));
}

#[tokio::test]
async fn the_rights_for_drivers_follow_the_driver_namespace() {
    let world = World::new().await;
    let drivers = world.unique("drivers");
    world.make_namespace(&drivers).await;
    install(&world, json!({"flags": {"driver-namespace": drivers}})).await;
    let user = format!("--as=system:serviceaccount:{}:{NAME}", world.namespace);
    let may = async |verb: &str, resource: &str, namespace: &str| {
        let question = ["auth", "can-i", verb, resource, "--namespace", namespace, &user];
        world.tool("kubectl", &question).await.code == Some(0)
    };
    for (verb, resource) in [("watch", "configmaps"), ("update", "secrets"), ("create", "events")] {
        until(&format!("it may {verb} {resource}"), async || may(verb, resource, &drivers).await)
            .await;
    }
    assert!(!may("watch", "configmaps", &world.namespace).await);
}

#[tokio::test]
async fn a_wrong_value_is_refused_by_name() {
    let world = World::new().await;
    for (values, named) in [
        (json!({"replica": 2}), "replica"),
        (json!({"replicas": "two"}), "replicas"),
        (json!({"flags": {"--v": 3}}), "--v"),
        (json!({"flags": {"port": 80}}), "flags.port"),
        (json!({"image": {"tag": 1.1}}), "put image.tag in quotes"),
        (json!({"join": {"groups": ["workers"]}}), "\"workers\""),
        (json!({"flags": {"bootstrap-token-auth-extra-groups": "system:nodes"}}), "system:nodes"),
    ] {
        let output = helm(&world, &["template"], values).await;
        assert!(output.code == Some(1) && output.stderr.contains(named), "{output:?}");
    }
}

#[tokio::test]
async fn monitoring_objects_come_only_on_request_and_fit_the_service() {
    let world = World::new().await;
    let find =
        |objects: &[Value], kind: &str| objects.iter().find(|each| each["kind"] == kind).cloned();
    let plain = render(&world, json!({})).await;
    assert_eq!(
        ["ServiceMonitor", "PrometheusRule", "ConfigMap"].map(|kind| find(&plain, kind)),
        [None, None, None]
    );

    let all =
        json!({"serviceMonitor": true, "alerts": true, "dashboard": true, "labels": {"a": "b"}});
    let objects = render(&world, json!({"monitoring": all})).await;
    let [service, monitor, rules, config_map] =
        ["Service", "ServiceMonitor", "PrometheusRule", "ConfigMap"]
            .map(|kind| find(&objects, kind).unwrap());
    assert_eq!(monitor["metadata"]["labels"]["a"], "b");
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
    assert_eq!(rules["spec"], crate::monitoring::alerts());
    let dashboard: Value =
        serde_json::from_str(text(&config_map["data"]["rootstock.json"])).unwrap();
    assert_eq!(dashboard, crate::monitoring::dashboard());
}
