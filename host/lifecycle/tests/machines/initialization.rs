use crate::scenes::*;

fn startup_taint() -> Value {
    json!({"key": keys::STARTUP_TAINT, "effect": "NoSchedule"})
}

fn is_being_made(world: &World) -> bool {
    matches!(world.phase("m"), Phase::Unset | Phase::CrashLoopBackOff)
}

#[test]
fn the_provider_id_is_stored_before_initialization() {
    let mut world = World::new();
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(5));
    let has_id = |change: &&rootstock_simulation::Change| {
        change.after.machine().unwrap().provider_id().is_some()
    };
    let stored = world.versions(Kind::Machine, "m").find(has_id).unwrap().at;
    assert!(stored <= world.calls(Verb::InitializeVm)[0].sent);
}

#[test]
fn its_first_call_gets_the_state_that_create_left() {
    let mut world = World::new();
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(5));
    let state = world.calls(Verb::InitializeVm)[0].machine().unwrap().state.clone().unwrap();
    assert_eq!((&*state.operation, &*state.data), ("create", "launched"));
}

#[test]
fn no_error_lets_a_machine_past_it_even_with_a_healthy_node_and_a_restart() {
    for code in [Code::NotFound, Code::Internal, Code::Uninitialized] {
        let mut world = World::new();
        world.on(Verb::InitializeVm).fail(code, "no route table");
        world.after(mins(3), World::restart);
        world.apply(machine("m"));
        world.run_while(mins(10), is_being_made);
        assert_mentions(&world.description("m"), "no route table");

        world.clear_rules();
        world.until_phase("m", Phase::Running, mins(3));
        assert!(world.cloud.vm("m").initialized);
    }
}

#[test]
fn its_failure_is_reported_in_upstreams_words() {
    let mut world = World::new();
    world.on(Verb::InitializeVm).fail(Code::Internal, "no route table");
    world.apply(machine("m"));
    world.until_phase("m", Phase::CrashLoopBackOff, secs(5));
    assert_eq!(
        (world.step("m"), world.operation("m").error_code),
        ("Create/Failed".into(), "Internal".into())
    );
    assert_eq!(
        world.description("m"),
        "Provider error: machine codes error: code = [Internal] message = [no route table]. Initialize VM Instance"
    );
}

#[test]
fn a_vm_that_is_not_visible_yet_is_a_wait_and_no_failure() {
    let mut world = World::new();
    world.cloud.visibility_lag = mins(3);
    world.on(Verb::InitializeVm).times(3).fail(Code::NotFound, "no such instance");
    world.apply(machine("m"));
    world.run_while(secs(175), |world| {
        is_being_made(world) && world.operation("m").state != OperationState::Failed
    });
    assert_eq!(world.step("m"), "Create/Processing");
    world.until_phase("m", Phase::Running, secs(30));
}

#[test]
fn the_startup_taint_goes_after_it_and_not_before() {
    let mut world = World::new();
    world.cluster.taints = vec![startup_taint(), json!({"key": "theirs", "effect": "NoExecute"})];
    world.on(Verb::InitializeVm).fail(Code::Unavailable, "later");
    world.apply(machine("m"));
    world.run(mins(3));
    assert!(world.node(NODE).has_taint(keys::STARTUP_TAINT));

    world.clear_rules();
    world.run_until(mins(3), |world| !world.node(NODE).has_taint(keys::STARTUP_TAINT));
    assert!(world.cloud.vm("m").initialized && world.node(NODE).has_taint("theirs"));
}

#[test]
fn a_node_that_registers_with_the_taint_after_it_loses_the_taint() {
    let mut world = World::new();
    world.cluster.taints = vec![startup_taint()];
    world.bring_up(machine("m"));
    assert!(!world.node(NODE).has_taint(keys::STARTUP_TAINT));
}

#[test]
fn a_node_that_registers_early_without_the_taint_is_given_it_at_once() {
    let mut world = World::new();
    world.on(Verb::InitializeVm).fail(Code::Internal, "no route table");
    world.apply(machine("m"));
    world.run_until(mins(1), |world| world.exists(Kind::Node, NODE));
    world.run_until(secs(1), |world| world.node(NODE).has_taint(keys::STARTUP_TAINT));
}

#[test]
fn the_taint_stays_on_a_node_without_a_machine() {
    let mut world = World::new();
    world.apply(node("stranger", "aws:///z/i-x").with(spec(json!({"taints": [startup_taint()]}))));
    world.run(hours(1));
    assert!(world.node("stranger").has_taint(keys::STARTUP_TAINT));
}

#[test]
fn later_drift_is_no_ill_health() {
    let mut world = one_running();
    world.cloud.vm_mut("m").initialized = false;
    world.restart();
    world.stays("m", Phase::Running, hours(1));
    assert!(!world.node(NODE).has_taint(keys::STARTUP_TAINT));
}

#[test]
fn drift_that_the_host_comes_across_is_reported() {
    let mut world = one_running();
    let vm = world.cloud.vm_mut("m");
    (vm.initialized, vm.cut_off) = (false, true);
    world.run(mins(2));
    assert!(world.events().iter().any(|event| event.message.to_lowercase().contains("initializ")));
    world.cloud.vm_mut("m").cut_off = false;
    world.until_phase("m", Phase::Running, secs(5));
}

#[test]
fn a_pod_that_came_before_the_taint_is_evicted_unless_it_tolerates_it() {
    let mut world = World::new();
    world.on(Verb::InitializeVm).fail(Code::Unavailable, "not yet");
    world.apply(pod("early", NODE));
    world.apply(pod("agent", NODE).with(spec(json!({"tolerations": [{"operator": "Exists"}]}))));
    world.apply(machine("m"));
    world.until_gone(Kind::Pod, "early", mins(1));
    world.run(mins(5));
    assert_eq!(world.calls(Verb::Evict).len(), 1);
    assert!(world.exists(Kind::Pod, "agent") && !world.node(NODE).spec.unschedulable);
}

#[test]
fn the_taint_does_not_wait_for_a_hanging_call_and_is_recorded_for_upstream() {
    let mut world = World::new();
    world.on(Verb::InitializeVm).slow_reply(mins(1));
    world.apply(machine("m"));
    world.run_until(mins(1), |world| world.exists(Kind::Node, NODE));
    world.run_until(secs(1), |world| world.node(NODE).has_taint(keys::STARTUP_TAINT));
    let is_recorded = |world: &World| {
        let record = world.meta(Kind::Node, NODE).annotation(keys::LAST_APPLIED_TEMPLATE);
        record.is_some_and(|record| record.contains(keys::STARTUP_TAINT))
    };
    assert!(is_recorded(&world));
    world.until_phase("m", Phase::Running, mins(1));
    assert!(!is_recorded(&world));
}
