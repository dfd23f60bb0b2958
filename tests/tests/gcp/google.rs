//! Keeps the simulator and the driver honest with Google's own documents and Python client.

use std::process::Command;

use rootstock_tests::cloud::Cloud;
use rootstock_tests::gce::{PROJECT, ZONE, no_capacity};
use rootstock_tests::harness::*;

use crate::credentials::key_file;
use crate::fields::{request_of, whole_class};
use crate::subject::{CLUSTER, Subject};

pub async fn python(task: &str, input: &Value) -> String {
    let folder = Scratch::new().unwrap();
    let mut command = Command::new(tool("componentize-py").with_file_name("python"));
    let script = format!("tests/tests/gcp/{task}.py");
    command.env_clear().arg(repository(&script));
    command.arg(folder.write("input.json", input.to_string()).unwrap());
    run(command).await.success()
}

#[tokio::test]
async fn googles_client_signs_in_and_lives_a_vms_life_with_the_drivers_request() {
    let mut subject = Subject::new().await;
    subject.spec = whole_class();
    subject.spec["deletionProtection"] = json!(false);
    let request = request_of(&mut subject).await;

    let other = Subject::new().await;
    let gce = &other.gce;
    gce.configure(|settings| *settings = Default::default());
    gce.fail_later("instances.insert", no_capacity());
    gce.plant(CLUSTER, "another");
    let (key, workload) = (key_file(&other).await, Value::from_iter(gce.credentials()));
    let input = json!({"url": gce.url(), "project": PROJECT, "zone": ZONE, "key": key, "workload": workload, "vm": request});
    python("client", &input).await;

    assert_eq!(gce.launches(), ["vm"]);
    assert_eq!(gce.paths(), ["disks/another", "disks/another-1", "instances/another"]);
    assert_eq!(gce.requests("instances.insert")[0].body, request, "its models drop no field");
}

#[tokio::test]
async fn the_discovery_document_objects_to_what_google_would_not_take_or_say() {
    let subject = Subject::launched().await;
    let body = json!({
        "name": "Vm",
        "status": "RUNNING",
        "canIPForward": true,
        "tags": {"items": ["a_b"]},
        "scheduling": {"onHostMaintenance": "STOP"},
        "disks": [{"initializeParams": {"diskSizeGb": 10}}],
    });
    let zones = format!("{}/compute/v1/projects/{PROJECT}/zones", subject.gce.url());
    let url = format!("{zones}/A/instances?fields=error/errors(reason)&requestID=1");
    let client = http_client().no_proxy().build().unwrap();
    assert_eq!(client.post(url).json(&body).send().await.unwrap().status(), 400);
    assert_eq!(client.put(format!("{zones}/a/instances")).send().await.unwrap().status(), 400);
    subject.gce.edit("instances/vm", |vm| vm["status"] = json!("DELETED"));
    subject.status().await.unwrap();
    let expected = [
        r#"instances.insert: zone: "A" does not fit"#,
        "instances.insert: requestID: unknown parameter",
        "instances.insert: fields.error.errors.reason: unknown member",
        "instances.insert: body.canIPForward: unknown member",
        "instances.insert: body.disks[0].initializeParams.diskSizeGb: 10 does not fit",
        r#"instances.insert: body.name: "Vm" does not fit"#,
        r#"instances.insert: body.scheduling.onHostMaintenance: "STOP" does not fit"#,
        "instances.insert: body.status: output only",
        r#"instances.insert: body.tags.items: ["a_b"] does not fit"#,
        ": PUT /compute/v1/projects/garden-test/zones/a/instances is no method",
        r#"instances.get: reply.status: "DELETED" does not fit"#,
    ];
    let (mut found, mut expected) = (subject.gce.take_faults(), expected);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}
