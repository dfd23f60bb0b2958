//! Fleets on the simulator, under the real host and a real API server.

use rootstock_devcluster::simulator::{Call, Refusal};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::{ACCESS_KEY_ID, Ec2, Instance, STATIC_KEYS, no_capacity};
use rootstock_tests::harness::*;
use rootstock_tests::scenarios::{self, unhurried};

async fn world() -> (World, Ec2) {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    ec2.class(&world, "small", json!({})).await;
    (world, ec2)
}

fn last_operation<'a>(machine: &'a Value, field: &str) -> &'a str {
    text(&machine["status"]["lastOperation"][field])
}

#[tokio::test]
async fn a_fleet_comes_up_is_repaired_rolls_and_goes_in_few_calls() {
    const SIZE: usize = 60;
    let (world, ec2) = world().await;
    scenarios::life(&world, &ec2, SIZE).await;

    let instances: Vec<_> = ec2.launched().iter().map(|vm| ec2.instance(&vm.id)).collect();
    assert!(ec2.count("ModifyNetworkInterfaceAttribute") >= instances.len());
    let is_new = |instance: &&Instance| instance.request.get("ImageId") == Some("ami-00000001");
    assert_eq!(instances.iter().filter(is_new).count(), SIZE);
    let changes = ["RunInstances", "ModifyNetworkInterfaceAttribute", "TerminateInstances"];
    let changes: usize = changes.iter().map(|action| ec2.count(*action)).sum();
    assert!(changes <= 3 * ec2.instance_count(), "{changes} changes");
    // How many lookups merge depends on the machine's speed, which is the benchmark's business.
    let reads = ec2.calls().len() - changes;
    assert!(reads < ec2.instance_count(), "{reads} reads");
}

#[tokio::test]
async fn a_fleet_outlives_a_kill_after_each_step() {
    let (world, ec2) = world().await;
    let struck = scenarios::life_with_kills(&world, &ec2).await;
    assert!(struck.contains("ModifyNetworkInterfaceAttribute"), "{struck:?}");
}

#[tokio::test]
async fn an_orphan_on_page_four_is_found_but_never_while_page_three_fails() {
    let (world, ec2) = world().await;
    world.deployment("pool", "small", 6).await;
    let _host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    world.until_running(6).await;
    ec2.set_page_size(2);
    ec2.inject(|call: &Call| call.page == 3, Fault::Refuse(Refusal::new(500, "InternalError", "")));
    let orphan = ec2.plant("orphan");

    let failures = || ec2.count(|call: &Call| call.refusal.is_some());
    until("three listings have failed", async || failures() >= 3).await;
    assert_eq!(ec2.count("TerminateInstances"), 0);

    ec2.mend();
    until("the orphan is terminated", async || !ec2.instance(&orphan.id).is_live()).await;
    assert_eq!(ec2.audit.live_count(), 6);
}

#[tokio::test]
async fn an_instance_that_another_cluster_launched_with_the_same_tags_is_left_and_reported() {
    const MARK: &str = "rootstock.dev-cluster";
    let (world, ec2) = world().await;
    world.deployment("pool", "small", 3).await;
    let _host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    world.until_running(3).await;
    let own_mark = ec2.live()[0].tags[MARK].clone();
    let [foreign, orphan] = ["another".to_owned(), own_mark].map(|mark| {
        let instance = ec2.plant(&mark);
        ec2.change(&instance.id, |instance| drop(instance.tags.insert(MARK.into(), mark)));
        instance.id
    });

    until("the orphan is terminated", async || !ec2.instance(&orphan).is_live()).await;
    let is_report =
        |it: &Value| it["reason"] == "OrphanLeft" && text(&it["message"]).contains(&foreign);
    until("the other is reported", async || world.events("small").await.iter().any(is_report))
        .await;
    assert!(ec2.instance(&foreign).is_live());
}

#[tokio::test]
async fn machines_that_wait_for_capacity_share_a_few_probes_and_recover() {
    const SIZE: usize = 200;
    let (world, ec2) = world().await;
    world.kubelets.configure(|settings| settings.joining = false);
    ec2.inject(Operation::Launch, Fault::Refuse(no_capacity()));
    world.deployment("pool", "small", SIZE).await;
    let _host = unhurried(&world).start().await;

    let says_why = |machine: &Value| {
        ["type", "state", "errorCode"].map(|field| last_operation(machine, field))
            == ["Create", "Failed", "ResourceExhausted"]
    };
    world.until_machines("all say why", |all| all.len() == SIZE && all.iter().all(says_why)).await;
    let before = ec2.count("RunInstances");
    assert!(before < SIZE, "{before} launches were tried");
    holds("only probes are sent", secs(10), async || ec2.count("RunInstances") <= before + 6).await;

    ec2.mend();
    until("all are launched", async || ec2.audit.live_count() == SIZE).await;
    assert_eq!(ec2.instance_count(), SIZE);
}

