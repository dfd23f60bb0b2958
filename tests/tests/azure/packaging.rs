use rootstock_sandbox::types::VmState;
use rootstock_tests::arm::{Call, GROUP};
use rootstock_tests::component::assert_fits_a_config_map_and_kubectl_apply;
use rootstock_tests::harness::{Value, json, repository, upstream};

use crate::account::Account;

#[test]
fn the_component_fits_a_config_map_and_kubectl_apply() {
    assert_fits_a_config_map_and_kubectl_apply("azure");
}

#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn upstreams_sample_class_launches_with_each_of_its_placements() {
    const PLACEMENTS: [&str; 3] = ["zone", "availabilitySet", "machineSet"];
    let sample =
        std::fs::read_to_string(upstream().join("examples/azure/machine-class.yaml")).unwrap();
    let sample = sample
        .replace("<boolean>", "true")
        .replace("<resource-group-name>", GROUP)
        .replace("Kind: <string>", "Kind: vmo")
        .replace(['<', '>'], "");
    let sample: Value = serde_saphyr::from_str(&sample).unwrap();
    for kept in PLACEMENTS {
        let mut account = Account::new().await;
        account.spec = sample["providerSpec"].clone();
        for other in PLACEMENTS.into_iter().filter(|other| *other != kept) {
            account.spec["properties"][other] = json!(null);
        }
        let found = account.call().validate_class(&account.class()).await.unwrap();
        assert_eq!(found.errors, []);
        assert!(found.warnings.iter().all(|it| !it.message.contains("unknown")), "{found:?}");
        assert_eq!(account.create().await.unwrap().state, VmState::Running);
        assert_eq!(account.arm.requests(Call::PutAgreement).len(), 1);
    }
}

#[tokio::test]
async fn the_class_in_the_manual_launches() {
    let manual = std::fs::read_to_string(repository("docs/azure.md")).unwrap();
    let sample = manual.split_once("```yaml\n").unwrap().1.split_once("---").unwrap().0;
    let mut account = Account::new().await;
    account.spec = serde_saphyr::from_str::<Value>(sample).unwrap()["providerSpec"].take();
    let found = account.call().validate_class(&account.class()).await.unwrap();
    assert_eq!((found.errors, found.warnings), (vec![], vec![]));
    assert_eq!(account.create().await.unwrap().state, VmState::Running);
}
