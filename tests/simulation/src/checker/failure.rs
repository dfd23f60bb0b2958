//! **two-witnesses**: every Machine that fails has had its timeout, or both witnesses against it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rootstock_api::{Machine, Node};

use super::bounds::{BLINDNESS, CLOUD_DELAY, TIMING};
use super::{Verdict, ensure, is_restored, node_of, vm_of};
use crate::Change;
use crate::prelude::*;

const PROMISE: &str = "two-witnesses";

#[derive(Default)]
pub(super) struct Judge {
    /// By Machine name.
    files: BTreeMap<String, File>,
    /// By Node name, when its kubelet was last heard again after a silence.
    heard_again: BTreeMap<String, Timestamp>,
    /// The UIDs of Machines that had joined and were failed without a terminal VM.
    repairs: BTreeSet<String>,
}

#[derive(Default)]
struct File {
    phase_began: Timestamp,
    was_called_terminal: bool,
    /// When each of the latest unbroken *absent* answers was asked for.
    absences: Vec<Timestamp>,
    /// The last time at which three such answers stood, and when the first had been asked for.
    absent_thrice: Option<(Timestamp, Timestamp)>,
}

fn is_silent(node: &Node) -> bool {
    node.condition("Ready").is_some_and(|ready| ready.status == "Unknown")
}

impl Judge {
    pub(super) fn request(&mut self, request: &Request) {
        let (Verb::VmStatus | Verb::CreateVm, Outcome::Driver(answer)) =
            (request.verb, &request.outcome)
        else {
            return;
        };
        let file = self.files.entry(request.name().to_owned()).or_default();
        match answer {
            // The host never heard it, so it breaks no streak.
            _ if request.landed_late() => {}
            Ok(driver::Answer::Status(None)) => file.absences.push(request.sent),
            Ok(driver::Answer::Status(Some(vm)) | driver::Answer::Created { vm: Some(vm), .. }) => {
                file.was_called_terminal |= vm.state == driver::VmState::Terminal;
                file.absences.clear();
            }
            Err(_) if request.verb == Verb::VmStatus => file.absences.clear(),
            _ => {}
        }
        if file.absences.len() >= 3 {
            file.absent_thrice = Some((request.at, file.absences[0]));
        }
    }

    pub(super) fn change(&mut self, world: &World, change: &Change) -> Verdict {
        let before = change.before.as_deref();
        if let Some(node) = change.after.node() {
            if !is_silent(node)
                && before.and_then(|before| before.node()).is_none_or(|before| is_silent(before))
            {
                self.heard_again.insert(node.name().to_owned(), change.at);
            }
            return Ok(());
        }
        let Some(after) = change.after.machine() else { return Ok(()) };
        let before = before.and_then(|before| before.machine());
        if before.is_some_and(|before| before.phase() == after.phase()) {
            return Ok(());
        }
        let verdict = match (before, after.phase()) {
            (Some(before), Phase::Failed) => self.judge_failure(world, before),
            (_, Phase::Terminating) => Ok(()),
            _ => {
                self.repairs.remove(&after.metadata.uid);
                Ok(())
            }
        };
        self.files.entry(after.name().to_owned()).or_default().phase_began = change.at;
        verdict
    }

    fn judge_failure(&mut self, world: &World, machine: &Machine) -> Verdict {
        let (name, file) = (machine.name(), &self.files[machine.name()]);
        let (phase, node) = (machine.phase(), node_of(world, name));
        let was_silent = node.is_none_or(|node| {
            is_silent(node) || world.since(self.heard_again[node.name()]) < BLINDNESS
        });
        if was_silent && file.was_called_terminal {
            return Ok(());
        }
        let is_new = matches!(phase, Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending);
        let is_adopted = node.is_some_and(|node| is_restored(machine, node));
        if is_new
            && !is_adopted
            && world.since(machine.metadata.created()) + TIMING >= world.settings.creation_timeout
        {
            return Ok(());
        }
        let ill_since = match phase {
            Phase::Unknown | Phase::InPlaceUpdateFailed => Some(file.phase_began),
            _ => is_adopted.then(|| machine.metadata.created()).filter(|_| is_new),
        };
        let had_its_time = ill_since
            .is_some_and(|since| world.since(since) + TIMING >= world.settings.health_timeout);
        ensure(
            had_its_time || (was_silent && is_proven_absent(world, name, file)),
            PROMISE,
            name,
            || format!("{name} failed from [{phase}] before its timeout, without two witnesses"),
        )?;
        let other = world
            .api
            .machines()
            .find(|other| other.name() != name && self.repairs.contains(&other.metadata.uid));
        ensure(other.is_none(), PROMISE, "Failed", || {
            format!(
                "{name} failed while {} was still being replaced",
                other.map_or("", |other| other.name())
            )
        })?;
        self.repairs.insert(machine.metadata.uid.clone());
        Ok(())
    }
}

fn is_proven_absent(world: &World, name: &str, file: &File) -> bool {
    let is_lasting = file.absent_thrice.is_some_and(|(last, first)| {
        world.since(first) >= world.settings.absence_evidence
            && world.since(last) < CLOUD_DELAY + BLINDNESS
    });
    let is_old = |vm: &crate::Vm| {
        world.since(vm.launched) + CLOUD_DELAY + TIMING >= vm.flavour.absence_window()
    };
    // A new leader cannot tell that a Node is that of an earlier VM with the same ID.
    let has_joined = world.cloud.vms.iter().any(|vm| vm.machine_name == name && vm.registered);
    is_lasting && (has_joined || vm_of(world, name).is_some_and(is_old))
}
