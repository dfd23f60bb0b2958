//! **two-witnesses**: every Machine that fails has had its timeout, or both witnesses against it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, Node, Phase, Resource, keys, whole_seconds};
use rootstock_lifecycle::driver::{Answer, VmState};
use rootstock_lifecycle::{Kind, Outcome};

use super::breach::Promise::{SuccessorFirst, TwoWitnesses};
use super::breach::{Verdict, ensure};
use super::holds::may_be_held;
use super::pools::set_named;
use super::truth::{Truth, can_be_paired, is_restored, timeout};
use crate::api::{Change, Stored};
use crate::cloud::Vm;
use crate::request::{Request, Verb};

#[derive(Default)]
pub(super) struct Rules {
    /// By Machine name.
    records: BTreeMap<String, Record>,
    /// The UIDs of Machines that had joined and were failed without a terminal VM.
    repairs: BTreeSet<String>,
    /// By pool, when the latest of them was failed.
    last_repairs: BTreeMap<String, Timestamp>,
    /// Of the newest host that has been heard from.
    term: u64,
}

#[derive(Default)]
struct Record {
    phase_began: Timestamp,
    /// The cloud's last word on the VM is that it has ended.
    is_terminal: bool,
    /// When each of the latest unbroken *absent* answers was asked for.
    absences: Vec<Timestamp>,
    /// The last time at which three such answers stood, and when the first had been asked for.
    absent_thrice: Option<(Timestamp, Timestamp)>,
}

impl Rules {
    pub(super) fn request(&mut self, request: &Request) {
        self.term = self.term.max(request.term);
        let (Verb::VmStatus | Verb::CreateVm, Outcome::Driver(answer)) =
            (request.verb, &request.outcome)
        else {
            return;
        };
        let record = self.records.entry(request.name().to_owned()).or_default();
        match answer {
            // The host never heard it, so it breaks no streak.
            _ if request.landed_late() || request.term < self.term => {}
            Ok(Answer::Status(None)) => record.absences.push(request.sent),
            Ok(Answer::Status(Some(vm)) | Answer::Created { vm: Some(vm), .. }) => {
                record.is_terminal = vm.state == VmState::Terminal;
                record.absences.clear();
            }
            Err(_) if request.verb == Verb::VmStatus => record.absences.clear(),
            _ => {}
        }
        if record.absences.len() >= 3 {
            record.absent_thrice = Some((request.at, record.absences[0]));
        }
    }

    pub(super) fn change(
        &mut self,
        truth: Truth,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let Some(after) = change.after.machine() else { return Ok(()) };
        let before = change.before.as_ref().and_then(|before| before.machine());
        if before.is_some_and(|before| before.phase() == after.phase()) {
            return Ok(());
        }
        let verdict = match (before.zip(cause), after.phase()) {
            (Some((before, cause)), Phase::Failed) => self.check_failure(truth, before, cause),
            (_, Phase::Terminating) => Ok(()),
            _ => {
                self.repairs.remove(&after.metadata.uid);
                Ok(())
            }
        };
        // A script can hand over a Machine that has been in its phase for a while.
        let given = after.status.current_status.last_update_time.filter(|_| !change.by_host);
        self.records.entry(after.name().to_owned()).or_default().phase_began =
            given.unwrap_or(change.at);
        verdict
    }

