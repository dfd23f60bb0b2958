use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use rootstock_sandbox::types::VmState;
use rootstock_tests::harness::*;

use crate::subject::Subject;

#[test]
fn the_component_fits_a_config_map_and_kubectl_apply() {
    /// For the rest of the ConfigMap, all of which `kubectl apply` keeps in one annotation.
    const ROOM: usize = 2048;
    let component = component_bytes("gcp");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&component).unwrap();
    let encoded = gzip.finish().unwrap().len().div_ceil(3) * 4;
    assert!(component.len() <= 1 << 20, "{} bytes", component.len());
    assert!(encoded + ROOM <= 256 << 10, "{encoded} bytes");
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
