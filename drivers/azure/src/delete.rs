//! The steps to nothing: the VM first, then always its NIC and disks.

use std::time::Duration;

use rootstock_guest_sdk::{
    DeleteStep, Level, Machine, Method, Operation, Result,
    json::{items, text},
};

use crate::{
    arm::{Arm, Kind, Resource},
    memo::{self, Memo, PAUSE, Polled},
    names::{Names, is_data_disk_of},
    refusal::Stage,
    spec::Spec,
};

pub fn step(arm: &Arm, spec: &Spec, machine: &Machine) -> Result<DeleteStep> {
    memo::check_place(arm, machine)?;
    let names = Names::of(spec, machine)?;
    let mut memo: Memo = machine.state_from(Operation::Delete).unwrap_or_default();
    if let Some(creation) = machine.state_from::<Memo>(Operation::Create) {
        (memo.disks, memo.place) = (creation.disks, creation.place);
    }
    memo.disks.retain(|disk| is_data_disk_of(&names.vm, disk));
    let mut removal = Removal { arm, spec, names, memo };
    match removal.advance() {
        Ok(Some(wait)) => Ok(DeleteStep::again(wait).with_state(&removal.memo)),
        Ok(None) if removal.memo.seen => Ok(DeleteStep::deleted(vec![removal.names.provider_id])),
        Ok(None) => Ok(DeleteStep::nothing_found()),
        Err(error) => Err(arm.account_for(error).with_state(&removal.memo)),
    }
}

/// Asks for one resource's deletion. `None` if it did not exist.
pub fn remove(arm: &Arm, memo: &mut Memo, kind: Kind, name: &str) -> Result<Option<Duration>> {
    let step = kind.step("deleting", name);
    let response = arm.demand_if_present(&arm.request(Method::Delete, kind, name));
    let response = response.map_err(|error| error.context(&step))?;
    Ok(response.filter(|it| it.status != 204).map(|response| memo.follow(&response, step)))
}

struct Removal<'a> {
    arm: &'a Arm<'a>,
    spec: &'a Spec,
    names: Names,
    memo: Memo,
}

impl Removal<'_> {
    /// `None` once reads show that all is gone.
    fn advance(&mut self) -> Result<Option<Duration>> {
        match self.memo.poll(self.arm)? {
            Polled::Running(wait) => return Ok(Some(wait)),
            Polled::Failed(refusal) => {
                return Err(refusal.error(Stage::Other).context(&self.memo.step));
            }
            Polled::Over => {}
        }
        let Some(vm) = self.arm.get(Kind::Vm, &self.names.vm)? else { return self.sweep() };
        self.memo.seen = true;
        if self.note_disks(&vm) {
            // The host is to store their names before the VM, their only record, goes.
            return Ok(Some(Duration::ZERO));
        }
        if vm.state() == "deleting" { Ok(Some(PAUSE)) } else { self.remove_vm() }
    }

    fn remove_vm(&mut self) -> Result<Option<Duration>> {
        Ok(remove(self.arm, &mut self.memo, Kind::Vm, &self.names.vm)?.or(Some(PAUSE)))
    }

    /// Whether the VM has a data disk that would otherwise be left behind and forgotten.
    fn note_disks(&mut self, vm: &Resource) -> bool {
        let known = self.disks();
        let mut at_risk = false;
        for disk in items(&vm.0, "/properties/storageProfile/dataDisks") {
            let name = text(disk, "/name");
            if is_data_disk_of(&self.names.vm, name) {
                self.memo.note_disk(name);
                at_risk |= !text(disk, "/deleteOption").eq_ignore_ascii_case("delete")
                    && !known.contains(&name.to_ascii_lowercase());
            }
        }
        at_risk
    }

    /// In lower case. No other disk is ever touched: attached volumes belong to workloads.
    fn disks(&self) -> Vec<String> {
        let of_class = self.spec.data_disks().iter().map(|disk| self.names.data_disk(disk));
        let mut disks = vec![self.names.os_disk()];
        for name in
            of_class.chain(self.memo.disks.iter().cloned()).map(|it| it.to_ascii_lowercase())
        {
            if !disks.contains(&name) {
                disks.push(name);
            }
        }
        disks
    }

    fn sweep(&mut self) -> Result<Option<Duration>> {
        let own_vm = self.arm.id(Kind::Vm, &self.names.vm);
        let mut wait = None;
        // The NIC comes last, as it may be reserved for minutes and costs nothing meanwhile.
        let disks = self.disks().into_iter().map(|name| (Kind::Disk, name));
        for (kind, name) in disks.chain([(Kind::Nic, self.names.nic())]) {
            let Some(found) = self.arm.get(kind, &name)? else { continue };
            if let Some(other) = found.holder().filter(|id| !id.eq_ignore_ascii_case(&own_vm)) {
                let message = format!("{}: it is attached to {other}", kind.step("sparing", &name));
                self.arm.context.log(Level::Warn, message);
                continue;
            }
            self.memo.seen = true;
            let pending = match found.holder() {
                _ if found.state() == "deleting" => None,
                // The VM exists, although Azure has just denied it.
                Some(_) => return self.remove_vm(),
                None => remove(self.arm, &mut self.memo, kind, &name)?,
            };
            wait = pending.or(Some(PAUSE));
        }
        Ok(wait)
    }
}
