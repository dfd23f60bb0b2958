//! `examples/embedded`.

use rootstock_tests::harness::*;

use crate::leases::{MACHINES, holder};

#[tokio::test]
async fn a_program_runs_the_controller_as_a_library_with_its_own_driver() {
    let example = built("examples/embedded");
    assert!(example.is_file(), "run cargo build --workspace --example embedded");
    let world = World::new().await;
    world.class("small", "fake", json!({}), &[]).await;
    world.deployment("pool", "small", 1).await;
    let driver = world.write("own.wasm", manifests::new_edition(&component_bytes("fake"), 1));

    let mut command = world.command(example, &[]);
    command.arg(world.kubeconfig()).args([&world.namespace, "fake"]).arg(driver);
    command.env("SSL_CERT_FILE", world.write("gateway.crt", world.gateway.authority()));
    let mut program = Process::spawn(&mut command, &world.folder().join("embedded.log")).unwrap();
    world.until_running(1).await;

    program.signal(Signal::INT);
    assert_eq!(program.wait(PATIENCE).await.unwrap().code(), Some(0), "{}", program.log());
    assert_eq!(holder(&world, MACHINES).await, "");
}
