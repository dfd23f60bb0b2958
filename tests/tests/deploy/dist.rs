//! The release archives, used away from the repository.

use std::fs;

use rootstock_tests::harness::*;

#[tokio::test]
async fn the_release_is_complete_and_its_binary_runs_a_fleet() {
    let world = World::new().await;
    let mut script = world.command(repository("scripts/dist"), &[]);
    // rustup finds its toolchain through the real home folder.
    script.env("HOME", std::env::var_os("HOME").unwrap());
    script.arg(binary()).arg(component("fake").with_file_name("")).arg(world.folder());
    run(script).await.success();
    let checked = run(world.command("sha256sum", &["--check", "SHA256SUMS"])).await.success();
    let files: Vec<_> = checked.lines().filter_map(|line| line.strip_suffix(": OK")).collect();
    let [archive, chart] = files[..] else { panic!("{checked}") };
    assert!(archive.starts_with(concat!("rootstock-", env!("CARGO_PKG_VERSION"), "-")));

    let rendered = world.tool("helm", &["template", "--include-crds", chart]).await.success();
    assert!(
        rendered.contains("kind: Deployment")
            && rendered.contains("kind: CustomResourceDefinition")
    );

    run(world.command("tar", &["-xzf", archive])).await.success();
    let package = world.folder().join(archive.trim_end_matches(".tar.gz"));
    for driver in ["aws", "azure", "fake"] {
        assert!(
            fs::read(package.join(format!("drivers/{driver}.wasm"))).unwrap().starts_with(b"\0asm")
        );
    }
    run(world
        .command("bash", &["-n", package.join("completions/rootstock.bash").to_str().unwrap()]))
    .await
    .success();
    let mut plugin = world.command(tool("kubectl"), &["rootstock", "status"]);
    plugin.env("PATH", &package);
    run(plugin).await.success();

    let mut demo = world.command(package.join("rootstock"), &["dev", "--demo"]);
    demo.env("KUBEBUILDER_ASSETS", tool("etcd").with_file_name(""));
    assert!(run(demo).await.success().contains("none is left"));
}
