//! The GCP driver. `docs/gcp.md` describes it for users.

mod compute;
mod create;
mod credentials;
mod delete;
mod disks;
mod drift;
mod filter;
mod instance;
mod labels;
mod launch_request;
mod list;
mod maintenance;
mod memo;
mod operations;
mod ownership;
mod refusal;
mod spec;
mod status;
mod validate;

use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, Launch, ListedMachine, Machine,
    Progress, Result, Tags, Validation, Vm, json::text,
};
use serde_json::Value;

pub struct Gcp;

rootstock_guest_sdk::export!(Gcp, tags);

impl Driver for Gcp {
    fn describe() -> Description {
        Description::new("GCP", env!("CARGO_PKG_VERSION"))
            .with_hosts(credentials::HOSTS)
            .with_access(credentials::access())
            .with_max_batch(status::MAX_BATCH)
            .with_reads_per_second(20)
            .with_repeatable_launch()
            .with_tags_field("labels,disks[].labels")
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        validate::class(class, class.secret.bytes("userData").unwrap_or_default())
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        create::step(context, class, machine, launch)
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
        list::machines(context, class)
    }

    fn volume_id(_: &Class, spec: &Value) -> Option<String> {
        let id = match text(spec, "/csi/driver") {
            "pd.csi.storage.gke.io" => text(spec, "/csi/volumeHandle"),
            _ => text(spec, "/gcePersistentDisk/pdName"),
        };
        (!id.trim().is_empty()).then(|| id.to_owned())
    }
}

impl Tags for Gcp {
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress> {
        labels::set(context, class, machine, dropped)
    }
}
