//! The steps to a VM: terms, NIC, disks made from images, then the VM itself.

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Code, CreateStep, Error, Launch, Machine, Method, Operation, Progress, Result, VmState,
    json::{fingerprint, text},
};
use serde_json::{Value, json};

use crate::{
    arm::{Arm, Kind, Resource},
    bodies::Bodies,
    delete, marketplace,
    memo::{self, Memo, PAUSE, Polled},
    names::{self, Names},
    refusal::{Refusal, Stage},
    spec::Spec,
    ssh_key, validate, vm,
};

const MOST_USER_DATA: usize = 65_535;
const LONGEST_VM_NAME: usize = 64;
const LONGEST_DISK_NAME: usize = 80;

pub fn step(
    arm: &Arm,
    class: &Class,
    spec: &Spec,
    machine: &Machine,
    launch: &Launch,
) -> Result<CreateStep> {
    memo::check_place(arm, machine)?;
    let names = &Names::of(spec, machine)?;
    let memo = machine.state_from(Operation::Create).unwrap_or_default();
    let bodies = Bodies { arm, spec, names, cluster_mark: class.cluster_mark() };
    let mut creation = Creation { arm, spec, names, bodies, memo };
    let outcome = if machine.provider_id.is_some() || creation.memo.seen {
        // An error keeps the old memo, whose operation may alone know why the launch failed.
        creation.follow_vm()
    } else {
        creation.work_towards_vm(class, launch).map_err(|error| error.with_state(&creation.memo))
    };
    let step = outcome.map_err(|error| arm.account_for(error))?;
    if step.vm.is_some() {
        creation.memo.place = Some(arm.place());
    }
    Ok(match step.progress {
        Progress::Done => step.with_state(&json!({"place": creation.memo.place})),
        Progress::Again(_) => step.with_state(&creation.memo),
    })
}

struct Creation<'a> {
    arm: &'a Arm<'a>,
    spec: &'a Spec,
    names: &'a Names,
    bodies: Bodies<'a>,
    memo: Memo,
}