#[tokio::test]
async fn a_class_that_is_mended_after_a_shortage_launches_one_instance_for_each_machine() {
    const SIZE: usize = 3;
    let (world, ec2) = world().await;
    ec2.inject(Operation::Launch, Fault::Refuse(no_capacity()));
    world.deployment("pool", "small", SIZE).await;
    let _host = world.start_host().await;
    let is_refused = |machine: &Value| last_operation(machine, "errorCode") == "ResourceExhausted";
    let before = world
        .until_machines("all are refused", |all| all.len() == SIZE && all.iter().all(is_refused))
        .await;

    ec2.class(&world, "small", json!({"machineType": "m6i.large"})).await;
    let is_mismatch = |call: &Call| {
        call.refusal.as_ref().is_some_and(|it| it.code == "IdempotentParameterMismatch")
    };
    until("a token is found to be spent", async || ec2.count(is_mismatch) > 0).await;
    ec2.mend();
    let after = world.until_running(SIZE).await;
    assert!(before.iter().map(name).eq(after.iter().map(name)));
    assert_eq!(ec2.instance_count(), SIZE);
}

#[tokio::test]
async fn a_deletion_waits_while_the_class_has_keys_of_another_account() {
    let ((world, ec2), other) = (world().await, Ec2::start(None).await);
    let machine = world.machine("m", "small").await;
    let mut host = world.start_host().await;
    world.until_running(1).await;
    let turn_to = async |host: &mut Host, account: &Ec2, key: &str| {
        host.kill().await;
        // A kept revision would go on serving, and knows the way to the first account.
        for secret in world.list(Kind::Secret).await {
            if secret["type"] == "rootstock.dev/driver-revision" {
                world.delete(Kind::Secret, secret["metadata"]["name"].as_str().unwrap()).await;
            }
        }
        world.driver("aws", account.driver_settings(), None).await;
        let key_id = format!("{ACCESS_KEY_ID}-{key}");
        world
            .apply(manifests::secret("small", &[(STATIC_KEYS[0].0, &key_id), STATIC_KEYS[1]]))
            .await;
        host.restart().await;
    };
    turn_to(&mut host, &other, "foreign").await;
    until("the driver serves", async || host.metric("rootstock_driver_info", &[]).await).await;
    world.delete(Kind::Machine, &machine).await;
    let cause = format!("the instance is in account {}", ec2.live()[0].owner);
    let says_why = |machine: &Value| last_operation(machine, "description").contains(&cause);
    world.until_object(Kind::Machine, &machine, "says why", says_why).await;

    turn_to(&mut host, &ec2, "rotated").await;
    world.until_gone(Kind::Machine, &machine).await;
    assert_eq!(ec2.audit.live_count(), 0);
}

#[tokio::test]
async fn launches_and_terminations_are_paced_and_no_machine_fails_through_throttling() {
    const SIZE: usize = 200;
    const DELETED: usize = 40;
    let (world, ec2) = world().await;
    ec2.inject(Operation::Launch, Fault::Throttle { per_second: 10.0, burst: 5.0 });
    ec2.inject(Operation::Initialize, Fault::Throttle { per_second: 20.0, burst: 5.0 });
    ec2.inject(Operation::Terminate, Fault::Throttle { per_second: 5.0, burst: 5.0 });
    world.deployment("pool", "small", SIZE).await;
    let _host = unhurried(&world).start().await;

    let settle = async |count| {
        let settled = |all: &[Value]| {
            let failed = all.iter().find(|machine| last_operation(machine, "state") == "Failed");
            assert_eq!(failed, None);
            all.len() == count && all.iter().all(|machine| phase(machine) == "Running")
        };
        world.until_machines("the fleet has its size", settled).await;
    };
    settle(SIZE).await;
    world.scale("pool", SIZE - DELETED).await;
    settle(SIZE - DELETED).await;

    assert_eq!((ec2.instance_count(), ec2.audit.live_count()), (SIZE, SIZE - DELETED));
    let throttled = ec2.count(|call: &Call| call.refusal.is_some());
    assert!((1..SIZE).contains(&throttled), "{throttled} calls were throttled");
}

#[tokio::test]
async fn one_protected_instance_holds_back_only_its_own_machine_and_says_why() {
    const SIZE: usize = 100;
    let (world, ec2) = world().await;
    world.deployment("pool", "small", SIZE).await;
    let _host = unhurried(&world).start().await;
    world.until_running(SIZE).await;
    let protected = ec2.live().remove(SIZE / 2);
    ec2.change(&protected.id, |instance| instance.protected = true);

    world.scale("pool", 0).await;
    let says_why =
        |machine: &Value| last_operation(machine, "description").contains("disableApiTermination");
    let left = world.until_machines("one is left", |all| all.len() == 1).await;
    assert_eq!((name(&left[0]), ec2.audit.live_count()), (protected.name(), 1));
    world.until_object(Kind::Machine, protected.name(), "says why", says_why).await;
}

#[tokio::test]
async fn a_round_of_questions_about_a_thousand_silent_machines_takes_at_most_ten_calls() {
    let (world, ec2) = world().await;
    let plant = |name: &str| {
        let instance = ec2.plant(name);
        ec2.change(&instance.id, |instance| instance.interfaces[0].source_dest_check = false);
        instance.provider_id()
    };
    let calls = scenarios::calls_in_a_silent_round(&world, &ec2, plant).await;
    assert!(calls <= 10, "{calls} calls");
}
