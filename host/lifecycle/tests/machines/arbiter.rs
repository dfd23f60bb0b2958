//! Several writes that one pass wants for one object.

use rootstock_lifecycle::Action;

use crate::scenes::*;

fn gold() -> Value {
    spec(json!({"nodeTemplate": {"metadata": {"labels": {"tier": "gold"}}}}))
}

fn sets_label(request: &Request, key: &str) -> bool {
    matches!(&request.action, Action::Patch { patch, .. } if patch["metadata"]["labels"][key].is_string())
}

#[test]
fn changes_to_different_fields_share_one_patch() {
    let mut world = running(machine("m").with(gold()).with(annotation(keys::PRESERVE, "now")));
    world.run(secs(5));
    world.forget();
    world.patch(
        Kind::Node,
        NODE,
        label("tier", "tin").with(annotation(keys::SCALE_DOWN_DISABLED, "false")),
    );
    world.run(secs(5));
    let meta = world.meta(Kind::Node, NODE);
    assert_eq!(
        [meta.label("tier"), meta.annotation(keys::SCALE_DOWN_DISABLED)],
        [Some("gold"), Some("true")]
    );
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_write_that_is_always_refused_holds_up_no_other() {
    let mut world = one_running();
    world.on_any().when(|request| sets_label(request, "tier")).refuse(403, "denied by policy");
    world.patch(Kind::Machine, "m", gold());
    world.patch(
        Kind::Node,
        NODE,
        label(keys::CANDIDATE_FOR_UPDATE, "true").with(label(keys::SELECTED_FOR_UPDATE, "true")),
    );
    world.until_phase("m", Phase::InPlaceUpdating, mins(5));
    assert_eq!(world.meta(Kind::Node, NODE).label("tier"), None);
}

#[test]
fn a_refusal_by_the_node_costs_the_machine_no_record() {
    let mut world = World::new();
    world.on_any().when(|request| sets_label(request, "tier")).refuse(403, "denied by policy");
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, mins(5));
    world.patch(Kind::Machine, "m", gold());
    world.until_phase("m", Phase::Running, mins(5));
    assert_eq!(world.machine("m").node_name(), Some(NODE));
}
