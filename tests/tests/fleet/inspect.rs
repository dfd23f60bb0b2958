//! `rootstock status` and `rootstock explain`.

use crate::commands::*;
use crate::pool::*;

#[tokio::test]
async fn a_stalled_rollout_shows_what_each_part_waits_for_and_until_when() {
    let world = World::new().await;
    let (_host, old) = start(&world, 2, json!({"progressDeadlineSeconds": 3600})).await;
    until("all is settled", async || json_of(&world, &["status"]).await["settled"] == true).await;
    let by_node = world.rootstock(&["explain", node_name(&old[0])]).await.success();
    assert_has(
        &by_node,
        &[
            &format!("Machine {} is Running", name(&old[0])),
            "Ready=True",
            "Nothing: it is settled.",
        ],
    );

    world.roll("pool", "broken").await;
    let report = until("the new Machine is shown", async || {
        let report = json_of(&world, &["status"]).await;
        let pool = &report["deployments"][0];
        let is_shown = pool["sets"][0]["machines"][0]["phase"] == "Pending" && pool["updated"] == 1;
        if is_shown && pool["waiting"]["until"].is_string() { Ok(report) } else { Err(report) }
    })
    .await;
    let new = &report["deployments"][0]["sets"][0]["machines"][0];
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time(&new["waiting"]["until"]), time(&new["created"]) + secs(20 * 60));
    assert_eq!(report["settled"], false);

    let tree = world.rootstock(&["status"]).await.success();
    assert!(!tree.contains('\x1b'), "colour in a pipe");
    let parts = [
        "MachineDeployment pool  ██████████ 2/2 ready, 1 up to date\n│  Rolling out: waiting for 2 old Machines",
        "░░░░░░░░░░ 0/1 ready, class broken, revision 2\n",
        &format!("│  └─ {}  Pending", text(&new["name"])),
        "waiting for its Node to join, until 20",
        &format!("   └─ {}  Running", name(&old[1])),
    ];
    assert_has(&tree, &parts);

    let story = world.rootstock(&["explain", text(&new["name"])]).await.success();
    let parts = [
        "Deployment pool",
        "SuccessfulCreate",
        "Became Pending",
        "No Node has reported",
        "replaces it.",
    ];
    assert_has(&story, &parts);
    assert_has(
        text(&json_of(&world, &["explain", name(&old[0])]).await["next"]),
        &["has an old template"],
    );
}

#[tokio::test]
async fn a_missing_class_is_named_in_the_evidence_and_the_history() {
    let world = World::new().await;
    let machine = world.machine("lost", "absent").await;
    let _host = world.start_host().await;
    let story = until("a warning is in the history", async || {
        let story = json_of(&world, &["explain", &format!("machine/{machine}")]).await;
        let warns =
            |entry: &Value| entry["warning"] == true && text(&entry["text"]).contains("absent");
        if items(&story["history"]).iter().any(warns) { Ok(story) } else { Err(story) }
    })
    .await;
    assert_eq!(story["evidence"][0], "Class \"absent\" does not exist");
    assert_has(text(&story["next"]), &["no set owns it"]);
}

#[tokio::test]
async fn invalid_and_malformed_objects_are_shown_and_their_text_stays_text() {
    let world = World::new().await;
    assert_has(&world.rootstock(&["status"]).await.success(), &["has no MachineDeployments"]);
    world.deployment("pool", "small", 1).await;
    edit(&world, json!({"template": {"metadata": {"labels": {"number": 1}}}})).await;
    let machine = world.machine("odd", "../secrets").await;
    let operation = json!({"state": "Failed", "description": "one\n\u{1b}[2Jtwo until never"});
    world
        .patch(
            Kind::Machine,
            &format!("{machine}/status"),
            json!({"status": {"lastOperation": operation}}),
        )
        .await;

    let tree = world.rootstock(&["status"]).await.success();
    assert_has(
        &tree,
        &[
            "Invalid, and left alone: spec.template.metadata.labels.number",
            "one  [2Jtwo until never\n",
        ],
    );
    let story = world.rootstock(&["explain", &machine]).await.success();
    assert!(!story.contains('\x1b'));
    assert_has(&story, &["Class \"../secrets\" does not exist"]);
}

#[tokio::test]
async fn a_long_list_is_cut_short_unless_all_is_asked_for() {
    let world = World::new().await;
    // More than one page of a list.
    let machines = (0..510).map(|index| manifests::machine(&format!("m-{index}"), "small"));
    for chunk in machines.collect::<Vec<_>>().chunks(30) {
        futures::future::try_join_all(chunk.iter().map(|machine| world.api.create(machine)))
            .await
            .unwrap();
    }
    assert_has(
        &world.rootstock(&["status"]).await.success(),
        &["500 more waiting Machines (see --all)"],
    );
    assert_eq!(
        world.rootstock(&["status", "--all"]).await.success().matches("Machine m-").count(),
        510
    );
}

