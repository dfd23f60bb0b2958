//! The part of **bounded-rollout** that guards pods: they go by eviction, unless a reason to force
//! the drain holds at that very moment.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, Node, Phase, Pod, Resource, keys};
use rootstock_lifecycle::{Kind, Outcome, Subject};

use super::breach::Promise::{BoundedRollout, LivingNode};
use super::breach::{Verdict, ensure};
use super::truth::{Truth, can_be_paired, timeout};
use crate::api::Change;
use crate::cloud::Vm;
use crate::request::{Request, Verb};
use crate::time::{mins, secs};

/// A Node that has been not Ready, or read-only, for this long is drained by force.
const BROKEN_FOR: Duration = mins(5);
/// `maxEvictRetries` counts these.
const EVICTION_ROUND: Duration = secs(20);

#[derive(Default)]
pub(super) struct Rules {
    /// By the host's term and Node name, when the sweep turned to it. An uncordon ends that.
    sweep_began: BTreeMap<(u64, String), Timestamp>,
    /// By the host's term and pod UID, when its evictions were refused.
    refusals: BTreeMap<(u64, String), Vec<Timestamp>>,
}

impl Rules {
    pub(super) fn request(&mut self, truth: Truth, request: &Request) -> Verdict {
        let name = request.name();
        let is_on_node = request.verb == Verb::ListPods || request.kind() == Some(Kind::Node);
        if is_on_node && request.subject == Subject::Sweep {
            self.sweep_began.entry((request.term, name.to_owned())).or_insert(request.sent);
        }
        if let (Verb::Delete | Verb::Evict, Some(target)) = (request.verb, request.action.target())
        {
            if matches!(&request.outcome, Outcome::Failed(error) if error.status == 429) {
                let key = (request.term, target.uid.clone());
                self.refusals.entry(key).or_default().push(request.sent);
            }
            let is_exact = !matches!(target.kind, Kind::Pod | Kind::Node) || !target.uid.is_empty();
            return ensure(is_exact, BoundedRollout, name, || {
                format!("{target} was removed by name alone")
            });
        }
        let mut ended = truth.cloud.vms.iter().filter(|vm| vm.deleted == Some(request.at));
        let vm = ended.find(|vm| request.verb == Verb::DeleteVm && request.is_about(vm));
        vm.map_or(Ok(()), |vm| self.check_empty(truth, vm, request))
    }

    pub(super) fn change(
        &mut self,
        truth: Truth,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let before = change.before.as_ref().and_then(|before| before.node());
        if let (Some(before), Some(after), Some(cause)) = (before, change.after.node(), cause)
            && before.spec.unschedulable
            && !after.spec.unschedulable
        {
            self.sweep_began.remove(&(cause.term, after.name().to_owned()));
        }
        let cause = cause.filter(|cause| cause.verb == Verb::Delete);
        let Some((pod, cause)) = change.after.pod().zip(cause) else { return Ok(()) };
        let vm = truth.api.node(&pod.spec.node_name).and_then(|node| truth.vm_under(node));
        // On Azure, a launch that landed late may have made a new VM with the ended one's ID.
        let Some(vm) = vm.filter(|vm| vm.is_live() && vm.registered && !vm.was_missed) else {
            return Ok(());
        };
        ensure(!change.removed || !must_go(pod), LivingNode, &vm.machine_name, || {
            format!("the name of the pod {} was freed while its VM runs", pod.name())
        })?;
        let is_allowed =
            self.may_force(truth, vm, cause) || self.is_out_of_retries(truth, vm, pod, cause);
        ensure(is_allowed, BoundedRollout, &vm.machine_name, || {
            format!("the pod {} was deleted in a drain that is not forced", pod.name())
        })
    }

    fn check_empty(&self, truth: Truth, vm: &Vm, request: &Request) -> Verdict {
        let name = &vm.machine_name;
        // Of a Node that no Machine's ID leads to, the host can only tell by its being Ready.
        let is_unpaired = request.subject == Subject::Sweep
            || request.machine().is_some_and(|it| it.provider_id.is_none())
            || (truth.cloud.has_own_node_ids && is_nameless_copy(truth, vm, request));
        let needs_drain = |node: &Option<&Node>| {
            node.is_some_and(|it| it.is_ready() || (!is_unpaired && can_be_paired(it, vm)))
        };
        let nodes = truth.nodes_of(name, request.excused_from(Kind::Node));
        let pod = truth.api.pods().find(|pod| pod.spec.node_name == vm.node_name && must_go(pod));
        let is_spared =
            pod.is_none() || !nodes.iter().all(needs_drain) || self.may_force(truth, vm, request);
        ensure(is_spared, BoundedRollout, name, || {
            format!("the VM of {name} was deleted under the pod {}", pod.map_or("", |it| it.name()))
        })
    }

