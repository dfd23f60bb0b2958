use std::path::{Path, PathBuf};
use std::process::Command;

use rootstock_tests::harness::{
    Kind, PATIENCE, Process, Value, World, free_port, guests_folder, http_get, json, phase,
    repository, run, tool, until, until_within,
};

use crate::{Trial, fake_cloud};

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

/// It is too large for a ConfigMap. oras spares the compilation that `driver push` begins with.
async fn run_a_machine(world: &World, driver: &Path, objects: &[Value]) {
    let (_registry, port) = registry(world).await;
    let reference = format!("127.0.0.1:{port}/python:0.1.0");
    world.write("driver.wasm", std::fs::read(driver).unwrap());
    let push = ["push", "--plain-http", &reference, "driver.wasm:application/wasm"];
    world.tool("oras", &push).await.success();
    let mut settings = world.cloud.driver_settings();
    settings["image"] = json!(reference);
    world.driver("python", settings, None).await;
    for object in objects {
        world.apply(object.clone()).await;
    }
    let _host = world.start_host().await;

    let machine = world.machine("snake", "python").await;
    let runs = async || phase(&world.get(Kind::Machine, &machine).await) == "Running";
    until_within(PATIENCE * 3, "the driver is compiled and its Machine runs", runs).await;
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert_eq!((world.cloud.vms().len(), world.cloud.live_vms().len()), (1, 0));
}

#[tokio::test]
async fn the_python_example_passes_and_runs_a_machine() {
    let (driver, world, cloud) = tokio::join!(build(), World::new(), fake_cloud());
    let manifests = std::fs::read_to_string(repository("examples/python-driver/class.yaml"));
    let namespace = format!("namespace: {}", world.namespace);
    let manifests = manifests.unwrap().replace("namespace: default", &namespace);
    let objects = serde_saphyr::from_multiple(&manifests).unwrap();

    let trial = Trial::new(&driver, &cloud.driver_settings(), &objects).arg("--yes");
    let (output, ()) = tokio::join!(trial.run(), run_a_machine(&world, &driver, &objects));
    output.success();
}
