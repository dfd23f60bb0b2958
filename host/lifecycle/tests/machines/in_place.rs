use crate::scenes::*;

#[track_caller]
fn state(world: &World) -> String {
    let condition = world.condition(NODE, "InPlaceUpdate").expect("the condition is set");
    assert_eq!(condition.status, "True");
    format!("{}: {}", condition.reason, condition.message)
}

fn mark(world: &mut World, patch: Value) {
    world.patch(Kind::Node, NODE, patch);
    world.run(secs(5));
}

fn select(world: &mut World) {
    mark(world, label(keys::CANDIDATE_FOR_UPDATE, "true"));
    mark(world, label(keys::SELECTED_FOR_UPDATE, "true"));
}

fn updating(machine: Value) -> World {
    let mut world = running(machine);
    select(&mut world);
    assert_eq!(world.phase("m"), Phase::InPlaceUpdating);
    world
}

fn blocked(machine: Value) -> World {
    let mut world = running(machine);
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    world.run(hours(1));
    select(&mut world);
    world
}

#[test]
fn an_update_goes_through_every_state() {
    let mut world = one_running();
    world.apply(pod("p", NODE).with(annotation("stops-in", "20")));
    mark(&mut world, label(keys::CANDIDATE_FOR_UPDATE, "true"));
    assert_eq!(state(&world), "CandidateForUpdate: Node is a candidate for in-place update");
    assert!(!world.node(NODE).spec.unschedulable);

    mark(&mut world, label(keys::SELECTED_FOR_UPDATE, "true"));
    assert_eq!(state(&world), "SelectedForUpdate: Node is selected for in-place update");
    assert!(world.node(NODE).spec.unschedulable && world.phase("m") == Phase::Running);

    world.run(secs(20));
    assert_eq!(state(&world), "ReadyForUpdate: Node is ready for in-place update");
    assert_eq!(
        (world.phase("m"), world.step("m")),
        (Phase::InPlaceUpdating, "InPlaceUpdate/Processing".into())
    );
    assert!(world.description("m").starts_with("Machine m is undergoing an in-place update"));

    world.set_condition(NODE, "Ready", "False");
    world.patch(Kind::Node, NODE, label(keys::UPDATE_RESULT, "successful"));
    world.until_phase("m", Phase::InPlaceUpdateSuccessful, secs(1));
    assert_eq!(state(&world), "UpdateSuccessful: Node in-place update successful");
    assert_eq!(
        (world.phase("m"), world.step("m")),
        (Phase::InPlaceUpdateSuccessful, "InPlaceUpdate/Successful".into())
    );
    assert_eq!(world.description("m"), "Machine m successfully updated dependencies");

    world.run_while(mins(1), |world| world.phase("m") != Phase::Running);
    world.set_condition(NODE, "Ready", "True");
    world.until_phase("m", Phase::Running, secs(1));
    assert!(
        world.machine("m").status.conditions.iter().any(|each| each.reason == "UpdateSuccessful")
    );
    world.run(secs(1));
    world.assert_silent_for(hours(1));
}

#[test]
fn a_crash_after_any_request_still_ends_ready_for_the_update() {
    for spared in 0..12 {
        let mut world = one_running();
        world.apply(pod("p", NODE));
        world.on_any().skip(spared).times(1).crash();
        select(&mut world);
        world.run(secs(10));
        assert!(state(&world).starts_with("ReadyForUpdate") && !world.exists(Kind::Pod, "p"));
        assert_eq!(world.phase("m"), Phase::InPlaceUpdating);
    }
}

#[test]
fn selection_means_nothing_without_the_candidate_label() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, label(keys::SELECTED_FOR_UPDATE, "true"));
    world.assert_silent_for(mins(5));
}

#[test]
fn a_node_that_was_updated_can_be_a_candidate_again() {
    let mut world = updating(machine("m"));
    mark(&mut world, label(keys::UPDATE_RESULT, "successful"));
    for key in [keys::CANDIDATE_FOR_UPDATE, keys::SELECTED_FOR_UPDATE, keys::UPDATE_RESULT] {
        world.patch(Kind::Node, NODE, label(key, Value::Null));
    }
    world.run(mins(1));
    select(&mut world);
    assert!(state(&world).starts_with("ReadyForUpdate"));
}