impl Creation<'_> {
    /// Only reads.
    fn follow_vm(&mut self) -> Result<CreateStep> {
        // Unless the VM was seen, the operation is that of a NIC or a disk.
        let failure = match self.memo.seen.then(|| self.memo.poll(self.arm)).transpose()? {
            Some(Polled::Running(wait)) => return Ok(self.accepted(wait)),
            Some(Polled::Failed(refusal)) => Some(refusal),
            Some(Polled::Over) | None => None,
        };
        Ok(match (self.arm.get(Kind::Vm, &self.names.vm)?, failure) {
            (Some(found), failure) => self.take_up(&found, failure),
            (None, Some(refusal)) => CreateStep::done(vm::stillborn(self.names, &refusal)),
            (None, None) if self.memo.seen => self.accepted(PAUSE),
            (None, None) => CreateStep::again(PAUSE),
        })
    }

    fn take_up(&self, found: &Resource, failure: Option<Refusal>) -> CreateStep {
        let vm = vm::report(self.names, false, found, failure);
        if found.state() == "creating" {
            CreateStep::again(PAUSE).with_vm(vm)
        } else {
            CreateStep::done(vm)
        }
    }

    fn accepted(&mut self, wait: Duration) -> CreateStep {
        self.memo.seen = true;
        CreateStep::again(wait).with_vm(self.names.in_state(VmState::Starting))
    }

    fn work_towards_vm(&mut self, class: &Class, launch: &Launch) -> Result<CreateStep> {
        match self.memo.poll(self.arm)? {
            Polled::Running(wait) => return Ok(CreateStep::again(wait)),
            Polled::Failed(refusal) => {
                return Err(refusal.error(Stage::Allocation).context(&self.memo.step));
            }
            Polled::Over => {}
        }
        if !launch.known_absent
            && let Some(found) = self.arm.get(Kind::Vm, &self.names.vm)?
        {
            return Ok(self.take_up(&found, None));
        }
        validate::class(class).into_result()?;
        self.check_sizes(&launch.user_data)?;
        let plan = marketplace::plan(self.arm, self.spec)?;
        let nic = self.arm.get(Kind::Nic, &self.names.nic())?;
        let own_vm = self.arm.id(Kind::Vm, &self.names.vm);
        if nic
            .as_ref()
            .and_then(Resource::holder)
            .is_some_and(|id| id.eq_ignore_ascii_case(&own_vm))
        {
            // The VM exists, although Azure has just denied it.
            return Ok(self.accepted(PAUSE));
        }
        if let Some(wait) = self.ensure(Kind::Nic, &self.names.nic(), nic, &self.bodies.nic())? {
            return Ok(CreateStep::again(wait));
        }
        match self.ensure_disks()? {
            Some(wait) => Ok(CreateStep::again(wait)),
            None => self.put_vm(&plan, &launch.user_data),
        }
    }

    fn check_sizes(&self, user_data: &[u8]) -> Result<()> {
        let too_long = |what: &str, length: usize, most: usize| match length > most {
            true => Err(Error::invalid(what, format!("is {length} long; Azure allows {most}"))),
            false => Ok(()),
        };
        if user_data.trim_ascii().is_empty() {
            return Err(Error::invalid("secret.userData", "is required"));
        }
        too_long("secret.userData", user_data.len(), MOST_USER_DATA)?;
        too_long("the Machine's name", self.names.vm.len(), LONGEST_VM_NAME)?;
        self.spec.data_disks().iter().map(|disk| self.names.data_disk(disk)).try_for_each(|name| {
            too_long(&format!("the disk name {name}"), name.chars().count(), LONGEST_DISK_NAME)
        })
    }

    /// `None` once all disks that are made from images are ready.
    fn ensure_disks(&mut self) -> Result<Option<Duration>> {
        let mut wanted = Vec::new();
        for disk in self.spec.data_disks() {
            let Some(image) = &disk.image_ref else { continue };
            let facts = marketplace::image(self.arm, self.spec, image)?;
            wanted.push((
                self.names.data_disk(disk),
                self.bodies.disk(disk, image, text(&facts, "/id")),
            ));
        }
        // An earlier try may have made disks that the class has since lost.
        for name in self.memo.disks.clone() {
            let stale = !wanted.iter().any(|(wanted, _)| wanted.eq_ignore_ascii_case(&name));
            if stale && names::is_data_disk_of(&self.names.vm, &name) {
                if let Some(wait) = delete::remove(self.arm, &mut self.memo, Kind::Disk, &name)? {
                    return Ok(Some(wait));
                }
                self.memo.disks.retain(|other| *other != name);
            }
        }
        for (name, body) in wanted {
            self.memo.note_disk(&name);
            let found = self.arm.get(Kind::Disk, &name)?;
            if let Some(wait) = self.ensure(Kind::Disk, &name, found, &body)? {
                return Ok(Some(wait));
            }
        }
        Ok(None)
    }

    /// `None` once the NIC or disk is ready.
    fn ensure(
        &mut self,
        kind: Kind,
        name: &str,
        found: Option<Resource>,
        body: &Value,
    ) -> Result<Option<Duration>> {
        let step = kind.step("making", name);
        if let Some(found) = found {
            if let Some(holder) = found.holder() {
                let message = format!("{step}: it exists and is attached to {holder}");
                return Err(Error::new(Code::FailedPrecondition, message));
            }
            // The class has been mended since, and little of a NIC or disk can change in place.
            let outdated = self.memo.made.get(name).is_some_and(|made| *made != fingerprint(body));
            match found.state().as_str() {
                "succeeded" | "failed" if outdated => {
                    let wait = delete::remove(self.arm, &mut self.memo, kind, name)?;
                    return Ok(wait.or(Some(PAUSE)));
                }
                "succeeded" => return Ok(None),
                "failed" | "canceled" => {}
                _ => return Ok(Some(PAUSE)),
            }
        }
        let stage = if kind == Kind::Nic { Stage::Network } else { Stage::Allocation };
        let request = self.arm.request(Method::Put, kind, name).with_json(body);
        let response = self.arm.demand(&request, stage).map_err(|error| error.context(&step))?;
        self.memo.made.insert(name.to_owned(), fingerprint(body));
        if response.json().is_ok_and(|made| Resource(made).state() == "succeeded") {
            return Ok(None);
        }
        Ok(Some(self.memo.follow(&response, step)))
    }

    fn put_vm(&mut self, plan: &Value, user_data: &[u8]) -> Result<CreateStep> {
        let given = &self.spec.properties.os_profile.linux_configuration.ssh.public_keys.key_data;
        let key = match given.get() {
            Some(key) => key.to_owned(),
            None => ssh_key::throw_away(self.arm.context)?,
        };
        let step = Kind::Vm.step("making", &self.names.vm);
        let request = self.arm.request(Method::Put, Kind::Vm, &self.names.vm);
        let request = request
            .with_header("if-none-match", "*")
            .with_json(&self.bodies.vm(plan, &key, user_data));
        let response = self.arm.send(&request).map_err(|error| error.context(&step))?;
        if response.is_success() {
            let wait = self.memo.follow(&response, step);
            return Ok(self.accepted(wait));
        }
        let refusal = Refusal::of_response(&response);
        if response.status == 412 || refusal.is(&["PropertyChangeNotAllowed"]) {
            return Ok(self.accepted(PAUSE));
        }
        Err(refusal.error(Stage::Allocation).context(step))
    }
}
