//! The component as users get it, and `rootstock driver test`.

use std::process::Command;

use rootstock_tests::cloud::Cloud;
use rootstock_tests::component::assert_fits_a_config_map_and_kubectl_apply;
use rootstock_tests::harness::{Scratch, Value, binary, json, manifests, repository, run};
use rootstock_tests::openstack::{NETWORKS, OpenStack, REGION, SUBNETS, ZONES};

use crate::tenant::Tenant;

#[test]
fn the_component_fits_kubectl_apply() {
    assert_fits_a_config_map_and_kubectl_apply("openstack");
}

#[tokio::test]
async fn the_class_in_the_manual_launches() {
    let manual = std::fs::read_to_string(repository("docs/openstack.md")).unwrap();
    let sample = manual.split_once("```yaml\n").unwrap().1.split_once("---").unwrap().0;
    let values = [
        ("REGION", REGION),
        ("ZONE", ZONES[0]),
        ("FLAVOR", "m1"),
        ("IMAGE", "linux"),
        ("KEY", "key"),
        ("NETWORK", NETWORKS[0]),
        ("SUBNET", SUBNETS[0]),
    ];
    let fill = |text: String, (word, value)| text.replace(&format!("YOUR-{word}"), value);
    let sample = values.into_iter().fold(sample.to_owned(), fill);
    let mut tenant = Tenant::new().await;
    tenant.spec = serde_saphyr::from_str::<Value>(&sample).unwrap()["providerSpec"].take();
    assert_eq!(tenant.problems().await, (vec![], vec![]));
    tenant.bring_up().await;
}

#[tokio::test]
async fn the_driver_passes_the_conformance_rules() {
    let (cloud, folder) = (OpenStack::start(None).await, Scratch::new().unwrap());
    let class = manifests::class("class", "OpenStack", cloud.class_spec(0), "default", "class");
    let objects = json!([class, manifests::secret("class", &cloud.credentials())]);
    let mut command = Command::new(binary());
    command.env_clear().args(["driver", "test", "openstack", "--yes", "--class"]);
    command.arg(folder.write("class.json", objects.to_string()).unwrap());
    let report = run(command).await.success();
    let without_verdict = Vec::from_iter(report.lines().filter(|line| line.starts_with("n/a")));
    assert_eq!(without_verdict, ["n/a   notices-are-readable: it does not export notices"]);
    assert_eq!((cloud.launched().len(), cloud.counts()), (3, [0; 3]));
}
