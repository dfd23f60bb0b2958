//! Emptying a Node within its pods' budgets: **bounded-rollout**.
//!
//! A drain keeps nothing in the API. After a restart it starts from a fresh list of pods, against
//! the same deadline.

mod eviction;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Budget, Node, Pod, keys, whole_seconds};
use serde_json::json;

use self::eviction::Tenant;
use self::volumes::Volumes;
use super::class::ClassState;
use super::pass::Pass;
use super::witness::{self, Verdict};
use crate::action::{Action, Finished, Outcome};
use crate::object::{Kind, Object};
use crate::plan::{Facts, Plan, Subject};

const DEAD_NODE_AFTER: Duration = Duration::from_mins(5);
/// How long errors may hold up the forced drain of a Node that is to be deleted.
const FORCED_PATIENCE: Duration = Duration::from_mins(1);
/// In case the pod watch has missed something.
const RELIST_PERIOD: Duration = Duration::from_mins(1);
/// A pod that tolerates the fence comes back as often as it is evicted.
const WAVES_OF_NEWCOMERS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fence {
    Cordon,
    /// The caller has tainted the Node.
    Tainted,
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The drain timeout counts from here.
    pub began: Timestamp,
    pub forced: bool,
    pub fence: Fence,
    /// The VM is deleted afterwards, so a forced drain also releases its volumes and cannot fail.
    pub for_deletion: bool,
}

/// All that one step of a drain reads.
pub(super) struct Setting<'a> {
    pub facts: Facts<'a>,
    pub node: &'a Node,
    pub class: Option<&'a ClassState>,
    pub terms: Terms,
    pub timeout: Duration,
    pub evict_retries: u32,
}

pub(super) enum Progress {
    Done,
    /// Requests are under way, with nothing to tell yet.
    Busy,
    Waiting(String),
    Failing(String),
}

pub(super) struct Drain {
    pub owner: Subject,
    node_uid: String,
    /// By UID.
    tenants: BTreeMap<String, Tenant>,
    /// Pods that the watch showed gone while a list was on its way.
    gone_unlisted: BTreeSet<String>,
    listed_at: Option<Timestamp>,
    /// The last list showed nothing left to do, so no pod slipped in before the fence took hold.
    confirmed_empty: bool,
    waves: u32,
    forced_at: Option<Timestamp>,
    /// Of a request other than an eviction.
    error: Option<String>,
    volumes: Volumes,
}

pub(super) fn failure_text(cause: &str) -> String {
    format!("Drain failed due to - {cause}. Will retry in next sync.")
}

/// Advances the drain of a Machine's Node. A VM that has ended has nothing left to protect.
pub(super) fn for_machine(pass: &mut Pass, node: &Node, mut terms: Terms) -> Progress {
    terms.forced |= matches!(witness::verdict(pass), Some(Verdict::Terminal { .. }));
    let name = &node.metadata.name;
    if let Some(earlier) =
        pass.record.draining.replace(name.clone()).filter(|earlier| earlier != name)
    {
        pass.memory.drains.remove(&earlier);
    }
    pass.drain_continues = true;
    let setting = Setting {
        facts: pass.facts,
        node,
        class: pass.memory.classes.get(&pass.machine.spec.class.name),
        terms,
        timeout: pass.limits.drain,
        evict_retries: pass.limits.evict_retries,
    };
    let owner = Subject::Machine(pass.name().to_owned());
    let progress =
        Drain::of(&mut pass.memory.drains, owner, node).advance(&setting, &mut pass.plan);
    if matches!(progress, Progress::Waiting(_) | Progress::Failing(_)) {
        witness::ask_if_silent(pass);
    }
    progress
}

