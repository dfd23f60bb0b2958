//! Orders of events that are rare, and costly if they go wrong.

use rootstock_lifecycle::driver::{Answer, Progress, Vm, VmState};

use crate::scenes::*;

#[test]
fn a_machine_without_a_finalizer_is_deleted_only_in_the_version_that_was_seen() {
    let mut world = World::with_settings(Settings { machine_half: false, ..Settings::default() });
    world.apply(set("pool", 1));
    world.run(secs(10));
    world.patch(Kind::Set, "pool", spec(json!({"replicas": 0})));
    world.run(secs(10));
    let deletions = world.requests_on(Verb::Delete, Kind::Machine);
    assert!(matches!(
        deletions[0].action,
        rootstock_lifecycle::Action::Delete { version: Some(_), .. }
    ));
}

#[test]
fn a_restored_machine_whose_node_was_deleted_meanwhile_takes_its_vm_along() {
    let mut world = one_running();
    world.stop_api(Cluster::Control);
    world.stop_api(Cluster::Target);
    world.delete(Kind::Node, NODE);
    world.restore();
    world.start_api(Cluster::Control);
    world.start_api(Cluster::Target);
    world.restart();
    world.until_gone(Kind::Machine, "m", mins(2));
    assert_eq!(world.cloud.live().count(), 0);
}

#[test]
fn a_shortage_that_nobody_has_met_for_hours_is_not_shown_on_new_machines() {
    let mut world = World::new();
    world.cloud.launching = Launching::NoCapacity;
    world.apply(machine("early"));
    world.run(mins(1));
    world.delete(Kind::Machine, "early");
    world.cloud.launching = Launching::Works;
    world.run(hours(6));
    for name in ["a", "b", "c"] {
        world.apply(machine(name));
    }
    world.run_while(mins(2), |world| world.count(Phase::CrashLoopBackOff) == 0);
    assert_eq!(world.count(Phase::Running), 3);
}

#[test]
fn a_launch_that_was_throttled_past_its_timeout_survives_a_restart() {
    let mut world = World::new();
    world.on(Verb::CreateVm).throttle();
    world.apply(machine("m"));
    world.run(mins(22));
    world.clear_rules();
    world.on(Verb::InitializeVm).fail(Code::Internal, "not yet");
    world.run_until(mins(1), |world| world.machine("m").provider_id().is_some());
    world.restart();
    world.run_while(mins(5), |world| world.phase("m") != Phase::Failed);
}

#[test]
fn a_preserve_wish_in_the_node_template_expires_once() {
    let mut world = one_running();
    let wishes =
        json!({"annotations": {keys::PRESERVE: "now", keys::SCALE_DOWN_DISABLED: "false"}});
    let fields = json!({"machinePreserveTimeout": "10m", "nodeTemplate": {"metadata": wishes}});
    world.patch(Kind::Machine, "m", spec(fields));
    world.run(mins(1));
    assert_eq!(world.condition(NODE, "Preserved").unwrap().status, "True");
    world.assert_silent_for(mins(5));
    world.run(mins(10));
    assert_eq!(world.condition(NODE, "Preserved").unwrap().status, "False");
    world.assert_silent_for(mins(30));
}

#[test]
fn a_machine_that_cannot_be_patched_says_why_and_times_out() {
    let mut world = World::new();
    world.on(Verb::Patch).kind(Kind::Machine).refuse(403, "denied by policy");
    world.apply(machine("m"));
    world.run(mins(1));
    assert_mentions(&world.description("m"), "denied by policy");
    world.until_phase("m", Phase::Failed, mins(21));
    assert!(world.cloud.vms.is_empty());
}

#[test]
fn an_unused_class_is_held_until_its_account_has_been_listed_once_more() {
    let mut world = one_running();
    world.on(Verb::ListVms).slow_reply(secs(30));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(1));
    let is_held = |world: &World| world.meta(Kind::Class, "small").has_finalizer(keys::FINALIZER);
    world.run_while(secs(20), is_held);
    world.run_until(secs(20), |world| !is_held(world));
}

#[test]
fn the_year_9999_means_never() {
    let mut world = one_running();
    world.patch(Kind::Machine, "m", annotation(keys::PRESERVE, "now"));
    world.run(secs(10));
    let never = json!({"preserveExpiryTime": "9999-12-31T23:59:59Z"});
    world.patch(Kind::Machine, "m", json!({"status": {"currentStatus": never}}));
    world.run(hours(100));
    assert_eq!(world.condition(NODE, "Preserved").unwrap().status, "True");
}