    fn may_force(&self, truth: Truth, vm: &Vm, request: &Request) -> bool {
        let name = &vm.machine_name;
        let nodes = truth.nodes_of(name, request.excused_from(Kind::Node));
        if nodes.into_iter().flatten().any(|node| is_broken(truth, node)) {
            return true;
        }
        if request.subject == Subject::Sweep {
            let began = self.sweep_began.get(&(request.term, vm.node_name.clone()));
            return began.is_some_and(|at| truth.has_passed(*at, truth.settings.drain_timeout));
        }
        let nodes = truth.nodes_of(name, request.told_until(Kind::Node));
        let machine = if let Subject::Machine(machine) = &request.subject { machine } else { name };
        // One that was removed by force never had a deletion time.
        let mut removals =
            truth.api.history.iter().filter(|it| it.removed && it.after.key == *machine);
        if removals.any(|it| it.after.machine().is_some_and(|gone| is_overdue(truth, gone, it.at)))
            && truth.api.machine(machine).is_none()
        {
            return true;
        }
        truth.seen_machines(machine, request).into_iter().any(|machine| {
            is_deletion_forced(truth, machine)
                || nodes.iter().flatten().any(|node| is_other_drain_forced(truth, machine, node))
        })
    }

    fn is_out_of_retries(&self, truth: Truth, vm: &Vm, pod: &Pod, request: &Request) -> bool {
        let machine = truth.api.machine(&vm.machine_name);
        let own = machine.and_then(|it| u32::try_from(it.spec.max_evict_retries?).ok());
        let rounds = own.unwrap_or(truth.settings.max_evict_retries);
        let refusals = self.refusals.get(&(request.term, pod.metadata.uid.clone()));
        let is_spent = |times: &Vec<Timestamp>| {
            times.len() >= rounds as usize && truth.since(times[0]) >= EVICTION_ROUND * rounds
        };
        rounds == 0 || refusals.is_some_and(is_spent)
    }
}

fn is_nameless_copy(truth: Truth, vm: &Vm, request: &Request) -> bool {
    let seen = truth.seen_machines(request.name(), request);
    request.name() != vm.machine_name && seen.iter().any(|it| it.node_name().is_none())
}

pub(super) fn is_deletion_forced(truth: Truth, machine: &Machine) -> bool {
    let began = machine.metadata.deletion_timestamp;
    is_ordered_to_go(machine) || began.is_some_and(|began| is_overdue(truth, machine, began))
}

pub(super) fn is_ordered_to_go(machine: &Machine) -> bool {
    // What Go's strconv.ParseBool takes for true.
    let label = machine.metadata.label(keys::FORCE_DELETION);
    machine.metadata.is_deleting()
        && matches!(label, Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
}

/// A Node is also drained for an in-place update, and when its failed Machine is preserved.
fn is_other_drain_forced(truth: Truth, machine: &Machine, node: &Node) -> bool {
    let status = &machine.status.current_status;
    let began = if status.phase == Phase::Failed && status.preserve_expiry_time.is_some() {
        status.last_update_time
    } else if let Some(time) = machine.metadata.annotation(keys::SET_ASIDE) {
        time.parse().ok()
    } else {
        let update = node.condition(keys::IN_PLACE_UPDATE);
        update.filter(|it| it.reason == "SelectedForUpdate").and_then(|it| it.last_transition_time)
    };
    let is_ordered = machine.metadata.label(keys::FORCE_DRAIN) == Some("True");
    !machine.metadata.is_deleting()
        && began.is_some_and(|began| is_ordered || is_overdue(truth, machine, began))
}

fn is_overdue(truth: Truth, machine: &Machine, began: Timestamp) -> bool {
    let limit = timeout(machine.spec.drain_timeout.as_deref(), truth.settings.drain_timeout);
    truth.has_passed(began, limit)
}

fn is_broken(truth: Truth, node: &Node) -> bool {
    [("Ready", "True"), ("ReadonlyFilesystem", "False")].into_iter().any(|(kind, sound)| {
        let unsound = node.condition(kind).filter(|condition| condition.status != sound);
        let since = unsound.and_then(|condition| condition.last_transition_time);
        since.is_some_and(|since| truth.has_passed(since, BROKEN_FOR))
    })
}

fn must_go(pod: &Pod) -> bool {
    !matches!(&*pod.status.phase, "Succeeded" | "Failed")
        && pod.metadata.controller().is_none_or(|owner| owner.kind != "DaemonSet")
        && pod.metadata.annotation(keys::MIRROR_POD).is_none()
}