impl Drain {
    pub fn of<'a>(
        drains: &'a mut BTreeMap<String, Self>,
        owner: Subject,
        node: &Node,
    ) -> &'a mut Self {
        let name = &node.metadata.name;
        if drains.get(name).is_some_and(|drain| drain.node_uid != node.metadata.uid) {
            drains.remove(name);
        }
        let drain = drains.entry(name.clone()).or_insert_with(|| Self {
            owner: owner.clone(),
            node_uid: node.metadata.uid.clone(),
            tenants: BTreeMap::new(),
            gone_unlisted: BTreeSet::new(),
            listed_at: None,
            confirmed_empty: false,
            waves: 0,
            forced_at: None,
            error: None,
            volumes: Volumes::default(),
        });
        drain.owner = owner;
        drain
    }

    pub fn advance(&mut self, setting: &Setting, plan: &mut Plan) -> Progress {
        let (now, node) = (setting.facts.now, setting.node);
        let forced_from = forced_from(setting);
        if now < forced_from {
            self.forced_at = None;
            plan.wake_at(forced_from);
        } else if now >= *self.forced_at.get_or_insert(now) + FORCED_PATIENCE
            && setting.terms.for_deletion
        {
            return Progress::Done;
        }
        let stalled = self.error.take().map(Progress::Failing);
        let progress = if setting.terms.fence == Fence::Cordon && !node.spec.unschedulable {
            self.listed_at = None;
            let patch = json!({"spec": {"unschedulable": true}});
            plan.act(
                Action::patch(Kind::Node, &node.metadata, patch),
                "no pod may land on a draining Node",
            );
            Progress::Busy
        } else if self.needs_list(now) {
            plan.act(
                Action::ListPods { node: node.metadata.name.clone() },
                "the Node is being drained",
            );
            Progress::Busy
        } else if self.forced_at.is_some() {
            self.force(setting, plan)
        } else {
            self.evict(setting, plan, forced_from)
        };
        match (progress, stalled) {
            (Progress::Done, _) => Progress::Done,
            (progress, stalled) => stalled.unwrap_or(progress),
        }
    }

    fn needs_list(&self, now: Timestamp) -> bool {
        let looks_empty = self.forced_at.is_none() && self.tenants.values().all(Tenant::has_left);
        self.listed_at.is_none_or(|listed| now >= listed + RELIST_PERIOD)
            || (looks_empty && !self.confirmed_empty)
    }

    fn evict(&mut self, setting: &Setting, plan: &mut Plan, forced_from: Timestamp) -> Progress {
        let volume_wait = self.volumes.advance(setting, &mut self.tenants, plan);
        for tenant in self.tenants.values_mut().filter(|tenant| !tenant.has_claims()) {
            tenant.evict_if_due(setting, plan);
        }
        if self.tenants.values().all(Tenant::has_left) {
            return Progress::Done;
        }
        plan.wake_at(self.listed_at.unwrap_or_default() + RELIST_PERIOD);
        if let Some(fault) = self.tenants.values().find_map(|tenant| tenant.fault(setting)) {
            return Progress::Failing(fault);
        }
        let refusal = self.tenants.values().find_map(|tenant| tenant.refusal(setting));
        let slow = || self.tenants.values().find_map(|tenant| tenant.slow_exit(setting, plan));
        match refusal.or(volume_wait).or_else(slow) {
            Some(cause) => {
                let node = &setting.node.metadata.name;
                Progress::Waiting(format!(
                    "Draining node {node}: {cause}, until {}",
                    whole_seconds(forced_from)
                ))
            }
            None => Progress::Busy,
        }
    }

    fn force(&mut self, setting: &Setting, plan: &mut Plan) -> Progress {
        let before = plan.steps.len();
        for tenant in self.tenants.values().filter(|tenant| tenant.is_present()) {
            tenant.delete("the drain is forced", plan);
        }
        if plan.steps.len() == before
            && setting.terms.for_deletion
            && !setting.node.status.volumes_attached.is_empty()
        {
            let attachments = setting.facts.cache.attachments_on(&setting.node.metadata.name);
            for attachment in attachments.filter(|attachment| !attachment.metadata.is_deleting()) {
                plan.act(
                    Action::delete(Kind::Attachment, &attachment.metadata),
                    "the drain is forced",
                );
            }
        }
        if plan.steps.len() == before { Progress::Done } else { Progress::Busy }
    }

    /// Takes in an outcome, if it is one of this drain's.
    pub fn absorb(&mut self, facts: Facts, step: &Finished) -> bool {
        let target = step.action.target();
        match (&step.action, &step.outcome) {
            (Action::ListPods { .. }, Outcome::Objects(pods)) => self.listed(pods, facts.now),
            (Action::ListPods { .. }, Outcome::Failed(error)) => {
                self.error = Some(format!("cannot list pods: {error}"))
            }
            (Action::Patch { target, patch, .. }, Outcome::Failed(error))
                if patch["spec"]["unschedulable"] == true =>
            {
                self.error = Some(format!("cannot cordon {target}: {error}"));
            }
            (Action::Evict(pod), outcome) => {
                if let Some(tenant) = self.tenants.get_mut(&pod.uid) {
                    tenant.eviction_ended(facts, outcome);
                }
            }
            (Action::Delete { target, .. }, outcome)
                if matches!(target.kind, Kind::Pod | Kind::Attachment) =>
            {
                match outcome {
                    Outcome::Withheld => {}
                    Outcome::Failed(error) if !error.is_not_found() && !error.is_conflict() => {
                        self.error = Some(format!("cannot delete {target}: {error}"));
                    }
                    _ => self
                        .tenants
                        .get_mut(&target.uid)
                        .into_iter()
                        .for_each(|tenant| tenant.removed(facts.now)),
                }
            }
            _ => {
                return self.volumes.absorb(step)
                    || target.is_some_and(|target| target.kind == Kind::Pod);
            }
        }
        true
    }

    fn listed(&mut self, objects: &[Object], now: Timestamp) {
        let pods: BTreeMap<&str, &Arc<Pod>> = (objects.iter())
            .filter_map(|object| match object {
                Object::Pod(pod) if must_leave(pod) => Some((pod.metadata.uid.as_str(), pod)),
                _ => None,
            })
            .filter(|(uid, _)| !self.gone_unlisted.contains(*uid))
            .collect();
        for (uid, tenant) in &mut self.tenants {
            match pods.get(uid.as_str()) {
                Some(pod) => tenant.update(pod),
                None => tenant.vanished(),
            }
        }
        let known = self.tenants.len();
        if self.waves <= WAVES_OF_NEWCOMERS {
            for (uid, pod) in pods {
                self.tenants.entry(uid.to_owned()).or_insert_with(|| Tenant::new(pod));
            }
        }
        self.waves += u32::from(self.tenants.len() > known);
        self.confirmed_empty = self.tenants.values().all(Tenant::has_left);
        self.listed_at = Some(now);
        self.gone_unlisted.clear();
    }

    /// Returns whether the change matters to the drain.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, is_gone: bool) -> bool {
        match self.tenants.get_mut(&pod.metadata.uid) {
            Some(tenant) if is_gone => tenant.vanished(),
            Some(tenant) => tenant.update(pod),
            None if is_gone => return !self.gone_unlisted.insert(pod.metadata.uid.clone()),
            None => return false,
        }
        true
    }

    /// Returns whether a refused pod may now be let go.
    pub fn budget_eased(&mut self, budget: &Budget) -> bool {
        let mut any = false;
        for tenant in self.tenants.values_mut() {
            any |= tenant.budget_eased(budget);
        }
        any
    }

    pub fn tracks_volume(&self, name: &str) -> bool {
        self.volumes.tracks(name)
    }
}

fn must_leave(pod: &Pod) -> bool {
    let of_daemon_set = pod.metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet");
    !of_daemon_set && !pod.metadata.annotations.contains_key(keys::MIRROR_POD)
}

/// When the drain stops honouring budgets and grace periods.
fn forced_from(setting: &Setting) -> Timestamp {
    if setting.terms.forced {
        return Timestamp::default();
    }
    let dead_since = [("Ready", "True"), ("ReadonlyFilesystem", "False")].into_iter().filter_map(
        |(kind, sound)| {
            setting
                .node
                .condition(kind)
                .filter(|condition| condition.status != sound)?
                .last_transition_time
        },
    );
    // A stale cache may hide that the Node has recovered.
    let dead_since = dead_since.min().filter(|_| !setting.facts.cache.is_stale());
    let deadline = setting.terms.began + setting.timeout;
    dead_since
        .and_then(|since| since.checked_add(DEAD_NODE_AFTER).ok())
        .map_or(deadline, |dead| dead.min(deadline))
}
