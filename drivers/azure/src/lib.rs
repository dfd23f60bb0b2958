//! The Azure driver. `docs/azure.md` describes it for users.

mod arm;
mod bodies;
mod cloud;
mod create;
mod credentials;
mod delete;
mod json;
mod list;
mod marketplace;
mod memo;
mod names;
mod refusal;
mod spec;
mod ssh_key;
mod validate;
mod vm;

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, Launch, ListedMachine, Machine,
    Result, Validation, Vm,
};
use serde_json::Value;

use crate::{
    arm::{Arm, Kind},
    json::text,
    names::Names,
    spec::Spec,
};

pub struct Azure;

rootstock_guest_sdk::export!(Azure);

impl Driver for Azure {
    fn describe() -> Description {
        Description::new("Azure", env!("CARGO_PKG_VERSION"))
            .with_hosts(cloud::CLOUDS.iter().flat_map(|it| [it.login, it.resource_manager]))
            // New VMs have been reported to come and go in ARM's answers for this long.
            .with_absence_window(Duration::from_hours(2))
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
        create::step(&Arm::new(context, class, &spec)?, class, &spec, machine, launch)
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        let spec = Spec::lenient(class);
        let names = Names::of(&spec, machine)?;
        let found = Arm::new(context, class, &spec)?.get(Kind::Vm, &names.vm)?;
        let has_joined =
            machine.annotations.contains_key("node.machine.sapcloud.io/machine-join-duration");
        Ok(found.map(|found| vm::report(&names, has_joined, &found, None)))
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        let spec = Spec::lenient(class);
        delete::step(&Arm::new(context, class, &spec)?, &spec, machine)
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
