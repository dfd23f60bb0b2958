//! The drain of one Node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Budget, Pod, keys};

use super::pod::DrainedPod;
use super::view::{DrainView, Goal};
use super::volumes::Volumes;
use crate::gate::{self, DrainLimit, ForcePermit};
use crate::machine::StageResult;
use crate::wait::{Cause, Wait, text};
use crate::{Action, DrainStep, Edit, Facts, Kind, Object, Outcome, Plan, Target};

/// How long errors may hold up the forced drain of a Node that is to be deleted.
const FORCED_PATIENCE: Duration = Duration::from_mins(1);
/// In case the pod watch has missed something.
const RELIST_PERIOD: Duration = Duration::from_mins(1);
const OWN_NODE_RECHECK: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Drain {
    node_uid: String,
    /// The pods that tolerate the start-up taint stay.
    is_partial: bool,
    /// The name of the host's own pod, while that has nowhere to go.
    spared: Option<String>,
    pub volumes: Volumes,
    /// By UID.
    pods: BTreeMap<String, DrainedPod>,
    /// Pods that the watch showed gone while a list was on its way.
    gone_unlisted: BTreeSet<String>,
    listed_at: Option<Timestamp>,
    /// The last list showed nothing left to do, so no pod slipped in before the cordon took hold.
    confirmed_empty: bool,
    pub forced_at: Option<Timestamp>,
    /// Of a request other than an eviction.
    error: Option<String>,
}

fn failing(cause: String) -> StageResult {
    StageResult::Failing(text::drain_failed(&cause).into())
}

impl Drain {
    pub fn new(view: &DrainView) -> Self {
        Self {
            node_uid: view.node.metadata.uid.clone(),
            is_partial: view.goal == Goal::Initialization,
            ..Self::default()
        }
    }

    pub fn serves(&self, view: &DrainView) -> bool {
        self.node_uid == view.node.metadata.uid
            && self.is_partial == (view.goal == Goal::Initialization)
    }

    pub fn advance(&mut self, view: &DrainView, plan: &mut Plan) -> StageResult {
        let (now, node) = (view.facts.now, view.node);
        let (for_deletion, has_vm_ended) =
            (view.goal == Goal::Deletion, matches!(view.limit, DrainLimit::VmEnded));
        let cordons = (for_deletion && !has_vm_ended) || view.goal == Goal::Update;
        let stays = gate::leave_node(view.facts, node).err();
        self.spared = stays.as_ref().and(view.facts.settings.own_pod.clone());
        self.pods.retain(|_, pod| Some(&pod.object.metadata.name) != self.spared.as_ref());
        if let Some(wait) = stays
            && for_deletion
            && matches!(view.limit, DrainLimit::Deadline(_))
        {
            // Not even cordoned, or a pod that restarts would have nowhere to go.
            (self.forced_at, self.listed_at) = (None, None);
            plan.wake_at(now + OWN_NODE_RECHECK);
            return StageResult::Waiting(wait);
        }
        let force = gate::force_drain(view.facts, node, view.limit);
        if let Err(wait) = &force {
            self.forced_at = None;
            wait.until.into_iter().for_each(|until| plan.wake_at(until));
        } else if now >= *self.forced_at.get_or_insert(now) + FORCED_PATIENCE && for_deletion {
            return StageResult::Done;
        }
        let stalled = self.error.take().map(failing);
        let mut cordon = Edit::new(Kind::Node, &node.metadata);
        cordon.change(&["spec", "unschedulable"], &node.spec.unschedulable, &true);
        let exclusion = node.metadata.label(keys::EXCLUDE_FROM_LOAD_BALANCERS);
        if for_deletion && matches!(exclusion, None | Some("false")) {
            cordon.label(keys::EXCLUDE_FROM_LOAD_BALANCERS, Some(keys::EXCLUDED_BY_US));
        }
        let result = if let Some(cordon) = cordon.action().filter(|_| cordons) {
            self.listed_at = None;
            plan.act(view.purpose(DrainStep::Cordon), cordon, "no pod may land on a draining Node");
            StageResult::Busy
        } else if force.is_ok() && for_deletion && !has_vm_ended {
            // A pod's name and volumes must not be freed while it may still run. The VM ends first.
            StageResult::Done
        } else if self.needs_list(now) {
            let list = Action::ListPods { node: node.metadata.name.clone() };
            plan.act(view.purpose(DrainStep::ListPods), list, "the Node is being drained");
            StageResult::Busy
        } else {
            match force {
                Ok(permit) => self.force(view, &permit, plan),
                Err(wait) => self.evict(view, wait.until, plan),
            }
        };
        match result {
            StageResult::Done => StageResult::Done,
            result => stalled.unwrap_or(result),
        }
    }

    fn needs_list(&self, now: Timestamp) -> bool {
        let looks_empty = self.forced_at.is_none() && self.pods.values().all(DrainedPod::has_left);
        self.listed_at.is_none_or(|listed| now >= listed + RELIST_PERIOD)
            || (looks_empty && !self.confirmed_empty)
    }

