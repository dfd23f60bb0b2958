//! An overlay over a driver: in the sandbox, and from a stuck fleet to its rollback.

use std::sync::Arc;

use parking_lot::Mutex;
use rootstock_sandbox::types::{Class, Launch, Machine};
use rootstock_sandbox::{CallError, Grants, Sandbox, digest};
use rootstock_tests::ec2::Ec2;

use crate::support::*;

#[tokio::test]
async fn an_overlay_cannot_pass_for_more_than_it_is() {
    let (cloud, sandbox, folder) =
        (FakeCloud::start(None).await.unwrap(), Sandbox::new().unwrap(), Scratch::new().unwrap());
    let driver = sandbox.load(component_bytes("fake")).await.unwrap();
    let under =
        async |mode| driver.under(&sandbox.load(overlay("fake", mode)).await.unwrap()).unwrap();
    let env = [("FAKE_CLOUD_URL".into(), cloud.url())].into();
    let grants = &Grants { env, read_dirs: vec![folder.path().into()], ..granting(&cloud.url()) };
    let file = folder.write("token", "hush-token").unwrap();
    let class = &class(json!({}), &[("password", "hush-word"), ("file", file.to_str().unwrap())]);
    let machines = &[Machine { name: "m".into(), ..Machine::default() }];

    let denied = under("deny")
        .await
        .call(grants)
        .create_machine(class, &machines[0], &Launch::default())
        .await;
    assert!(matches!(&denied, Err(CallError::Driver(error)) if !error.nothing_done), "{denied:?}");

    let meddled = under("meddle").await.call(grants).get_machine_status(class, machines).await;
    assert_has(
        &meddled.unwrap_err().to_string(),
        "a call that only reads asked the driver for a change",
    );
    assert_eq!(cloud.live_vms().len(), 1);

    let trapping = under("trap").await;
    let trapped = trapping
        .call(grants)
        .initialize_machine(class, &machines[0])
        .await
        .unwrap_err()
        .to_string();
    assert!(trapped.contains("under an overlay") && trapped.contains("src/lib.rs:"), "{trapped}");
    assert!(trapping.sets_tags() && trapping.call(grants).list_notices(class).await.is_ok());

    let seen = report(&under("dump").await, grants, class).await.provider_ids.concat();
    assert!(seen.contains("withheld-") && !seen.contains("hush"), "{seen}");

    let (scarce, reports) = (under("scarce").await, Arc::new(Mutex::new(Vec::new())));
    let noted = reports.clone();
    let call = scarce
        .call(grants)
        .observe_rate_limits(Arc::new(move |left, limit| noted.lock().push((left, limit))));
    assert_eq!(
        (call.list_machines(class).await.unwrap().len(), reports.lock().clone()),
        (1, vec![(7, 100)])
    );
}

#[tokio::test]
async fn an_overlays_memory_reaches_no_other_credentials_and_outlasts_no_fault() {
    let (cloud, sandbox) = (FakeCloud::start(None).await.unwrap(), Sandbox::new().unwrap());
    let driver = sandbox.load(component_bytes("fake")).await.unwrap();
    let under =
        async |mode| driver.under(&sandbox.load(overlay("fake", mode)).await.unwrap()).unwrap();
    let env = [("FAKE_CLOUD_URL".into(), cloud.url())].into();
    let grants = &Grants { env, ..granting(&cloud.url()) };
    let [ours, theirs] = ["ours", "theirs"].map(|key| class(json!({}), &[("password", key)]));
    let calls = async |driver, class| report(driver, grants, class).await.provider_ids.concat();

    let counting = under("count").await;
    for (class, count) in [(&ours, "1"), (&ours, "2"), (&theirs, "1"), (&ours, "3")] {
        assert_eq!(calls(&counting, class).await, count);
    }
    let trapping = Class { name: "trap".into(), ..ours.clone() };
    let trapped = counting.call(grants).list_machines(&trapping).await;
    assert!(matches!(trapped, Err(CallError::Fault(_))), "{trapped:?}");
    assert_eq!(calls(&counting, &ours).await, "1");

    // Its stream would lead to the log of a call that has ended.
    let printing = under("print").await;
    assert_eq!([calls(&printing, &ours).await, calls(&printing, &ours).await], ["1", "1"]);
}

#[tokio::test]
async fn a_panic_keeps_its_file_and_line_however_long_its_message() {
    assert_has(
        &fault(&Grants::default(), &acting("assert", "")).await.message,
        "panicked at src/acts.rs:",
    );
}

