use jiff::Timestamp;

use crate::scenes::*;

/// `m` is to be drained, and `spare` can take its pods.
fn two_nodes() -> World {
    let mut world = one_running();
    world.bring_up(machine("spare"));
    world
}

fn add_stateful(world: &mut World, name: &str, claims: &[&str], patch: Value) {
    for claim in claims {
        world.add_volume(claim);
    }
    world.apply(
        pod(name, NODE).with(controlled_by("StatefulSet")).with(mounting(claims)).with(patch),
    );
    world.run(secs(10));
}

#[track_caller]
fn evicted_at(world: &World, pod: &str) -> Timestamp {
    world
        .calls(Verb::Evict)
        .iter()
        .find(|call| call.name() == pod && call.succeeded())
        .expect("it was evicted")
        .at
}

#[track_caller]
fn gap(world: &World, first: &str, second: &str) -> Duration {
    evicted_at(world, second)
        .duration_since(evicted_at(world, first))
        .try_into()
        .expect("in this order")
}

fn drain(world: &mut World, limit: Duration) -> Duration {
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", limit)
}

fn priority(value: i32) -> Value {
    spec(json!({"priority": value}))
}

/// Stopping, detaching and attaching elsewhere.
const ONE_MOVE: Duration = secs(2 + 10 + 5);

#[test]
fn pods_with_volumes_move_one_at_a_time_by_priority_beside_the_others() {
    let mut world = two_nodes();
    add_stateful(&mut world, "a-low", &["a"], priority(-5));
    add_stateful(&mut world, "b-none", &["b"], json!({}));
    add_stateful(&mut world, "c-high", &["c", "d"], priority(9));
    world.apply(pod("stateless", NODE));
    assert_about(drain(&mut world, mins(2)), 3 * ONE_MOVE);
    assert_about(gap(&world, "c-high", "b-none"), ONE_MOVE);
    assert_about(gap(&world, "b-none", "a-low"), ONE_MOVE);
    assert!(evicted_at(&world, "stateless") < evicted_at(&world, "c-high") + secs(1));
    assert_eq!(world.node(OTHER_NODE).status.volumes_attached.len(), 4);
}

#[test]
fn a_refused_pod_is_put_off_and_the_next_goes_first() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["a"], priority(9));
    add_stateful(&mut world, "second", &["b"], priority(1));
    world.on(Verb::Evict).named("first").times(1).refuse(429, "the budget is spent");
    drain(&mut world, mins(2));
    assert!(gap(&world, "second", "first") >= ONE_MOVE);
}

#[test]
fn a_detach_is_awaited_for_the_grace_period_and_the_detach_timeout() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["a"], priority(9));
    add_stateful(&mut world, "second", &["b"], priority(1));
    world.cluster.detach_time = hours(9);
    world.delete(Kind::Machine, "m");
    world.run(secs(90));
    assert_mentions(&world.description("m"), "detach");
    world.run(mins(5));
    assert_about(gap(&world, "first", "second"), secs(30) + mins(2));
}

#[test]
fn a_reattach_is_awaited_for_its_timeout_and_no_longer() {
    let mut world = two_nodes();
    add_stateful(&mut world, "only", &["a"], json!({}));
    world.cluster.attach_time = hours(9);
    assert_about(drain(&mut world, mins(3)), secs(2 + 10 + 90));
}

#[test]
fn no_reattach_is_awaited_if_no_successor_can_come() {
    let mut world = two_nodes();
    add_stateful(&mut world, "bare", &["a"], json!({"metadata": {"ownerReferences": null}}));
    assert_about(drain(&mut world, mins(3)), secs(2 + 10));

    let mut world = one_running();
    add_stateful(&mut world, "nowhere-to-go", &["a"], json!({}));
    assert_about(drain(&mut world, mins(3)), secs(2 + 10));
}

