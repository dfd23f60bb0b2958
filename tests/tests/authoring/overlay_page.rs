//! `docs/overlays.md`, word for word.

use std::process::Command;

use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::*;

#[tokio::test]
async fn the_page_goes_from_nothing_to_a_promoted_overlay() {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    for class in ["workers", "others"] {
        ec2.class(&world, class, json!({})).await;
    }
    let _host = world.start_host().await;
    world.machine("before", "workers").await;
    world.until_running(1).await;
    let page = std::fs::read_to_string(repository("docs/overlays.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);

    // The workspace's versions and a lasting target folder spare most of the compiling.
    let prelude =
        r#"cargo() { cp "$LOCK" .; mkdir -p "$KEPT"; ln -s "$KEPT" target; command cargo "$@"; }"#;
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-ec")
        .arg(format!("{prelude}\n{}", String::from_iter(blocks)))
        .current_dir(world.folder());
    shell
        .env("LOCK", repository("Cargo.lock"))
        .env("KEPT", guests_folder().join("page"))
        .env_remove("CARGO_TARGET_DIR");
    shell
        .env("PATH", std::env::join_paths([built("")].into_iter().chain(path)).unwrap())
        .env("KUBECONFIG", world.kubeconfig());
    assert!(run(shell).await.success().contains("ConfigMap overlay-aws-workers is deleted"));

    world.machine("after", "others").await;
    world.until_running(2).await;
    let teams = Vec::from_iter(ec2.live().into_iter().map(|it| it.tags.get("team").cloned()));
    assert_eq!(teams, [None, Some("platform".into())]);
}