#[test]
fn a_dead_machine_leaves_its_heirs_node_alone_before_that_has_a_provider_id() {
    let mut world = one_running();
    world.stop_host();
    world.cloud.vm_mut("m").life = Life::Dead;
    world.erase(Kind::Node, NODE);
    world.run(secs(5));
    let identity = spec(json!({"providerID": "aws:///eu/i-heir"}));
    world.apply(machine("heir").with(label(keys::NODE_LABEL, NODE)).with(identity));
    world.apply(node(NODE, ""));
    world.delete(Kind::Machine, "m");
    world.start_host();
    world.until_gone(Kind::Machine, "m", mins(6));
    assert!(!world.node(NODE).metadata.is_deleting() && !world.node(NODE).spec.unschedulable);
}

#[test]
fn without_a_target_cluster_a_launch_that_the_cloud_gives_up_fails() {
    let mut world =
        World::with_settings(Settings { has_target_cluster: false, ..Settings::default() });
    let vm = Vm {
        launched_by: None,
        provider_id: "aws:///eu/i-1".to_owned(),
        node_name: None,
        addresses: Vec::new(),
        state: VmState::Terminal,
        reason: Some("allocation failed".to_owned()),
        reason_code: None,
        drift: Vec::new(),
        notice: None,
        initialized: true,
    };
    let given_up = Answer::Created { progress: Progress::Done, vm: Some(vm), state: None };
    world.on(Verb::CreateVm).answer(given_up);
    world.apply(machine("m"));
    world.until_phase("m", Phase::Failed, secs(5));
    assert_mentions(&world.description("m"), "allocation failed");
}

#[test]
fn the_node_of_a_lost_vm_does_not_cut_the_absence_window_of_the_next_one() {
    let mut world = on(Flavour::Azure);
    let stale = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    world.apply(node("stale", "azure:///westeurope/m").with(stale));
    world.run(mins(2));
    world.cloud.visibility_lag = secs(100);
    world.apply(machine("m"));
    world.run_while(secs(100), |world| world.count(Phase::Failed) == 0);
    assert_eq!(world.cloud.live().count(), 1);
}

#[test]
fn a_dead_node_that_recovers_while_the_cloud_refuses_the_deletion_is_drained() {
    for restarts in [false, true] {
        let mut world = one_running();
        world.apply(pod("web", NODE));
        world.cloud.vm_mut("m").cut_off = true;
        world.run(mins(7));
        world.on(Verb::DeleteVm).times(6).fail(Code::Internal, "not now");
        world.delete(Kind::Machine, "m");
        world.run(secs(5));
        world.cloud.vm_mut("m").cut_off = false;
        if restarts {
            world.restart();
        }
        world.until_gone(Kind::Machine, "m", mins(10));
        assert!(world.requests().iter().any(|request| request.verb == Verb::Evict));
    }
}

#[test]
fn a_machine_that_is_gone_leaves_a_doubtful_vm_to_the_sweep() {
    for life in [Life::Running, Life::Gone] {
        let mut world = World::new();
        world.cloud.launching = Launching::NeverJoins;
        world.apply(machine("m").with(spec(json!({"drainTimeout": "5m"}))));
        world.run(secs(5));
        world.cloud.vm_mut("m").life = life;
        world.apply(node("unpaired", "k3s://unpaired"));
        world.erase(Kind::Machine, "m");
        world.run(mins(45));
        assert!(world.calls(Verb::DeleteVm).is_empty(), "{life:?}");
        world.assert_silent_for(hours(1));
    }
}

#[test]
fn a_machine_that_a_broken_watch_hid_starts_the_hour_of_its_vm_afresh() {
    let mut world = one_running();
    let saved = world.json(Kind::Machine, "m")["spec"].clone();
    world.run(mins(20));
    world.erase(Kind::Machine, "m");
    world.run(mins(30));
    world.break_watch(Kind::Machine);
    world.apply(machine("m").with(spec(saved)));
    world.run(mins(5));
    world.erase(Kind::Machine, "m");
    world.relist(Kind::Machine);
    assert!(world.run_until(hours(2), |world| !world.cloud.vm("m").is_live()) >= hours(1));
}

#[test]
fn an_ended_vm_fails_no_machine_whose_ready_node_is_yet_to_be_recorded() {
    let mut world = World::new();
    world.cloud.has_own_node_ids = true;
    world.apply(machine("m"));
    world.until_phase("m", Phase::Running, mins(5));
    let mut saved = world.json(Kind::Machine, "m").clone();
    world.stop_host();
    world.erase(Kind::Machine, "m");
    world.patch(Kind::Node, NODE, label(keys::MACHINE_NAME, Value::Null));
    world.cloud.vm_mut("m").life = Life::Dead;
    world.apply(machine("m").with(spec(saved["spec"].take())));
    let names_node = |request: &Request| request.reason.contains("has become known");
    world.on(Verb::Patch).when(names_node).refuse(500, "etcd timed out");
    world.start_host();
    world.run_while(secs(20), |world| world.count(Phase::Failed) == 0);
    assert!(world.requests().iter().any(names_node));
}
