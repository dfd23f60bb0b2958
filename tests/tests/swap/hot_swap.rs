//! Swapping a driver while the host runs.

use std::collections::BTreeSet;

use rootstock_sandbox::digest;

use crate::support::*;

fn vm_ids(world: &World) -> BTreeSet<String> {
    world.cloud.vms().into_iter().map(|vm| vm.id).collect()
}

fn resident_bytes(host: &Host) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

#[tokio::test]
async fn machines_stuck_on_a_wrong_initialization_run_on_the_same_vms_after_a_swap() {
    let world = World::new().await;
    swap(&world, &hostile(json!({"flaw": "initialize"}))).await;
    world.fake_class("small", json!({})).await;
    let mut host = world.start_host().await;
    for machine in [world.machine("a", "small").await, world.machine("b", "small").await] {
        until_says(&world, &machine, "this initialization is wrong").await;
    }
    let vms = vm_ids(&world);

    swap(&world, &version("mended")).await;

    world.until_running(2).await;
    assert_eq!((vms.len(), vm_ids(&world)), (2, vms));
    assert!(host.is_running());
}

#[tokio::test]
async fn machines_stuck_on_a_wrong_status_run_on_the_same_vms_after_a_swap() {
    let world = World::new().await;
    swap(&world, &hostile(json!({"flaw": "status"}))).await;
    world.fake_class("small", json!({})).await;
    // Another controller began this Machine, so only a lookup can find its VM.
    let machine = world.unique("a");
    let vm = world.cloud.plant(&machine, secs(0));
    world.cloud.boot(&vm.id);
    let mut host = world.start_host().await;
    let mut begun_elsewhere = manifests::machine(&machine, "small");
    begun_elsewhere["metadata"]["finalizers"] = json!([rootstock_api::keys::FINALIZER]);
    world.apply(begun_elsewhere).await;
    until_says(&world, &machine, "the driver's answer is invalid").await;

    swap(&world, &version("mended")).await;

    world.until_running(1).await;
    assert_eq!(vm_ids(&world), BTreeSet::from([vm.id]));
    assert!(host.is_running());
}

#[tokio::test]
async fn kubectl_and_the_label_are_enough_and_deleting_returns_to_the_built_in_driver() {
    let world = World::new().await;
    let host = world.start_host().await;
    world.class("small", "Fake", json!({}), &[]).await;
    world.machine("a", "small").await;
    world.until_running(1).await;
    let newer = manifests::new_edition(&component_bytes("fake"), 2);
    world.write("newer.wasm.gz", gzip(&newer));

    let create = ["create", "configmap", "mine", "--from-file=newer.wasm.gz"];
    world.tool("kubectl", &create).await.success();
    world
        .tool("kubectl", &["label", "configmap", "mine", "rootstock.dev/driver=FAKE"])
        .await
        .success();

    // It has the built-in driver's hosts, or this Machine could not reach the cloud.
    until_serves(&host, &newer).await;
    world.machine("b", "small").await;
    world.until_running(2).await;

    world.delete(Kind::ConfigMap, "mine").await;
    world.machine("c", "small").await;
    world.until_running(3).await;
    until("the built-in driver serves", async || {
        host.metric("rootstock_driver_info", &[("source", "built-in")]).await
    })
    .await;
    assert_eq!(host.metric("rootstock_driver_info", &[]).await, Some(1.0));
}

#[tokio::test]
async fn a_call_in_flight_ends_on_the_old_driver() {
    let world = World::new().await;
    swap(&world, &version("1")).await;
    world.fake_class("small", json!({})).await;
    world.cloud.inject(Operation::Launch, Fault::HangReply(secs(25)));
    let host = world.start_host().await;
    let machine = world.machine("a", "small").await;
    until("the launch has arrived", async || world.cloud.count(Operation::Launch) == 1).await;

    swap(&world, &version("2")).await;

    until_serves(&host, &version("2")).await;
    let provider_id = world.get(Kind::Machine, &machine).await["spec"]["providerID"].take();
    assert_eq!(text(&provider_id), "", "the swap has waited for the call");
    world.until_running(1).await;
    assert_eq!(world.cloud.count(Operation::Launch), 1);
    assert_eq!(host.metric("mcm_cloud_api_driver_requests_failed_total", &[]).await, None);
}

