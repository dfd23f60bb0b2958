//! Nodes that no Machine claims.

use rootstock_api::keys;

use crate::{Edit, Facts, Kind, Plan};

/// Lets go of one that is old. Each sweep asks for this.
pub fn plan_node(facts: Facts, name: &str) -> Plan {
    let mut plan = Plan::default();
    let Some(node) = facts.cache.nodes.get(name) else { return plan };
    let is_old = node.metadata.created() + facts.settings.creation_timeout < facts.now;
    if is_old && !facts.cache.is_stale() && facts.cache.machine_of(node).is_none() {
        let mut edit = Edit::new(Kind::Node, &node.metadata);
        edit.finalizer(keys::NODE_FINALIZER, false).annotate(keys::NOT_MANAGED, Some("1")).lock();
        plan.write(edit.action(), "no Machine claims it");
    }
    plan
}
