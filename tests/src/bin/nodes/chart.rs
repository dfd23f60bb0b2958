//! A second release, whose pod really runs: on a guest, against the fake cloud.

use rootstock_tests::harness::*;
use sha2::{Digest, Sha256};

use crate::guest::Guest;

/// Where a guest finds it.
pub const FAKE_CLOUD: &str = "10.0.2.120:80";

pub async fn runs_the_image(world: &World, guest: &mut Guest) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    world.patch(Kind::Namespace, &world.namespace, json!({"metadata": {"labels": labels}})).await;
    let values = json!({
        "image": {"repository": "localhost/rootstock", "pullPolicy": "Never"},
        "replicas": 1,
        "nodeSelector": {"pool": "workers"},
        // An emulated CPU that compiles a driver renews late.
        "flags": {"leader-elect-lease-duration": "3m", "leader-elect-renew-deadline": "2m"},
    });
    world.write("values.json", values.to_string());
    let chart = repository("deploy/chart").display().to_string();
    world.tool("helm", &["install", "rootstock", &chart, "--values=values.json"]).await.success();
    let leads = async || {
        let lease = world.get(Kind::Lease, "machine-controller").await;
        let pods = world.list(Kind::Pod).await;
        let holds = |pod| text(&lease["spec"]["holderIdentity"]).starts_with(name(pod));
        if pods.iter().any(holds) { Ok(()) } else { Err(json!(pods)) }
    };
    guest.until("the chart's pod leads", leads).await;

    let settings = world.cloud.driver_settings().to_string();
    let settings = settings.replace(&world.cloud.server.address.to_string(), FAKE_CLOUD);
    let component = manifests::new_edition(&component_bytes("fake"), 2);
    world.driver("fake", settings.parse().expect("JSON"), Some(&component)).await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let runs = async || world.list(Kind::Machine).await.pop().filter(|it| phase(it) == "Running");
    let machine = guest.until("the pod has made a Machine", runs).await;
    let driver = text(&machine["metadata"]["annotations"]["rootstock.dev/launched-by"]);
    assert!(driver.contains(&hex::encode(Sha256::digest(&component))), "{driver}");
    let [pod] = &world.list(Kind::Pod).await[..] else { panic!("not one pod") };
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
}
