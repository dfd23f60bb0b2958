//! Replacing Machines by request, on the cloud's notice, for their age and for drift.

use crate::pool::*;

fn replace_all(world: &mut World) -> Extremes {
    let (start, size) = (world.history().len(), world.machines().len());
    world.machine_names().iter().for_each(|name| world.request_replacement(name));
    world.run_until(hours(1), |world| world.lost(size) == size);
    world.converge("small");
    assert_eq!(world.cloud.vms.len(), 2 * size);
    world.extremes_since(start)
}

fn give_notice(world: &mut World, lead: Option<Duration>) -> String {
    let ends = lead.map(|lead| world.now() + lead);
    world.cloud.vms[0].notice = Some(("its host is failing".to_owned(), ends));
    world.cloud.vms[0].machine_name.clone()
}

#[test]
fn a_whole_pool_is_replaced_within_its_surge_and_never_runs_short() {
    for surge in [1, 3] {
        let seen = replace_all(&mut pool(6, rolling(surge, 0)));
        assert_eq!((seen.most_present, seen.least_available), (6 + surge, 6));
    }
}

#[test]
fn only_a_pool_without_surge_goes_below_its_size() {
    let seen = replace_all(&mut pool(6, rolling(0, 2)));
    assert_eq!((seen.most_present, seen.least_available), (6, 4));
    assert_eq!(replace_all(&mut pool(6, rolling(1, 2))).least_available, 6);
}

#[test]
fn a_machine_stays_for_as_long_as_no_successor_joins() {
    let mut world = plain_pool(2);
    let name = world.machine_names().remove(0);
    world.cloud.launching = Launching::NeverJoins;
    world.request_replacement(&name);
    world.run_while(hours(2), |world| world.lost(2) == 0);
    world.run_until(mins(10), |world| world.deployment("pool").status.replicas == 3);
    let message = world.condition(keys::REPLACING).unwrap().message;
    assert!(message.starts_with("1 Machine to be replaced (request: 1); "), "{message}");

    world.cloud.launching = Launching::Works;
    world.until_gone(&name, hours(2));
    world.converge("small");
    assert_eq!((world.lost(2), world.condition(keys::REPLACING)), (1, None));
}

#[test]
fn a_request_on_a_node_counts_and_so_does_one_in_a_lone_set() {
    let mut world = lone_set(2);
    let (name, start) = (world.machine_names().remove(0), world.history().len());
    let node = world.node_of(&name).name().to_owned();
    world.patch(Kind::Node, &node, annotation(keys::REPLACE, "a noisy fan"));
    world.until_gone(&name, mins(2));
    assert_eq!(world.extremes_since(start).least_available, 2);
}

#[test]
fn a_request_that_is_taken_back_costs_the_successor_and_not_the_machine() {
    let mut world = plain_pool(2);
    let before = world.machine_names();
    world.request_replacement(&before[0]);
    world.run_until(mins(1), |world| world.count(Phase::Pending) == 1);
    world.patch(Kind::Machine, &before[0], annotation(keys::REPLACE, Value::Null));
    world.converge("small");
    assert_eq!(world.machine_names(), before);
}

#[test]
fn a_request_in_a_template_or_one_that_says_no_replaces_nothing() {
    let mut world = pool(1, spec(json!({"template": annotation(keys::REPLACE, "always")})));
    world.assert_silent_for(hours(1));
    world.patch(Kind::Machine, &world.machine_names()[0], annotation(keys::REPLACE, "false"));
    world.run(hours(1));
    assert_eq!(world.cloud.vms.len(), 1);
    assert!(world.warnings().iter().any(|it| it.contains("\"false\" is no reason")));
}

#[test]
fn a_notice_is_answered_successor_first() {
    let mut world = plain_pool(2);
    let start = world.history().len();
    let name = give_notice(&mut world, Some(hours(48)));
    world.until_gone(&name, mins(2));
    assert_eq!(world.extremes_since(start).least_available, 2);
    assert!(world.warnings().iter().any(|it| it.contains("its host is failing")));
}

