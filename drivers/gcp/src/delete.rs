//! The steps to nothing: the VM first, then any disk that should have gone with it.

use std::time::Duration;

use rootstock_guest_sdk::clouds::gcp::{Zone, is_name};
use rootstock_guest_sdk::json::text;
use rootstock_guest_sdk::{
    Class, Context, DeleteStep, Error, Level, Machine, Method, Operation as Step, Result, VmState,
};

use crate::compute::Compute;
use crate::disks::{Disk, OWNER_LABEL, VM_LABEL};
use crate::instance::{self, Instance, last_segment};
use crate::memo::Memo;
use crate::operations::{self, Operation, PAUSE};
use crate::ownership::Ownership;
use crate::refusal::Stage;
use crate::spec::Spec;

pub fn step(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
    let (spec, (zone, name)) = (Spec::lenient(class), Zone::of_machine(class, machine)?);
    let ownership = Ownership::of(class, &spec);
    if machine.provider_id.is_none() {
        ownership.as_ref().map_err(Error::clone)?;
    }
    if !is_name(name) {
        return Ok(DeleteStep::nothing_found());
    }
    let provider_id = machine.provider_id.clone().unwrap_or_else(|| zone.provider_id(name));
    // The operation that create has left is not one to wait for.
    let memo = machine.state_from(Step::Delete);
    let memo = memo.unwrap_or_else(|| Memo { id: Memo::of(machine).id, ..Memo::default() });
    let mut removal =
        Removal { compute: Compute::new(context, zone), ownership, machine, name, memo };
    match removal.advance() {
        Ok(Some(wait)) => Ok(DeleteStep::again(wait).with_state(&removal.memo)),
        Ok(None) if removal.memo.seen => Ok(DeleteStep::deleted(vec![provider_id])),
        Ok(None) => Ok(DeleteStep::nothing_found().with_state(&removal.memo)),
        Err(error) => Err(removal.compute.account_for(error).with_state(&removal.memo)),
    }
}

struct Removal<'a> {
    compute: Compute<'a>,
    ownership: Result<Ownership<'a>>,
    machine: &'a Machine,
    name: &'a str,
    memo: Memo,
}

impl Removal<'_> {
    /// `None` once reads show that all is gone.
    fn advance(&mut self) -> Result<Option<Duration>> {
        let earlier = Operation::get(&self.compute, self.memo.operation.as_deref())?;
        self.memo.operation = None;
        if let Some(operation) = &earlier {
            if operation.is_running() {
                return Ok(Some(self.follow(operation)));
            }
            let failure = operation.failure().filter(|_| operation.is("delete"));
            if let Some(refusal) = failure.filter(|it| !it.has(&["RESOURCE_NOT_FOUND"])) {
                return Err(self.compute.error(&refusal, Stage::Other).context("deleting"));
            }
        }
        match Instance::get(&self.compute, self.name)? {
            Some(found) => self.remove_vm(&found),
            None if earlier.is_some() && self.memo.seen => self.remove_disks(),
            None => {
                self.review_history()?.map_or_else(|| self.remove_disks(), |wait| Ok(Some(wait)))
            }
        }
    }

    fn remove_vm(&mut self, found: &Instance) -> Result<Option<Duration>> {
        let is_tagged = self.ownership.as_ref().is_ok_and(|ownership| ownership.includes(found));
        // Searching a long history draws on a small allowance, so the usual deletion does without.
        let is_plain = is_tagged && !self.memo.seen && found.state() != VmState::Stopped;
        let history =
            if is_plain { Vec::new() } else { Operation::history(&self.compute, &[self.name])? };
        if let Some(launch) = history.iter().find(|operation| operation.is_launch_of(self.machine))
        {
            self.memo.id.get_or_insert_with(|| launch.target_id().to_owned());
        }
        if !self.memo.claims(self.machine, &self.ownership, found) {
            let message = format!("sparing VM {}: it is not this Machine's", self.name);
            self.compute.context.log(Level::Warn, message);
            return Ok(None);
        }
        self.memo.seen = true;
        // A stop and a deletion look alike, and deletions that overlap have hidden a VM that ran on.
        match history.iter().find(|operation| operation.is("delete") && operation.is_running()) {
            Some(deletion) => Ok(Some(self.follow(deletion))),
            None => self.remove(&instance::path(self.name)).map(Some),
        }
    }

    /// With no VM to be seen: waits for what is under way, and notes if the launch is accounted for.
    /// The host then need not wait for a VM that might yet appear.
    fn review_history(&mut self) -> Result<Option<Duration>> {
        let history = Operation::history(&self.compute, &[self.name])?;
        let launch = history.iter().find(|operation| operation.is_launch_of(self.machine));
        let deletions = || history.iter().filter(|operation| operation.is("delete"));
        if let Some(running) = deletions().chain(launch).find(|operation| operation.is_running()) {
            return Ok(Some(self.follow(running)));
        }
        self.memo.seen |= launch.is_some_and(|launch| {
            let ended =
                |it: &Operation| it.target_id() == launch.target_id() && it.failure().is_none();
            launch.failure().is_some() || deletions().any(ended)
        });
        Ok(None)
    }

    /// No other disk is ever touched: attached volumes belong to workloads.
    fn remove_disks(&mut self) -> Result<Option<Duration>> {
        for disk in Disk::labelled(&self.compute, VM_LABEL, self.name)? {
            let is_ours = self.machine.provider_id.is_some()
                || self.ownership.as_ref().is_ok_and(|ownership| {
                    disk.label(OWNER_LABEL) == ownership.digest()
                        && !ownership.is_marked_elsewhere(&disk.0)
                });
            let mut users =
                disk.users().iter().map(|user| last_segment(user.as_str().unwrap_or_default()));
            if !is_ours || users.any(|user| user != self.name) {
                let message = format!("sparing disk {}: it is another's now", disk.name());
                self.compute.context.log(Level::Warn, message);
                continue;
            }
            // One that the VM still holds shows that the VM exists, although it was just denied.
            if !disk.users().is_empty() {
                return Ok(Some(PAUSE));
            }
            self.memo.seen = true;
            if text(&disk.0, "/status") == "DELETING" {
                return Ok(Some(PAUSE));
            }
            return self.remove(&format!("disks/{}", disk.name())).map(Some);
        }
        Ok(None)
    }

    fn remove(&mut self, path: &str) -> Result<Duration> {
        let id = operations::fresh_id(&self.compute);
        let doing = |error: Error| error.context(format!("deleting {path}"));
        match Operation::start(&self.compute, (Method::Delete, path), &id, None).map_err(doing)? {
            Ok(operation) => Ok(self.follow(&operation)),
            Err(refusal) if refusal.proves_absence_of(path) => Ok(Duration::from_secs(1)),
            Err(refusal) => Err(doing(self.compute.error(&refusal, Stage::Other))),
        }
    }

    fn follow(&mut self, operation: &Operation) -> Duration {
        self.memo.operation = Some(operation.name().to_owned());
        operation.next_look(self.compute.context.now())
    }
}
