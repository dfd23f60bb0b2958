//! Metrics, Events and logs.

use std::collections::BTreeSet;

use rootstock_tests::harness::*;

async fn scrape(port: u16) -> String {
    http_get(port, "/metrics").await.expect("an answer").1
}

/// Fails on a family or a series that appears twice, as Prometheus would.
fn families(page: &str) -> BTreeSet<&str> {
    let (mut families, mut series) = (BTreeSet::new(), BTreeSet::new());
    for line in page.lines().filter(|line| !line.starts_with("# HELP ")) {
        let is_new = match line.strip_prefix("# TYPE ") {
            Some(rest) => families.insert(rest.split(' ').next().unwrap()),
            None => series.insert(line.rsplit_once(' ').unwrap().0),
        };
        assert!(is_new, "twice: {line}");
    }
    families
}

#[tokio::test]
async fn each_port_has_its_halfs_metrics_and_no_series_outlives_its_object() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    let mut pool = manifests::deployment("pool", "small", 3);
    pool["spec"]["strategy"]["rollingUpdate"] = json!({"maxSurge": "50%", "maxUnavailable": "50%"});
    world.apply(pool).await;
    let second_port = free_port().unwrap();
    let host = world.host().flag("provider-port", second_port).start().await;
    let machine = world.until_running(3).await.remove(0);

    let of_pool = async |name: &str| {
        let labels = [("name", "pool"), ("namespace", &*world.namespace)];
        host.metric(&format!("mcm_machine_deployment_{name}"), &labels).await
    };
    until("three are ready", async || of_pool("status_ready_replicas").await == Some(3.0)).await;
    assert_eq!(of_pool("info_spec_rolling_update_max_surge").await, Some(2.0));
    assert_eq!(of_pool("info_spec_rolling_update_max_unavailable").await, Some(1.0));
    assert_eq!(of_pool("info_spec_revision_history_limit").await, None);

    world.cloud.terminate(name(&machine));
    let replaced = "rootstock_machine_replacement_duration_seconds_count 1\n";
    until("the replacement is timed", async || scrape(second_port).await.contains(replaced)).await;
    let survivor = world.until_running(3).await.remove(0);
    let (first, second) = (scrape(host.port).await, scrape(second_port).await);
    let labels = format!("name=\"{}\",namespace=\"{}\"", name(&survivor), world.namespace);
    assert!(
        second.contains(&format!("mcm_machine_current_status_phase{{{labels}}} 1\n")),
        "{second}"
    );
    let (first, second) = (families(&first), families(&second));
    for name in
        ["set_info", "set_status_replicas", "deployment_status_condition", "stale_machines_total"]
    {
        let name = &*format!("mcm_machine_{name}");
        assert!(first.contains(name) && !second.contains(name), "{name}");
    }
    for name in ["info", "controller_frozen", "create_duration_seconds", "join_duration_seconds"] {
        let name = &*format!("mcm_machine_{name}");
        assert!(second.contains(name) && !first.contains(name), "{name}");
    }
    assert!(second.contains("mcm_cloud_api_driver_request_duration_seconds"));
    for name in ["process_open_fds", "process_max_fds", "mcm_workqueue_depth", "rootstock_leader"] {
        assert!(first.contains(name) && second.contains(name), "{name}");
    }

    world.delete(Kind::MachineDeployment, "pool").await;
    until("no object has a series", async || {
        !(scrape(host.port).await + &scrape(second_port).await).contains("{name=\"pool")
    })
    .await;
}

#[tokio::test]
async fn a_repeated_failure_is_one_event_with_a_count() {
    let world = World::new().await;
    world.deployment("pool", "small", 1).await;
    let proxy = world.proxy().await;
    proxy.interfere(Interference::Refuse(403), |request| {
        request.is_write() && request.resource() == "machines"
    });
    let _host = world.host().through(&proxy).flag("half", "fleet").start().await;

    let failures = until("the Event has counted three", async || {
        let mut events = world.list(Kind::Event).await;
        events.retain(|event| event["reason"] == "FailedCreate");
        events.iter().any(|event| event["count"].as_u64() >= Some(3)).then_some(events)
    })
    .await;
    let [event] = &failures[..] else { panic!("{failures:#?}") };
    assert_eq!(event["type"], "Warning");
    assert_eq!(event["source"]["component"], "machineset-controller");
    assert_eq!(
        event["involvedObject"]["uid"],
        world.list(Kind::MachineSet).await[0]["metadata"]["uid"]
    );
}

#[tokio::test]
async fn a_flood_of_events_about_one_object_is_cut_short_and_hides_no_other() {
    let world = World::new().await;
    world.deployment("pool", "small", 40).await;
    let _host = world.host().flag("half", "fleet").flag("kube-api-qps", 500).start().await;
    world.until_machines("there are 40", |all| all.len() == 40).await;
    world.scale("pool", 39).await;

    let count = async |reason: &str| {
        world.list(Kind::Event).await.iter().filter(|event| event["reason"] == reason).count()
    };
    until("the deletion has its Event", async || count("SuccessfulDelete").await == 1).await;
    assert_eq!(count("SuccessfulCreate").await, 25);
}

#[tokio::test]
async fn logs_name_their_machine_and_keep_a_clouds_text_on_one_line() {
    let logged_as = async |format| {
        let world = World::new().await;
        world.fake_class("small", json!({})).await;
        world.cloud.inject(
            Operation::Launch,
            Fault::Refuse(fake_refusal(7, "no\nFORGED \x1b[2J\u{9b}entry")),
        );
        let machine = world.machine("one", "small").await;
        let mut host = world.host().flag("log-format", format).flag("v", 9).start().await;
        host.until_logged("cannot create the VM").await;
        host.terminate().await;
        let log = host.log();
        assert!(!log.contains("\nFORGED") && !log.contains(['\x1b', '\u{9b}']), "{log}");
        assert!(!log.contains(world.plane.admin_token()));
        (log, format!("Machine/{machine}"))
    };
    let ((plain, plain_subject), (json, json_subject)) =
        tokio::join!(logged_as("text"), logged_as("json"));

    assert!(
        plain.lines().any(|line| line.contains(&plain_subject) && line.contains("FORGED")),
        "{plain}"
    );
    let entries: Vec<Value> =
        json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_failure = |entry: &&Value| text(&entry["message"]).starts_with("cannot create the VM");
    let failure = entries.iter().find(is_failure).unwrap();
    assert_eq!(
        (text(&failure["level"]), text(&failure["span"]["subject"])),
        ("WARN", &*json_subject)
    );
}
