use std::path::PathBuf;
use std::process::Command;

use rootstock_tests::harness::{
    Kind, Process, World, free_port, guests_folder, http_get, json, repository, run, tool, until,
};

use crate::Trial;

/// Builds the example as its README says, and checks its types against the generated bindings.
async fn build() -> PathBuf {
    let (example, out) = (repository("examples/python-driver"), guests_folder().join("python"));
    let tools = tool("componentize-py").with_file_name("");
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&path)));
    let mut build = Command::new(example.join("build"));
    build.arg(&out).env("PATH", path.unwrap());
    run(build).await.success();

    let mut mypy = Command::new(tool("mypy"));
    mypy.current_dir(&out).env("MYPYPATH", out.join("bindings"));
    mypy.args(["--strict", "--follow-imports=silent"]).arg(example);
    run(mypy).await.success();
    out.join("driver.wasm")
}

async fn registry(world: &World) -> (Process, u16) {
    let port = free_port().unwrap();
    let address = format!("127.0.0.1:{port}");
    let settings = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": world.folder().join("registry")}}, "http": {"addr": address}});
    let mut command = Command::new(tool("docker-registry"));
    command.env_clear().arg("serve").arg(world.write("registry.yaml", settings.to_string()));
    let process = Process::spawn(&mut command, &world.folder().join("registry.log")).unwrap();
    until("the registry answers", async || http_get(port, "/v2/").await).await;
    (process, port)
}

#[tokio::test]
async fn the_python_example_passes_and_runs_a_machine() {
    let driver = build().await;
    let world = World::new().await;
    let manifests = std::fs::read_to_string(repository("examples/python-driver/class.yaml"));
    let manifests = manifests
        .unwrap()
        .replace("namespace: default", &format!("namespace: {}", world.namespace));
    let objects = serde_saphyr::from_multiple(&manifests).unwrap();
    Trial::new(&driver, &world.cloud.driver_settings(), &objects)
        .arg("--yes")
        .run()
        .await
        .success();

    // It is too large for a ConfigMap.
    let (_registry, port) = registry(&world).await;
    let reference = format!("127.0.0.1:{port}/python:0.1.0");
    let pushed = world.rootstock(&["driver", "push", driver.to_str().unwrap(), &reference]).await;
    let mut settings = world.cloud.driver_settings();
    settings["image"] = json!(pushed.success().trim());
    world.driver("python", settings, None).await;
    let _host = world.start_host().await;
    for object in objects {
        world.apply(object).await;
    }
    let machine = world.machine("snake", "python").await;
    world.until_phase(&machine, "Running").await;
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());
}