#[test]
fn a_failure_quotes_its_reason_and_a_later_success_mends_it() {
    let mut world = updating(machine("m"));
    mark(
        &mut world,
        label(keys::UPDATE_RESULT, "failed")
            .with(annotation(keys::UPDATE_FAILED_REASON, "disk full")),
    );
    assert_eq!(state(&world), "UpdateFailed: Node in-place update failed: disk full");
    assert_eq!(world.step("m"), "InPlaceUpdate/Failed");
    assert_eq!(world.description("m"), "Machine m failed to update dependencies: disk full");
    world.stays("m", Phase::InPlaceUpdateFailed, mins(5));
    mark(&mut world, label(keys::UPDATE_RESULT, "successful"));
    assert_eq!(world.phase("m"), Phase::Running);
}

#[test]
fn health_is_not_judged_during_the_update_and_its_own_timeout_applies() {
    let mut world = updating(machine("m").with(spec(json!({"inPlaceUpdateTimeout": "15m"}))));
    world.cloud.vm_mut("m").cut_off = true;
    world.after(mins(5), World::restart);
    assert_about(
        world.run_until(mins(16), |world| world.phase("m") != Phase::InPlaceUpdating),
        mins(15) - secs(5),
    );
    assert_eq!(world.description("m"), "Machine m failed to in-place update in 15m0s minutes.");
    world.stays("m", Phase::InPlaceUpdateFailed, mins(5));
}

#[test]
fn a_failed_update_does_not_block_its_own_replacement() {
    let mut world = updating(in_pool("m"));
    mark(&mut world, label(keys::UPDATE_RESULT, "failed"));
    assert_about(world.until_phase("m", Phase::Failed, mins(11)), mins(10) - secs(5));
    world.stays("m", Phase::Failed, mins(5));
}

#[test]
fn a_parked_failed_update_does_not_block_other_repairs() {
    let mut world = updating(in_pool("m").with(spec(json!({"disableHealthTimeout": true}))));
    mark(&mut world, label(keys::UPDATE_RESULT, "failed"));
    world.bring_up(in_pool("ill"));
    world.set_condition(OTHER_NODE, "Ready", "False");
    world.until_phase("ill", Phase::Failed, mins(11));
    assert_eq!(world.phase("m"), Phase::InPlaceUpdateFailed);
}

#[test]
fn a_blocked_drain_is_shown_and_its_deadline_counts_from_the_selection() {
    let mut world = blocked(machine("m").with(spec(json!({"drainTimeout": "10m"}))));
    world.run(secs(115));
    assert_eq!(
        (world.phase("m"), world.step("m")),
        (Phase::Running, "DrainNode/Processing".into())
    );
    assert_mentions(&world.description("m"), "strict");
    world.restart();
    assert_about(world.until_phase("m", Phase::InPlaceUpdating, mins(9)), mins(8));
}

#[test]
fn only_force_drain_true_forces_it_and_no_attachment_is_deleted() {
    let mut world = blocked(
        machine("m")
            .with(label(keys::FORCE_DELETION, "True"))
            .with(label(keys::FORCE_DRAIN, "true")),
    );
    world.add_volume("data");
    world.apply(pod("daemon", NODE).with(controlled_by("DaemonSet")).with(mounting(&["data"])));
    world.stays("m", Phase::Running, mins(5));
    world.patch(Kind::Machine, "m", label(keys::FORCE_DRAIN, "True"));
    world.until_phase("m", Phase::InPlaceUpdating, secs(2));
    assert_eq!(world.requests_on(Verb::Delete, Kind::Attachment).len(), 0);
}

#[test]
fn phase_changes_keep_the_preservation_expiry() {
    let world = updating(machine("m").with(annotation(keys::PRESERVE, "now")));
    let versions = world.versions(Kind::Machine, "m").filter_map(|change| change.after.machine());
    let mut expiries: Vec<_> =
        versions.map(|machine| machine.status.current_status.preserve_expiry_time).collect();
    expiries.dedup();
    assert!(matches!(expiries[..], [None, Some(_)]), "{expiries:?}");
}
