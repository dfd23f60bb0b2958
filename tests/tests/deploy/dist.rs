//! The release archives, used away from the repository.

use std::fs;

use rootstock_tests::harness::*;

use crate::image::built_image;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// With its host and port.
async fn start_registry(world: &World) -> (Process, String) {
    let port = free_port().unwrap();
    let (host, folder) = (format!("127.0.0.1:{port}"), world.folder().join("registry"));
    let storage = json!({"filesystem": {"rootdirectory": folder}});
    let config = json!({"version": "0.1", "http": {"addr": host}, "storage": storage});
    world.write("registry.yaml", config.to_string());
    let mut command = world.command(tool("docker-registry"), &["serve", "registry.yaml"]);
    command.env("OTEL_TRACES_EXPORTER", "none");
    let mut process = Process::spawn(&mut command, &world.folder().join("registry.log")).unwrap();
    process.ready(PATIENCE, || async { http_get(port, "/v2/").await.is_some() }).await.unwrap();
    (process, host)
}

/// The published chart names the published image.
async fn assert_publishes(world: &World, host: &str) {
    let mut script = world.command(repository("scripts/publish"), &[".", &format!("{host}/Org")]);
    let tools = tool("oras").with_file_name("");
    script.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    run(script).await.success();

    let chart = format!("oci://{host}/org/charts/rootstock");
    let template = ["template", "--plain-http", "--include-crds", "--version", VERSION, &chart];
    let rendered = world.tool("helm", &template).await.success();
    let image = format!("{host}/org/rootstock:{VERSION}");
    assert!(rendered.contains(&image) && rendered.contains("kind: CustomResourceDefinition"));
    let attached = world.tool("oras", &["discover", "--plain-http", &image]).await.success();
    assert!(attached.contains("cyclonedx"), "{attached}");
    let driver = format!("{host}/org/drivers/aws:{VERSION}");
    world.rootstock(&["driver", "install", "--dry-run", &driver]).await.success();
}

#[tokio::test]
async fn the_release_is_complete_can_be_published_and_its_binary_runs_a_fleet() {
    let world = World::new().await;
    let mut script = world.command(repository("scripts/dist"), &[]);
    // rustup finds its toolchain through the real home folder.
    script.env("HOME", std::env::var_os("HOME").unwrap());
    let (_registry, host) = start_registry(&world).await;
    script.env("REGISTRY", format!("{host}/Org"));
    script.arg(binary()).arg(component("fake").with_file_name("")).arg(world.folder());
    run(script).await.success();
    let checked = run(world.command("sha256sum", &["--check", "SHA256SUMS"])).await.success();
    let files: Vec<_> = checked.lines().filter_map(|line| line.strip_suffix(": OK")).collect();
    let [archive, _chart, bill, image] = files[..] else { panic!("{checked}") };
    assert!(archive.starts_with(&format!("rootstock-{VERSION}-")));

    let read = |file| fs::read(world.folder().join(file)).unwrap();
    let built_apart = fs::read(built_image().await.join("image.tar")).unwrap();
    assert!(read(image) == built_apart, "the image is not reproducible");
    let bill: Value = serde_json::from_slice(&read(bill)).unwrap();
    let lists = |name: &str| items(&bill["components"]).iter().any(|it| it["name"] == name);
    assert!(lists("wasmtime") && lists("rootstock-driver-aws") && !lists("rootstock-tests"));

    assert_publishes(&world, &host).await;

    run(world.command("tar", &["-xzf", archive])).await.success();
    let package = world.folder().join(archive.trim_end_matches(".tar.gz"));
    for driver in ["aws", "azure", "fake", "gcp", "openstack"] {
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
