//! **own-only** and **living-node**: no mistake costs another's VM, or one that works.

use crate::scenes::*;

fn with_copy() -> World {
    let mut world = one_running();
    let original = world.json(Kind::Machine, "m").clone();
    let Value::Object(mut meta) = original["metadata"].clone() else { unreachable!() };
    meta.retain(|key, _| ["labels", "annotations", "finalizers"].contains(&key.as_str()));
    world.apply(machine("copy").with(json!({"metadata": meta, "spec": original["spec"]})));
    world.run(secs(5));
    world
}

#[test]
fn a_copy_says_whose_vm_it_has_and_goes_without_it() {
    let mut world = with_copy();
    assert_mentions(&world.description("copy"), "Machine m has the same VM");
    world.assert_silent_for(hours(1));
    world.delete(Kind::Machine, "copy");
    world.until_gone(Kind::Machine, "copy", secs(5));
    world.stays("m", Phase::Running, hours(1));
    assert!(world.cloud.vm("m").is_live() && !world.node(NODE).spec.unschedulable);
}

#[test]
fn the_last_of_two_claimants_takes_the_vm_with_it() {
    for (first, second, gap) in [("m", "copy", 0), ("copy", "m", 0), ("copy", "m", 30)] {
        let mut world = with_copy();
        world.delete(Kind::Machine, first);
        world.run(secs(gap));
        world.delete(Kind::Machine, second);
        world.run_until(mins(7), |world| world.machines().is_empty());
        assert!(world.cloud.live().count() == 0 && world.nodes().is_empty());
    }
}