    fn check_failure(&mut self, truth: Truth, machine: &Machine, cause: &Request) -> Verdict {
        let (name, phase, record) =
            (machine.name(), machine.phase(), &self.records[machine.name()]);
        ensure(!cause.while_stale(), TwoWitnesses, name, || {
            format!("{name} failed while a watch was broken")
        })?;
        let nodes = truth.nodes_of(name, cause.told_until(Kind::Node));
        let is_unknown = |node: &Node| truth.vm_of(name).is_some_and(|vm| !can_be_paired(node, vm));
        let was_silent = nodes.iter().any(|node| node.is_none_or(is_silent));
        if record.is_terminal && (was_silent || nodes.iter().flatten().any(|it| is_unknown(it))) {
            return Ok(());
        }
        let is_new = is_new(phase);
        if is_new && is_node_name_taken(truth, name, cause) {
            return Ok(());
        }
        let is_adopted = |node: &Option<&Node>| node.is_some_and(|it| is_restored(machine, it));
        // Those are the Nodes of the newest VM of its name, and it may have taken up an earlier one.
        let has_earlier_vm = (truth.vm_of(name).zip(machine.provider_id()))
            .is_some_and(|(vm, id)| vm.provider_id != id);
        let is_restored = nodes.iter().all(is_adopted) && !has_earlier_vm;
        if is_new && !is_restored && is_creation_overdue(truth, machine) {
            return Ok(());
        }
        let was_ill = nodes.iter().any(|node| node.is_none_or(|it| is_ill(truth, machine, it)));
        let ill_since = match phase {
            Phase::InPlaceUpdateFailed => Some(record.phase_began),
            Phase::Unknown if was_ill => Some(record.phase_began),
            _ if is_new && was_ill && nodes.iter().any(is_adopted) => {
                Some(machine.metadata.created())
            }
            _ => None,
        };
        let had_its_time = (ill_since.zip(health_timeout(truth, machine)))
            .is_some_and(|(since, timeout)| truth.has_passed(since, timeout));
        let is_lost = was_silent && is_proven_absent(truth, name, record, cause);
        ensure(had_its_time || is_lost, TwoWitnesses, name, || {
            format!("{name} failed from [{phase}] with neither a timeout nor two witnesses")
        })?;
        if !is_lost && *phase == Phase::Unknown {
            check_not_in_wide_outage(truth, machine, cause)?;
        }
        self.check_one_repair(truth, machine, cause)
    }

    /// A repair lasts until the failed Machine has gone and its successor runs.
    fn check_one_repair(&mut self, truth: Truth, machine: &Machine, cause: &Request) -> Verdict {
        let (name, pool) = (machine.name(), pool_of(truth, machine));
        let last_repair = self.last_repairs.insert(pool.to_owned(), whole_seconds(truth.api.now));
        let is_busy = |other: &Machine| {
            (self.repairs.contains(&other.metadata.uid)
                && !is_preserved(other)
                && !seems_scaled_down(truth, other))
                || (last_repair.is_some_and(|at| at <= other.metadata.created())
                    && is_surely_starting(truth, other, cause))
        };
        let in_pool = truth.api.machines().filter(|it| pool_of(truth, it) == pool);
        let other = in_pool
            .filter(|other| other.name() != name)
            .find(|other| is_busy(other) && !may_be_held(truth, other, cause));
        self.repairs.insert(machine.metadata.uid.clone());
        ensure(other.is_none(), TwoWitnesses, "Failed", || {
            let other = other.map_or("", |other| other.name());
            format!("{name} failed while a repair still waited for {other}")
        })
    }
}

/// There the fleet half replaces it, successor first. One that is to be preserved keeps its VM anyway.
fn check_not_in_wide_outage(truth: Truth, machine: &Machine, cause: &Request) -> Verdict {
    let (name, pool) = (machine.name(), pool_of(truth, machine));
    let is_surely_silent = |it: &Machine| {
        let seen = truth.versions(Kind::Machine, it.name(), cause.told_until(Kind::Machine));
        let is_in_doubt =
            |it: &Machine| *it.phase() == Phase::Unknown && it.metadata.controller().is_some();
        let nodes = truth.nodes_of(it.name(), cause.told_until(Kind::Node));
        seen.into_iter()
            .skip((it.name() == name).into())
            .all(|it| it.and_then(Stored::machine).is_some_and(|it| is_in_doubt(it)))
            && nodes.into_iter().all(|node| node.is_some_and(is_silent))
    };
    let all = truth.all_versions(Kind::Machine, cause.told_until(Kind::Machine));
    let newest =
        all.values().filter_map(|versions| versions.iter().find_map(|it| (*it)?.machine()));
    let in_pool: Vec<_> = newest.filter(|it| pool_of(truth, it) == pool).collect();
    let silent = in_pool.iter().filter(|it| is_surely_silent(it)).count();
    let node = truth.vm_of(name).and_then(|vm| truth.api.node(&vm.node_name));
    let is_exempt = !truth.settings.fleet_half
        || !truth.api.deployments().any(|it| it.metadata.uid == pool)
        || cause.told_until(Kind::Set) < cause.sent
        || node
            .map(|it| &it.metadata)
            .into_iter()
            .chain([&machine.metadata])
            .any(|it| it.annotation(keys::PRESERVE).is_some());
    let is_wide = is_surely_silent(machine) && silent >= 2 && 3 * silent > in_pool.len();
    ensure(is_exempt || !is_wide, SuccessorFirst, name, || {
        format!("{name} failed in a wide outage, with {silent} of {} Nodes silent", in_pool.len())
    })
}