#[test]
fn short_notice_drains_at_once_and_long_notice_ten_minutes_before_the_end() {
    for (lead, least, most) in
        [(mins(2), secs(0), secs(35)), (mins(18), mins(8) - secs(1), mins(8) + secs(5))]
    {
        let mut world = plain_pool(2);
        world.cloud.launching = Launching::NeverJoins;
        let name = give_notice(&mut world, Some(lead));
        let took = world.run_until(most, |world| world.machine(&name).metadata.is_deleting());
        assert!(took >= least, "{took:?}");
    }
}

#[test]
fn machines_born_together_part_within_the_last_tenth_of_their_age() {
    let mut world = pool(8, annotation(keys::MAX_AGE, "10h"));
    world.assert_silent_for(hours(9) - mins(5));
    world.run_until(mins(70), |world| world.lost(8) == 8);
    let ends = || world.cloud.vms[..8].iter().filter_map(|vm| vm.deleted);
    assert!(ends().min().unwrap() + mins(15) < ends().max().unwrap());
    assert_eq!(world.cloud.vms.len(), 16);
}

#[test]
fn an_age_that_cannot_be_read_or_is_too_short_replaces_nothing() {
    for (age, words) in
        [("30d", "30d"), ("5m", "less than the creation timeout"), ("0", "less than")]
    {
        let mut world = plain_pool(1);
        world.annotate(keys::MAX_AGE, age);
        world.run(hours(1));
        assert_eq!(world.cloud.vms.len(), 1);
        assert!(world.warnings().iter().any(|it| it.contains(words)), "{:?}", world.warnings());
    }
}

#[test]
fn drift_is_reported_and_replaces_only_if_the_pool_asks() {
    let mut world = plain_pool(2);
    world.patch(Kind::Class, "small", json!({"providerSpec": {"disk": {"size": 50}}}));
    world.run(hours(1));
    assert_eq!(world.lost(2), 0);
    assert_eq!(world.machines()[0].metadata.annotation(keys::DRIFT), Some("disk.size"));
    assert!(world.condition(keys::DRIFTED).unwrap().message.starts_with("2 of"));

    world.annotate(keys::ON_DRIFT, "replace");
    world.run(hours(1));
    assert_eq!(
        (world.lost(2), world.cloud.vms.len(), world.condition(keys::DRIFTED)),
        (2, 4, None)
    );
}

#[test]
fn a_rollout_and_requests_share_one_surge() {
    let mut world = plain_pool(4);
    let start = world.history().len();
    world.machine_names().iter().for_each(|name| world.request_replacement(name));
    world.run(secs(10));
    world.roll("large");
    world.converge("large");
    let seen = world.extremes_since(start);
    assert_eq!((seen.most_present, seen.least_available), (5, 4));
}

#[test]
fn a_machine_that_fails_and_is_preserved_gives_back_its_place_in_the_surge() {
    let mut world = plain_pool(2);
    let name = world.machine_names().remove(0);
    world.patch(Kind::Machine, &name, annotation(keys::PRESERVE, "when-failed"));
    world.cloud.launching = Launching::NeverJoins;
    world.request_replacement(&name);
    let is_outgoing =
        |world: &World| world.machine(&name).metadata.annotation(keys::OUTGOING).is_some();
    world.run_until(mins(1), is_outgoing);
    world.cloud.vm_mut(&name).cut_off = true;
    world.run_until(mins(5), |world| *world.machine(&name).phase() == Phase::Unknown);
    world.patch(Kind::Machine, &name, json!({"status": {"currentStatus": {"phase": "Failed"}}}));
    world.run_until(mins(1), |world| !is_outgoing(world));
    assert_eq!(*world.machine(&name).phase(), Phase::Failed);
}