#[test]
fn a_volume_that_two_pods_share_is_not_waited_for() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["shared"], priority(9));
    add_stateful(&mut world, "second", &["shared"], priority(1));
    drain(&mut world, secs(30));
    assert!(gap(&world, "first", "second") < secs(4));
}

#[test]
fn the_last_pod_of_a_shared_claim_waits_for_it_to_detach() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["shared"], priority(9));
    add_stateful(&mut world, "second", &["shared"], priority(1));
    world.cluster.detach_time = secs(100);
    assert!(drain(&mut world, mins(5)) >= secs(100));
}

#[test]
fn a_pod_whose_volume_cannot_be_tracked_is_still_awaited() {
    let troubles: [fn(&mut World); 4] = [
        |world| world.erase(Kind::Claim, "a"),
        |world| world.erase(Kind::Volume, "pv-a"),
        |world| world.patch(Kind::Volume, "pv-a", spec(json!({"csi": null, "nfs": {"path": "/"}}))),
        |world| world.on(Verb::VolumeIds).fail(Code::Internal, "the driver trapped"),
    ];
    for trouble in troubles {
        let mut world = two_nodes();
        add_stateful(&mut world, "slow", &["a"], annotation("stops-in", "25"));
        world.cluster.detach_time = hours(9);
        trouble(&mut world);
        assert_about(drain(&mut world, mins(1)), secs(25));
    }
}

#[test]
fn volume_ids_are_matched_literally() {
    let mut world = two_nodes();
    add_stateful(&mut world, "only", &["a.c"], json!({}));
    world.add_volume("abc");
    world.apply(pod("daemon", NODE).with(controlled_by("DaemonSet")).with(mounting(&["abc"])));
    assert_about(drain(&mut world, mins(5)), ONE_MOVE);
}

#[test]
fn a_node_that_vanishes_ends_the_drain() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["a"], priority(9));
    add_stateful(&mut world, "second", &["b"], priority(1));
    world.cluster.detach_time = hours(9);
    world.after(secs(20), |world| world.erase(Kind::Node, NODE));
    assert_about(drain(&mut world, mins(5)), secs(20));
}

#[test]
fn a_restart_does_not_move_two_pods_at_once() {
    let mut world = two_nodes();
    add_stateful(&mut world, "first", &["a"], priority(9).with(annotation("stops-in", "25")));
    add_stateful(&mut world, "second", &["b"], priority(1));
    world.after(secs(5), World::restart);
    drain(&mut world, mins(5));
    assert!(gap(&world, "first", "second") >= secs(25));
}

#[test]
fn the_deadline_turns_the_drain_forced_and_attachments_go_after_the_vm() {
    let mut world = two_nodes();
    world.patch(Kind::Machine, "m", spec(json!({"drainTimeout": "1m"})));
    add_stateful(&mut world, "first", &["a"], priority(9));
    add_stateful(&mut world, "second", &["b"], priority(1));
    world.apply(json!({"kind": "VolumeAttachment", "metadata": {"name": "inline"}, "spec": {"nodeName": NODE, "source": {}}}));
    world.cluster.detach_time = hours(9);
    world.cloud.vm_mut("m").cut_off = true;
    assert_about(drain(&mut world, mins(5)), mins(1));
    world.until_gone(Kind::Machine, "m", secs(5));
    let deletions = world.requests_on(Verb::Delete, Kind::Attachment);
    assert_eq!(deletions.len(), 3);
    assert!(deletions.iter().all(|request| Some(request.at) > world.cloud.vm("m").deleted));
    assert_eq!(world.requests_on(Verb::Delete, Kind::Pod).len(), 2);
}

#[test]
fn an_ordinary_drain_deletes_no_attachment() {
    let mut world = two_nodes();
    add_stateful(&mut world, "daemon", &["a"], controlled_by("DaemonSet"));
    drain(&mut world, secs(5));
    assert_eq!(world.requests_on(Verb::Delete, Kind::Attachment).len(), 0);
}
