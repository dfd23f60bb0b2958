//! The Azure driver. `docs/azure.md` describes it for users.

mod arm;
mod bodies;
mod budget;
mod create;
mod credentials;
mod delete;
mod drift;
mod graph;
mod list;
mod marketplace;
mod memo;
mod names;
mod notices;
mod refusal;
mod spec;
mod ssh_key;
mod tags;
mod validate;
mod vm;

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Deletion, Description, Driver, Launch, ListedMachine,
    Machine, NoticeListing, Notices, Progress, Result, Tags, Validation, Vm, clouds::azure::CLOUDS,
    json::text,
};
use serde_json::Value;

use crate::{
    arm::{Arm, Kind},
    names::Names,
    spec::Spec,
};

pub struct Azure;

rootstock_guest_sdk::export!(Azure, notices, tags);

impl Driver for Azure {
    fn describe() -> Description {
        Description::new("Azure", env!("CARGO_PKG_VERSION"))
            .with_hosts(CLOUDS.iter().flat_map(|it| [it.login, it.resource_manager]))
            .with_access(credentials::access())
            // New VMs have been reported to come and go in ARM's answers for this long.
            .with_absence_window(Duration::from_hours(2))
            .with_reads_per_second(20)
            .with_repeatable_launch()
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        let mut found = validate::class(class);
        let user_data = class.secret.bytes("userData").unwrap_or_default();
        found.check(!user_data.trim_ascii().is_empty(), "secret.userData", "is required");
        found
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        let spec = Spec::lenient(class);
        let arm = Arm::new(context, class, &spec)?;
        let mut step = create::step(&arm, class, &spec, machine, launch);
        let least = budget::after_step(context, arm.reads.get());
        if let Ok(CreateStep { progress: Progress::Again(wait), .. }) = &mut step {
            *wait = least.max(*wait);
        }
        step
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        let spec = Spec::lenient(class);
        let names = Names::of(&spec, machine)?;
        let arm = Arm::new(context, class, &spec)?;
        memo::check_place(&arm, machine)?;
        budget::before_lookup(context)?;
        let found = arm.get(Kind::Vm, &names.vm);
        budget::after_lookup(context, arm.reads.get());
        let has_joined =
            machine.annotations.contains_key("node.machine.sapcloud.io/machine-join-duration");
        Ok(found?.map(|found| {
            let mut vm = vm::report(&names, has_joined, &found, None);
            (vm.drift, vm.notice) =
                (drift::fields(&spec, &found), notices::maintenance(context, &found));
            vm
        }))
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        let spec = Spec::lenient(class);
        let arm = Arm::new(context, class, &spec)?;
        let mut step = delete::step(&arm, &spec, machine);
        let least = budget::after_step(context, arm.reads.get());
        if let Ok(DeleteStep { progress: Deletion::Again(wait), .. }) = &mut step {
            *wait = least.max(*wait);
        }
        step
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        let spec = Spec::lenient(class);
        list::machines(&Arm::new(context, class, &spec)?, &spec)
    }

    fn volume_id(_: &Class, spec: &Value) -> Option<String> {
        let id = match text(spec, "/csi/driver") {
            "disk.csi.azure.com" => text(spec, "/csi/volumeHandle"),
            _ => text(spec, "/azureDisk/diskName"),
        };
        (!id.trim().is_empty()).then(|| id.to_owned())
    }
}

impl Notices for Azure {
    fn notices(context: &Context, class: &Class) -> Result<NoticeListing> {
        let spec = Spec::lenient(class);
        Ok(notices::failing_hardware(&Arm::new(context, class, &spec)?, &spec)?.into())
    }
}

impl Tags for Azure {
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress> {
        let spec = class.spec()?;
        let arm = Arm::new(context, class, &spec)?;
        memo::check_place(&arm, machine)?;
        if let Some(wait) = budget::before_tagging(context) {
            return Ok(Progress::Again(wait));
        }
        let progress = tags::set(&arm, &spec, &Names::of(&spec, machine)?, dropped);
        budget::after_step(context, arm.reads.get());
        progress
    }
}
