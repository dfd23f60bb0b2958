//! `rootstock driver test`.

use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::*;
use tokio::process::Command;

use crate::project::Project;

async fn passes(project: &Project, spec: Value) {
    let folder = Scratch::new().unwrap();
    let objects = json!([
        manifests::class("class", "OpenStack", spec, "default", "class"),
        manifests::secret("class", &project.credentials()),
    ]);
    let mut command = Command::new(binary());
    command.env_clear().args(["driver", "test", "openstack", "--yes", "--timeout=5m", "--class"]);
    command.arg(folder.write("class.json", objects.to_string()).unwrap());
    // On a busy machine it outlasts the harness's patience.
    let output = command.kill_on_drop(true).output().await.unwrap();
    let [report, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{report}\n{log}");
    assert!(report.contains("may reach the cloud that they name."), "{report}");

    let mut booted = project.booted().await;
    booted.sort();
    assert!(booted.len() == 3 && booted.is_sorted_by(|a, b| a < b), "{booted:?}");
    project.assert_nothing_is_left().await;
}

#[tokio::test]
async fn the_driver_passes_with_a_password_and_an_image() {
    let project = Project::plain(None).await;
    passes(&project, project.spec(json!({}))).await;
}

#[tokio::test]
async fn the_driver_passes_over_tls_with_an_application_credential_and_a_volume() {
    let project = Project::tls(None).await;
    passes(&project, project.class_spec(0)).await;
}