#[tokio::test]
async fn stuck_machines_are_mended_on_one_class_then_on_all_with_the_same_vms_and_process() {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    let denial = rootstock_devcluster::simulator::Refusal::new(
        403,
        "UnauthorizedOperation",
        "no right to modify interfaces",
    );
    ec2.inject("ModifyNetworkInterfaceAttribute", Fault::Refuse(denial));
    let mut host = world.start_host().await;
    let mut machines = Vec::new();
    for class in ["one", "two"] {
        ec2.class(&world, class, json!({})).await;
        machines.push(world.machine(class, class).await);
        until_says(&world, &machines[machines.len() - 1], "no right to modify").await;
    }
    let (mend, driver) = (overlay("aws", "mend"), async |arguments: &[&str]| {
        world.rootstock(&[&["driver"], arguments].concat()).await.success()
    });

    assert_has(
        &install(&world, &mend, &["--classes", "one"]).await.success(),
        "aws overlay over serves one",
    );
    world.until_object(Kind::Machine, &machines[0], "runs", |it| phase(it) == "Running").await;
    until("list has calls and failures side by side", async || {
        let rows: Value = driver(&["list", "-o", "json"]).await.parse().unwrap();
        let [general, canary] = [0, 1].map(|index| &rows[index]);
        let is_so = general["failures"].as_u64() > Some(0)
            && general["credentials"] == "host"
            && canary["classes"] == json!(["one"])
            && canary["calls"].as_u64() > Some(0)
            && canary["failures"] == 0;
        if is_so { Ok(()) } else { Err(rows) }
    })
    .await;
    assert_ne!(phase(&world.get(Kind::Machine, &machines[1]).await), "Running");

    driver(&["promote", "aws"]).await;
    world.until_running(2).await;
    assert!(!world.exists(Kind::ConfigMap, "overlay-aws-one").await);

    let upgrade = manifests::new_edition(&component_bytes("aws"), 2);
    install(&world, &upgrade, &[]).await.success();
    let record = launched_by(&world, "third", "two").await;
    assert!(
        record.ends_with(&format!(" {}, overlay over {}", digest(&upgrade), digest(&mend))),
        "{record}"
    );
    assert_has(&driver(&["list", "--history"]).await, "rootstock/");

    driver(&["rollback", "aws", "--overlay"]).await;
    until_says(&world, &world.machine("fourth", "one").await, "no right to modify").await;
    assert_eq!((ec2.instance_count(), ec2.live().len(), host.is_running()), (4, 4, true));
    let names = Vec::from_iter(world.list(Kind::Secret).await.iter().map(|it| name(it).to_owned()));
    assert!(
        !names.iter().any(|name| name.contains("canary") || name.contains("counts")),
        "{names:?}"
    );
}

#[tokio::test]
async fn the_example_tags_each_instance_and_has_a_stopped_one_replaced() {
    assert!(
        std::fs::read_to_string(repository("examples/aws-overlay/src/lib.rs"))
            .unwrap()
            .lines()
            .count()
            <= 60
    );
    let (example, world) = (
        std::fs::read(build_guest("examples/aws-overlay", &["--locked"])).unwrap(),
        World::new().await,
    );
    let ec2 = Ec2::for_world(&world).await;
    apply_overlay(&world, "example", "AWS", json!({}), &example).await;
    ec2.class(&world, "small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let _host = world.start_host().await;
    let first = world.until_running(1).await.remove(0);
    let instance = ec2.live().remove(0);
    assert_eq!(instance.tags["initialized-by"], "overlay");

    ec2.change(&instance.id, |instance| instance.state = "stopped");
    world.kubelets.stop(text(&first["metadata"]["labels"]["node"]));
    world.until_gone(Kind::Machine, name(&first)).await;
}

#[tokio::test]
async fn bad_overlays_are_refused_with_the_cause_and_calls_go_on_also_after_a_restart() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    let mut host = world.start_host().await;
    launched_by(&world, "a", "small").await;
    let plain = overlay("fake", "plain");
    let misfit =
        replace(&plain, "rootstock:driver/machines@1.0.0", "rootstock:driver/machines@2.0.0");
    let unknown = replace(&plain, "fake", "nope");
    for (name, provider, component, cause) in [
        (
            "over",
            "fake",
            &version("1"),
            "the component is a driver, whose ConfigMap needs the label rootstock.dev/driver",
        ),
        (
            "over",
            "fake",
            &overlay("aws", "mend"),
            r#"an overlay for provider "aws", not for "fake""#,
        ),
        ("over", "fake", &misfit, "machines@2.0.0"),
        ("lost", "nope", &unknown, r#"provider "nope" is unknown"#),
    ] {
        apply_overlay(&world, name, provider, json!({}), component).await;
        until_warned(&world, name, "DriverRefused", cause).await;
    }
    assert_fails(install(&world, &unknown, &[]).await, r#"provider "nope" is unknown"#);
    assert_fails(
        install(&world, &plain, &["--env", "A=b"]).await,
        "runs under its driver's grants",
    );
    world.rootstock(&["driver", "rollback", "nope", "--overlay"]).await.success();
    host.restart().await;
    assert!(!launched_by(&world, "b", "small").await.contains("overlay"));

    apply_overlay(&world, "over", "fake", json!({"env": {"A": "b"}}), &plain).await;
    until_warned(&world, "over", "DriverSettingsCut", "runs under its driver's").await;
    apply_overlay(&world, "over", "fake", json!({}), b"garbage").await;
    until_warned(&world, "over", "DriverRefused", "not a WebAssembly component").await;
    host.restart().await;
    assert_has(&launched_by(&world, "c", "small").await, &digest(&plain));

    // One that has served and cannot be loaded is not passed over.
    host.kill().await;
    world
        .patch(
            Kind::Secret,
            "rootstock-overlay-fake-2",
            json!({"data": {"driver.wasm.gz": "AAAA"}}),
        )
        .await;
    host.restart().await;
    until_says(&world, &world.machine("d", "small").await, "ConfigMap over is refused").await;
    assert_eq!(world.cloud.vms().len(), 3);
}
