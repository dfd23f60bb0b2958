//! The OpenStack driver. `docs/openstack.md` describes it for users.

mod api;
mod create;
mod credentials;
mod delete;
mod drift;
mod initialize;
mod list;
mod lookup;
mod memo;
mod namesakes;
mod ownership;
mod pod_network;
mod port;
mod refusal;
mod rules;
mod server;
mod spec;
mod status;
mod tags;
mod volume;

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, InitializeStep, Launch,
    ListedMachine, Machine, Progress, Result, Tags, Validation, Vm, json::text,
};
use serde_json::Value;

use crate::{api::Api, spec::Spec};

pub struct OpenStack;

rootstock_guest_sdk::export!(OpenStack, tags);

impl Driver for OpenStack {
    fn describe() -> Description {
        Description::new("OpenStack", env!("CARGO_PKG_VERSION"))
            .with_access(credentials::access())
            .with_max_batch(1000)
            .with_reads_per_second(5)
            .with_tags_field("spec.tags")
            // A server shows as soon as its launch is answered, so these cover only late requests.
            .with_absence_window(Duration::from_mins(2))
            .with_deletion_window(Duration::from_mins(2))
            .with_repeatable_launch()
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        let (spec, mut found) = (Spec::lenient(class), rules::check(class));
        if let Err(fault) = create::user_data(class.secret.bytes("userData").unwrap_or_default()) {
            found.error("secret.userData", fault);
        }
        found.throttle_scope = credentials::throttle_scope(class, &spec);
        found.list_scope = credentials::list_scope(class, &spec);
        found
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        Api::run(context, class, |api| create::step(api, machine, launch))
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        Api::run(context, class, |api| initialize::step(api, machine))
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        Self::statuses(context, class, std::slice::from_ref(machine))?.remove(0)
    }

    fn statuses(
        context: &Context,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<Result<Option<Vm>>>> {
        Api::run(context, class, |api| status::of_all(api, machines))
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        Api::run(context, class, |api| delete::step(api, machine))
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        Api::run(context, class, list::machines)
    }

    fn volume_id(_: &Class, spec: &Value) -> Option<String> {
        let id = match text(spec, "/csi/driver") {
            "cinder.csi.openstack.org" => text(spec, "/csi/volumeHandle"),
            _ => text(spec, "/cinder/volumeID"),
        };
        (!id.trim().is_empty()).then(|| id.to_owned())
    }
}

impl Tags for OpenStack {
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress> {
        Api::run(context, class, |api| tags::set(api, machine, dropped))
    }
}