/// The UID of its topmost owner. Machines without one go by their label `name`, or else together.
fn pool_of<'a>(truth: Truth<'a>, machine: &'a Machine) -> &'a str {
    let Some(set) = machine.metadata.controller() else {
        return machine.metadata.label(keys::POOL_LABEL).unwrap_or_default();
    };
    &set_named(truth, &set.name).and_then(|it| it.metadata.controller()).unwrap_or(set).uid
}

fn is_new(phase: &Phase) -> bool {
    matches!(phase, Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending)
}

/// A restored Machine succeeds nobody.
fn is_surely_starting(truth: Truth, machine: &Machine, cause: &Request) -> bool {
    let versions = truth.versions(Kind::Machine, machine.name(), cause.told_until(Kind::Machine));
    let nodes = truth.nodes_of(machine.name(), cause.told_until(Kind::Node));
    versions.into_iter().all(|it| it.and_then(Stored::machine).is_some_and(|it| is_new(it.phase())))
        && !nodes.into_iter().flatten().any(|node| is_restored(machine, node))
}

/// A leader that takes over in mid-deletion cannot tell that the Machine had failed.
fn seems_scaled_down(truth: Truth, machine: &Machine) -> bool {
    let node = machine.node_name().and_then(|name| truth.api.node(name));
    let mark = node.and_then(|node| node.condition(keys::TERMINATING));
    machine.metadata.is_deleting() && mark.is_some_and(|it| it.reason == keys::SCALED_DOWN)
}

/// Such a Machine is not replaced.
fn is_preserved(machine: &Machine) -> bool {
    machine.status.current_status.preserve_expiry_time.is_some()
}

/// By the Node of another VM.
fn is_node_name_taken(truth: Truth, machine: &str, cause: &Request) -> bool {
    let Some(vm) = truth.vm_of(machine) else { return false };
    let nodes = truth.versions(Kind::Node, &vm.node_name, cause.told_until(Kind::Node));
    let mut ids = nodes.into_iter().filter_map(|stored| Some(&stored?.node()?.spec.provider_id));
    ids.any(|id| !id.is_empty() && !id.eq_ignore_ascii_case(&vm.node_provider_id))
}

fn is_silent(node: &Node) -> bool {
    node.condition("Ready").is_some_and(|ready| ready.status == "Unknown")
}

fn is_ill(truth: Truth, machine: &Machine, node: &Node) -> bool {
    let kinds = machine.spec.node_conditions.as_ref().unwrap_or(&truth.settings.node_conditions);
    let mut conditions = kinds.split(',').filter_map(|kind| node.condition(kind.trim()));
    !node.is_ready() || conditions.any(|condition| condition.status != "False")
}

fn health_timeout(truth: Truth, machine: &Machine) -> Option<Duration> {
    (machine.spec.disable_health_timeout != Some(true))
        .then(|| timeout(machine.spec.health_timeout.as_deref(), truth.settings.health_timeout))
}

/// The timeout starts over when the cloud throttles the Machine.
fn is_creation_overdue(truth: Truth, machine: &Machine) -> bool {
    let meta = &machine.metadata;
    let usual = timeout(machine.spec.creation_timeout.as_deref(), truth.settings.creation_timeout);
    let throttled = meta.annotation(keys::THROTTLED_AT).and_then(|time| time.parse().ok());
    let start: Timestamp = throttled.filter(|time| *time <= truth.api.now).unwrap_or_default();
    truth.has_passed(
        start.max(meta.created()),
        timeout(meta.annotation(keys::EFFECTIVE_CREATION_TIMEOUT), usual),
    )
}

fn is_proven_absent(truth: Truth, name: &str, record: &Record, cause: &Request) -> bool {
    let (settings, delay) = (truth.settings, truth.journal.worst.cloud_delay);
    let is_lasting = record.absent_thrice.is_some_and(|(last, first)| {
        truth.since(first) >= settings.absence_evidence
            && cause.sent <= last + delay + 2 * settings.witness_period
    });
    let is_old = |vm: &Vm| truth.has_passed(vm.launched - delay, vm.flavour.absence_window());
    // On Azure, a launch that landed late may have made a hidden VM with the lost one's ID.
    let has_joined = |vm: &Vm| {
        truth.cloud.vms.iter().any(|it| it.registered && it.provider_id == vm.provider_id)
    };
    is_lasting && truth.vm_of(name).is_none_or(|vm| has_joined(vm) || is_old(vm))
}
