//! A component that was built for `rootstock:driver@1.0.0` loads in every later host.

use std::io::Read;

use flate2::read::GzDecoder;

use super::*;

/// `tests/fixtures/README.md` says why it must not be built anew.
const PACKED: &[u8] = include_bytes!("../../fixtures/fake-53c9434.wasm.gz");
const DIGEST: &str = "sha256:3952f914d06213443f9581dfe7dc15c29e744a218719b0b85c61a0f69fbb548a";

#[tokio::test]
async fn the_first_published_fake_driver_runs_a_machine_from_launch_to_deletion() {
    let mut component = Vec::new();
    GzDecoder::new(PACKED).read_to_end(&mut component).unwrap();
    let world = World::new().await;
    world.driver("fake", world.cloud.driver_settings(), Some(&component)).await;
    let host = world.start_host().await;
    // Were it refused, the built-in driver could do all that follows.
    let serves = async || host.metric("rootstock_driver_info", &[("digest", DIGEST)]).await;
    until("it serves", serves).await;

    let (machine, node) = running_machine(&world).await;
    assert!(world.cloud.vm(&machine).unwrap().initialized);
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert_eq!((world.cloud.vms().len(), world.cloud.live_vms().len()), (1, 0));
    assert!(!world.exists(Kind::Node, &node).await);
    assert!(serves().await.is_some());
}
