use rootstock_sandbox::types::VmState;
use rootstock_tests::component::assert_fits_a_config_map_and_kubectl_apply;
use rootstock_tests::harness::*;

use crate::subject::Subject;

#[test]
fn the_component_fits_a_config_map_and_kubectl_apply() {
    assert_fits_a_config_map_and_kubectl_apply("gcp");
}

#[tokio::test]
async fn the_class_in_the_manual_launches() {
    let manual = std::fs::read_to_string(repository("docs/gcp.md")).unwrap();
    let sample = manual.split_once("```yaml\n").unwrap().1.split_once("---").unwrap().0;
    let mut subject = Subject::new().await;
    subject.spec = serde_saphyr::from_str::<Value>(sample).unwrap()["providerSpec"].take();
    assert_eq!(subject.problems().await, [[""; 0]; 2]);
    assert_eq!(subject.create().await.unwrap().state, VmState::Running);
}