#[tokio::test]
async fn many_swaps_under_load_leave_no_second_vm_and_no_memory_behind() {
    let world = World::new().await;
    swap(&world, &version("0")).await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let host = world.start_host().await;
    let mut sizes = Vec::new();
    for round in 1..=14 {
        let next = version(&round.to_string());
        world.scale("pool", round).await;
        swap(&world, &next).await;
        until_serves(&host, &next).await;
        sizes.push(resident_bytes(&host));
    }
    world.until_running(14).await;
    assert_eq!(world.cloud.vms().len(), 14);

    let least = |sizes: &[usize]| *sizes.iter().min().unwrap();
    assert!(least(&sizes[11..]) < least(&sizes[3..6]) + (4 << 20), "{sizes:?}");
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", host.id())).unwrap();
    let is_compiled_code =
        |line: &&str| line.contains(" r-xp 00000000 00:00 0") && !line.contains('[');
    assert_eq!(maps.lines().filter(is_compiled_code).count(), 1, "{maps}");
    until_kept(&world, &version("14")).await;
    let history = world.rootstock(&["driver", "list", "--history", "-o", "json"]).await.success();
    let history: Value = serde_json::from_str(&history).unwrap();
    assert_eq!(items(&history).len(), 5);
    assert_eq!(history[4]["digest"], digest(&version("14")));
}

#[tokio::test]
async fn an_unknown_provider_is_named_and_its_driver_wakes_the_machine() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.class("small", "Novel", json!({}), &[]).await;
    let machine = world.machine("a", "small").await;
    until_says(&world, &machine, "rootstock.dev/driver=novel").await;

    // Without a built-in driver, no host is granted by default.
    let component = hostile(json!({"provider": "novel"}));
    let env = world.cloud.driver_settings()["env"].take();
    world.driver("novel", json!({"env": env}), Some(&component)).await;
    until_says(&world, &machine, "is not among the driver's allowHosts").await;

    world.driver("novel", world.cloud.driver_settings(), Some(&component)).await;
    world.until_running(1).await;

    until("it is kept", async || world.exists(Kind::Secret, "rootstock-driver-novel-1").await)
        .await;
    world.delete(Kind::ConfigMap, "driver-novel").await;
    assert_has(&world.rootstock(&["driver", "list", "--history"]).await.success(), "novel");
}

#[tokio::test]
async fn no_driver_is_called_until_the_config_maps_are_listed_or_forbidden() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let of_config_maps = |request: &ApiRequest| request.path.ends_with("/configmaps");
    let outage = proxy.interfere(Interference::Refuse(500), of_config_maps);
    world.class("small", "fake", json!({}), &[]).await;
    world.machine("a", "small").await;
    let host = world.host().through(&proxy).start().await;
    until("the list is tried again", async || proxy.count(of_config_maps) >= 3).await;
    assert_eq!(world.cloud.calls().len(), 0);

    proxy.interfere(Interference::Refuse(403), of_config_maps);
    proxy.lift(outage);

    world.until_running(1).await;
    let tries = proxy.count(of_config_maps);
    until("the list is tried again", async || proxy.count(of_config_maps) > tries).await;
    assert_eq!(host.log().matches("listing ConfigMaps is forbidden").count(), 1);
}

#[tokio::test]
async fn a_standby_loads_its_driver_and_writes_nothing_until_it_leads() {
    let world = World::new().await;
    let electing = world.host().flag("leader-elect", true);
    swap(&world, &version("1")).await;
    let mut leader = electing.start().await;
    until_kept(&world, &version("1")).await;
    let proxy = world.proxy().await;
    let standby = electing.clone().through(&proxy).start().await;

    swap(&world, &version("2")).await;
    until_serves(&standby, &version("2")).await;
    until_kept(&world, &version("2")).await;
    assert_eq!(proxy.count(|request| request.is_write() && request.resource() != "leases"), 0);

    leader.terminate().await;
    swap(&world, &version("3")).await;
    until_kept(&world, &version("3")).await;
    let history = world.rootstock(&["driver", "list", "--history"]).await.success();
    assert_eq!(history.lines().count(), 4, "{history}");
}

#[tokio::test]
async fn a_standby_that_missed_the_last_good_driver_takes_it_over_with_the_lease() {
    let world = World::new().await;
    let electing = world.host().flag("leader-elect", true);
    swap(&world, &version("old")).await;
    let mut leader = electing.start().await;
    until_kept(&world, &version("old")).await;
    let proxy = world.proxy().await;
    let standby = electing.clone().through(&proxy).start().await;
    until_serves(&standby, &version("old")).await;

    let outage =
        proxy.interfere(Interference::Refuse(500), |request| request.path.ends_with("/configmaps"));
    swap(&world, &version("missed")).await;
    until_kept(&world, &version("missed")).await;
    swap(&world, b"garbage").await;
    proxy.lift(outage);
    let refused = async || standby.metric("rootstock_driver_refused", &[]).await == Some(1.0);
    until("the standby refuses it", refused).await;
    until_serves(&standby, &version("old")).await;

    leader.terminate().await;

    until_serves(&standby, &version("missed")).await;
    // A verdict is stored after the revisions, so this one shows that those are written.
    world.driver("fake", json!({"slip": true}), None).await;
    let row = until_listed(&world, "refused", |row| text(&row["refusal"]).contains("slip")).await;
    assert_eq!(row["version"], "missed");
    let history = world.rootstock(&["driver", "list", "--history"]).await.success();
    assert_eq!(history.lines().count(), 3, "{history}");
}
