//! The AWS driver: EC2 instances for Gardener's `provider: AWS` classes.

mod account;
mod client_token;
mod create;
mod delete;
mod drift;
mod ec2;
mod identity;
mod initialize;
mod launch_request;
mod list;
mod notices;
mod rules;
mod setup;
mod spec;
mod status;
mod tags;
mod volumes;

use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, InitializeStep, Launch,
    ListedMachine, Machine, NoticeListing, Notices, Progress, Result, Tags, Validation, Vm,
    clouds::aws,
};
use serde_json::Value;

pub struct Aws;

rootstock_guest_sdk::export!(Aws, notices, tags);

impl Driver for Aws {
    fn describe() -> Description {
        Description::new("AWS", env!("CARGO_PKG_VERSION"))
            .with_hosts(aws::all_hosts())
            .with_access(ec2::credentials::access())
            .with_max_batch(status::MAX_BATCH)
            .with_reads_per_second(20)
            .with_repeatable_launch()
    }

    fn validate(_context: &Context, class: &Class) -> Validation {
        let (spec, mut validation) = rules::check(class);
        validation.check(
            class.secret.bytes("userData").is_some_and(|data| !data.is_empty()),
            "secret.userData",
            "is required",
        );
        validation.throttle_scope = identity::throttle_scope(class, &spec.region);
        validation.list_scope = identity::list_scope(class, &spec.region, &spec.tags);
        validation.notice_scope = notices::scope(class, &spec);
        validation
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        create::step(context, class, machine, launch)
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        initialize::step(context, class, machine)
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        status::of_all(context, class, std::slice::from_ref(machine))?.remove(0)
    }

    fn statuses(
        context: &Context,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<Result<Option<Vm>>>> {
        status::of_all(context, class, machines)
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        delete::step(context, class, machine)
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        list::all(context, class)
    }

    fn volume_id(_class: &Class, spec: &Value) -> Option<String> {
        volumes::id(spec)
    }
}

impl Notices for Aws {
    fn notices(context: &Context, class: &Class) -> Result<NoticeListing> {
        notices::all(context, class)
    }
}

impl Tags for Aws {
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress> {
        tags::set(context, class, machine, dropped)
    }
}
