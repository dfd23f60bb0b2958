//! Why a Machine went.

use rootstock_lifecycle::{End, EndReason, Report};

use crate::pool::*;

type Cause = fn(&mut World, &str);

fn end_of(cause: Cause) -> (End, World) {
    let mut world = plain_pool(1);
    let name = world.machine_names().remove(0);
    cause(&mut world, &name);
    world.until_gone(&name, hours(1));
    let ends =
        world.reports().filter_map(|it| if let Report::Ended(end) = it { Some(end) } else { None });
    let ends: Vec<_> = ends.filter(|end| end.machine == name).cloned().collect();
    let [end] = ends.try_into().expect("one end");
    (end, world)
}

#[test]
fn each_end_is_reported_once_with_its_reason_and_an_unusual_one_has_an_event() {
    let cases: [(EndReason, Cause); 10] = [
        (EndReason::Rollout, |world, _| world.roll("large")),
        (EndReason::ScaleDown, |world, _| world.scale(0)),
        (EndReason::PoolDeleted, |world, _| world.delete(Kind::Deployment, "pool")),
        (EndReason::Deleted, |world, name| world.delete(Kind::Machine, name)),
        (EndReason::NodeDeleted, |world, _| world.delete(Kind::Node, &world.names(Kind::Node)[0])),
        (EndReason::Unhealthy, |world, name| world.cloud.vm_mut(name).life = Life::Dead),
        (EndReason::Request, |world, name| world.request_replacement(name)),
        (EndReason::Notice, |world, name| {
            world.cloud.vm_mut(name).notice = Some(("soon".into(), None))
        }),
        (EndReason::Age, |world, _| world.annotate(keys::MAX_AGE, "30m")),
        (EndReason::Drift, |world, _| {
            world.annotate(keys::ON_DRIFT, "replace");
            world.patch(Kind::Class, "small", json!({"providerSpec": {"image": "new"}}));
        }),
    ];
    for (reason, cause) in cases {
        let (end, world) = end_of(cause);
        let vm = &world.cloud.vms[0];
        assert_eq!((end.reason, &*end.driver), (reason, "aws 1.0.0"));
        assert_eq!((&end.provider_id, &end.node), (&vm.provider_id, &vm.node_name));
        assert_eq!(world.reasons().contains(&End::EVENT), !reason.is_usual(), "{reason}");
        assert_eq!(End::node_in(&end.to_string()), Some(&*vm.node_name));
    }
}

#[test]
fn the_reason_outlasts_a_restart_in_the_middle_of_the_deletion() {
    let (end, _) = end_of(|world, name| {
        world.on(Verb::DeleteVm).times(1).crash();
        world.cloud.vm_mut(name).cut_off = true;
    });
    assert_eq!(end.reason, EndReason::Unhealthy);
    assert!(!end.detail.is_empty());
}