#[tokio::test]
async fn a_watch_prints_each_change_and_outlasts_an_outage() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let kubeconfig = world.kubeconfig_for(&proxy.url(), world.plane.admin_token());
    let arguments =
        ["status", "--watch", "-o", "json", "--kubeconfig", kubeconfig.to_str().unwrap()];
    let watch =
        Process::spawn(&mut world.command(binary(), &arguments), &world.folder().join("watch.log"))
            .unwrap();
    let reports = || {
        watch
            .log()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>()
    };
    let shows = async |replicas: Value| {
        until("the change is shown", async || {
            reports().last().is_some_and(|it| it["deployments"][0]["desired"] == replicas)
        })
        .await;
    };
    shows(Value::Null).await;
    world.deployment("pool", "small", 1).await;
    shows(json!(1)).await;

    let outage = proxy.interfere(Interference::Refuse(500), |_| true);
    until("the outage is told", async || watch.log().contains("This may be out of date")).await;
    world.scale("pool", 2).await;
    proxy.lift(outage);
    shows(json!(2)).await;
    world.delete(Kind::MachineDeployment, "pool").await;
    shows(Value::Null).await;
    assert_eq!(reports().len(), 4);
}

#[tokio::test]
async fn the_commands_follow_kubectls_habits() {
    let (world, other) = (World::new().await, World::new().await);
    other.deployment("theirs", "small", 1).await;
    let kubeconfig = other.kubeconfig();
    for flags in [["-n", &other.namespace], ["--kubeconfig", kubeconfig.to_str().unwrap()]] {
        assert_eq!(
            json_of(&world, &["status", flags[0], flags[1]]).await["deployments"][0]["name"],
            "theirs"
        );
    }

    let mut config: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(world.kubeconfig()).unwrap()).unwrap();
    let mut context = config["contexts"][0].clone();
    (context["name"], context["context"]["namespace"]) = (json!("other"), json!(other.namespace));
    config["contexts"].as_array_mut().unwrap().push(context);
    std::os::unix::fs::symlink(binary(), world.folder().join("kubectl-rootstock")).unwrap();
    let mut plugin = world.command(tool("kubectl"), &["rootstock", "status", "--context", "other"]);
    plugin
        .env("PATH", world.folder())
        .env("KUBECONFIG", world.write("both.json", config.to_string()));
    assert_has(&run(plugin).await.success(), &["MachineDeployment theirs"]);
}

#[tokio::test]
async fn mistakes_get_one_line_that_names_the_cause() {
    let world = World::new().await;
    world.apply(manifests::machine("worker-abcde", "small")).await;
    let (nobody, closed) = (
        world.user_kubeconfig("nobody").await,
        format!("https://127.0.0.1:{}", free_port().unwrap()),
    );
    let closed = world.kubeconfig_for(&closed, "none");
    let cases: [(&[&str], &str); 10] = [
        (
            &["explain", "worker-abcdf"],
            "has no Machine or MachineDeployment worker-abcdf; did you mean worker-abcde?",
        ),
        (&["explain", "../secrets/x"], "it is not a NAME"),
        (&["status", "-n", "absent"], "namespace absent does not exist"),
        (&["status", "absent"], "has no MachineDeployment absent"),
        (&["status", "-n", "a/b"], "is not the name of a namespace"),
        (&["status", "-o", "xml"], "xml"),
        (&["status", "--context", "absent"], "absent"),
        (&["status", "--kubeconfig", "absent.yaml"], "absent.yaml"),
        (&["status", "--kubeconfig", nobody.to_str().unwrap()], "forbidden"),
        (
            &["status", "--watch", "--kubeconfig", closed.to_str().unwrap()],
            "no answer from the API server: Connection refused",
        ),
    ];
    for (arguments, cause) in cases {
        assert_has(&error_of(&world, arguments).await, &[cause]);
    }
    let list = ["driver", "list", "--kubeconfig", closed.to_str().unwrap()];
    let error = error_of(&world, &list).await;
    assert_eq!(error.matches("the API server").count(), 1, "{error}");
}

#[tokio::test]
async fn whoever_may_read_only_machines_is_told_what_is_missing() {
    let world = World::new().await;
    let machine = world.machine("single", "small").await;
    let rules = json!([{"apiGroups": ["machine.sapcloud.io"], "resources": ["machines"], "verbs": ["get"]}]);
    world.grant("reader", Some(&world.namespace), rules).await;
    let kubeconfig = world.user_kubeconfig("reader").await;
    let story = until("the grant holds", async || {
        let output = world
            .rootstock(&["explain", &machine, "--kubeconfig", kubeconfig.to_str().unwrap()])
            .await;
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.stderr) }
    })
    .await;
    assert_has(&story, &["Cannot read its Events", "Cannot read its class"]);
    assert!(!story.contains("does not exist"));
}