    fn evict(
        &mut self,
        view: &DrainView,
        until: Option<Timestamp>,
        plan: &mut Plan,
    ) -> StageResult {
        let volume_wait = self.volumes.advance(view, &mut self.pods, plan);
        for pod in self.pods.values_mut().filter(|pod| !pod.has_claims()) {
            pod.evict_if_due(view, plan);
        }
        if self.pods.values().all(DrainedPod::has_left) {
            return StageResult::Done;
        }
        plan.wake_at(self.listed_at.unwrap_or_default() + RELIST_PERIOD);
        if let Some(fault) = self.pods.values().find_map(|pod| pod.fault(view.facts)) {
            return failing(fault);
        }
        let refusal = self.pods.values().find_map(|pod| pod.refusal(view.facts));
        let slow = || self.pods.values().find_map(|pod| pod.await_exit(view.facts.now, plan));
        let Some(cause) = refusal.or(volume_wait).or_else(slow) else { return StageResult::Busy };
        StageResult::Waiting(Wait {
            cause: Cause::Drain { node: view.node.metadata.name.clone(), cause },
            until,
        })
    }

    fn force(&self, view: &DrainView, permit: &ForcePermit, plan: &mut Plan) -> StageResult {
        let present = self.pods.values().filter(|pod| pod.is_present());
        let mut removals: Vec<_> = present.map(|pod| permit.pod(&pod.object.metadata)).collect();
        if removals.is_empty()
            && view.goal == Goal::Deletion
            && !view.node.status.volumes_attached.is_empty()
        {
            let attachments = view.facts.cache.attachments_on(&view.node.metadata.name);
            let attachments = attachments.filter(|attachment| !attachment.metadata.is_deleting());
            removals.extend(attachments.map(|attachment| permit.attachment(&attachment.metadata)));
        }
        let result = if removals.is_empty() { StageResult::Done } else { StageResult::Busy };
        for removal in removals {
            plan.destroy(view.purpose(DrainStep::Force), removal, "the drain is forced");
        }
        result
    }

    pub fn absorb(
        &mut self,
        facts: Facts,
        step: &DrainStep,
        target: Option<&Target>,
        outcome: &Outcome,
    ) {
        let pod = target.and_then(|target| self.pods.get_mut(&target.uid));
        match (step, target, outcome) {
            (DrainStep::ListPods, _, Outcome::Objects(pods)) => self.listed(pods, facts.now),
            (DrainStep::ListPods, _, Outcome::Failed(error)) => {
                self.error = Some(format!("cannot list pods: {error}"))
            }
            (DrainStep::Cordon, Some(node), Outcome::Failed(error)) => {
                self.error = Some(format!("cannot cordon {node}: {error}"))
            }
            (DrainStep::Evict, ..) => {
                pod.into_iter().for_each(|pod| pod.eviction_ended(facts, outcome))
            }
            (DrainStep::Force, _, Outcome::Withheld) => {}
            (DrainStep::Force, Some(target), Outcome::Failed(error)) if error.is_refusal() => {
                self.error = Some(format!("cannot delete {target}: {error}"));
            }
            (DrainStep::Force, ..) => pod.into_iter().for_each(|pod| pod.removed(facts.now)),
            _ => self.volumes.absorb(step, target, outcome),
        }
    }

    fn listed(&mut self, objects: &[Object], now: Timestamp) {
        let pods: BTreeMap<&str, &Arc<Pod>> = (objects.iter())
            .filter_map(|object| match object {
                Object::Pod(pod) if must_leave(pod, self.is_partial) => {
                    Some((pod.metadata.uid.as_str(), pod))
                }
                _ => None,
            })
            .filter(|(_, pod)| Some(&pod.metadata.name) != self.spared.as_ref())
            .filter(|(uid, _)| !self.gone_unlisted.contains(*uid))
            .collect();
        for (uid, known) in &mut self.pods {
            match pods.get(uid.as_str()) {
                Some(pod) => known.update(pod),
                None => known.vanished(),
            }
        }
        // A pod that tolerates the cordon comes back as often as it is evicted.
        self.pods.retain(|_, known| !known.has_left());
        for (uid, pod) in pods {
            self.pods.entry(uid.to_owned()).or_insert_with(|| DrainedPod::new(pod));
        }
        self.confirmed_empty = self.pods.values().all(DrainedPod::has_left);
        self.listed_at = Some(now);
        self.gone_unlisted.clear();
    }

    /// Returns whether the change matters to the drain.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, is_gone: bool) -> bool {
        match self.pods.get_mut(&pod.metadata.uid) {
            Some(known) if is_gone || pod.has_finished() => known.vanished(),
            Some(known) => known.update(pod),
            None if is_gone => return !self.gone_unlisted.insert(pod.metadata.uid.clone()),
            None => return false,
        }
        true
    }

    /// Returns whether a refused pod may now be let go.
    pub fn budget_eased(&mut self, budget: &Budget) -> bool {
        let mut any = false;
        for pod in self.pods.values_mut() {
            any |= pod.budget_eased(budget);
        }
        any
    }
}

fn must_leave(pod: &Pod, is_partial: bool) -> bool {
    let of_daemon_set = pod.metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet");
    // A finished pod runs nothing, and its finalizers or claims could hold the drain for ever.
    let stays = of_daemon_set
        || pod.has_finished()
        || (is_partial && pod.tolerates(keys::STARTUP_TAINT))
        || pod.metadata.annotations.contains_key(keys::MIRROR_POD);
    !stays
}
