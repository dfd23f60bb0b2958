//! The drains that are under way, and whom a change concerns.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Budget, Node, Pod};

use super::node::Drain;
use super::view::{DrainView, Goal};
use crate::gate::{self, DrainLimit};
use crate::machine::vm::{KnownVm, Verdict};
use crate::machine::{Draft, StageResult, View};
use crate::{Facts, Outcome, Plan, Purpose, Step, Subject};

#[derive(Default)]
pub struct Drains {
    by_node: BTreeMap<String, (Subject, Drain)>,
    /// The Node that each Machine drains, and whether its current pass has gone on with that.
    by_machine: BTreeMap<String, (String, bool)>,
}

/// How a Machine's Node is drained. See [`DrainView`].
pub struct Terms {
    /// The drain timeout counts from here.
    pub began: Timestamp,
    pub forced: Option<DrainLimit>,
    pub goal: Goal,
}

impl Drains {
    pub fn advance(&mut self, owner: Subject, view: &DrainView, plan: &mut Plan) -> StageResult {
        let meta = &view.node.metadata;
        let earlier = self.by_node.remove(&meta.name).map(|(_, drain)| drain);
        let mut drain =
            earlier.filter(|drain| drain.serves(view)).unwrap_or_else(|| Drain::new(view));
        let result = drain.advance(view, plan);
        self.by_node.insert(meta.name.clone(), (owner, drain));
        result
    }

    pub fn advance_for_machine(
        &mut self,
        view: &View,
        node: &Node,
        terms: Terms,
        vm: &mut KnownVm,
        draft: &mut Draft,
    ) -> StageResult {
        if let Err(wait) = gate::disturb(view.facts, view.machine) {
            return StageResult::Waiting(wait);
        }
        let name = &node.metadata.name;
        let earlier = self.by_machine.insert(view.name().to_owned(), (name.clone(), true));
        if let Some((earlier, _)) = earlier.filter(|(earlier, _)| earlier != name) {
            self.by_node.remove(&earlier);
        }
        let limit = match vm.evidence.verdict(view) {
            Some(Verdict::Terminal { .. }) => DrainLimit::VmEnded,
            _ if let Some(limit) = terms.forced => limit,
            _ => DrainLimit::Deadline(view.less_holds(terms.began) + view.limits.drain),
        };
        let (View { facts, class, limits, .. }, goal) = (*view, terms.goal);
        let evict_retries = limits.evict_retries;
        let drain = DrainView { facts, node, class, limit, goal, evict_retries };
        let result =
            self.advance(Subject::Machine(view.name().to_owned()), &drain, &mut draft.plan);
        if matches!(result, StageResult::Waiting(_) | StageResult::Failing(_)) {
            vm.ask_if_silent(view, draft);
        }
        result
    }

    /// Forgets a Machine's drain if no stage has gone on with it since the last call.
    pub fn end_if_idle(&mut self, machine: &str) {
        let is_idle =
            self.by_machine.get_mut(machine).is_some_and(|(_, goes_on)| !std::mem::take(goes_on));
        if is_idle && let Some((node, _)) = self.by_machine.remove(machine) {
            self.by_node.remove(&node);
        }
    }

    pub fn end_sweeps(&mut self, node: &str) {
        if self.owner_of(node) == Some(Subject::Sweep) {
            self.by_node.remove(node);
        }
    }

    pub fn absorb(&mut self, facts: Facts, Step { purpose, action, .. }: &Step, outcome: &Outcome) {
        if let Purpose::Drain { node, step } = purpose
            && let Some((_, drain)) = self.by_node.get_mut(node)
        {
            drain.absorb(facts, step, action.target(), outcome);
        }
    }

    pub fn is_forced(&self, node: &str) -> bool {
        self.by_node.get(node).is_some_and(|(_, drain)| drain.forced_at.is_some())
    }

    pub fn owner_of(&self, node: &str) -> Option<Subject> {
        self.by_node.get(node).map(|(owner, _)| owner.clone())
    }

    pub fn pod_changed(&mut self, pod: &Arc<Pod>, is_gone: bool) -> Option<Subject> {
        let (owner, drain) = self.by_node.get_mut(&pod.spec.node_name)?;
        drain.pod_changed(pod, is_gone).then(|| owner.clone())
    }

    pub fn budget_eased(&mut self, budget: &Budget) -> Vec<Subject> {
        let drains = self.by_node.values_mut();
        drains
            .filter_map(|(owner, drain)| drain.budget_eased(budget).then(|| owner.clone()))
            .collect()
    }

    pub fn volume_changed(&self, name: &str) -> Vec<Subject> {
        let waiting = self.by_node.values().filter(|(_, drain)| drain.volumes.tracks(name));
        waiting.map(|(owner, _)| owner.clone()).collect()
    }
}
