//! The driver for the fake cloud that `rootstock dev` and the tests run on loopback.

mod cloud;
mod spec;

use std::slice;
use std::time::Duration;

use cloud::{Announcement, Body, Instance, Listing, Target};
use rootstock_guest_sdk::{
    Class, Context, CreateStep, DeleteStep, Description, Driver, Error, InitializeStep, Launch,
    ListedMachine, Machine, Notice, NoticeListing, Notices, Progress, Result, Tags, Validation, Vm,
    all_pages,
};
use serde_json::Value;
use spec::{Scope, Spec};

/// How long the host allows for a new VM to become visible.
const WINDOW: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const CSI_DRIVER: &str = "disk.fake.rootstock.dev";

pub struct Fake;

rootstock_guest_sdk::export!(Fake, notices, tags);

impl Driver for Fake {
    fn describe() -> Description {
        Description::new("fake", env!("CARGO_PKG_VERSION"))
            .with_hosts([cloud::DEFAULT_URL])
            .with_max_batch(100)
            .with_reads_per_second(100)
            .with_repeatable_launch()
            .with_absence_window(WINDOW)
            .with_deletion_window(WINDOW)
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        let mut validation = Validation::new();
        if let Some(spec) = validation.read_spec::<Spec>(class) {
            validation.require("providerSpec.cluster", &spec.cluster);
            validation.require("providerSpec.size", &spec.size);
            if u64::from(spec.faults.lag_seconds) > WINDOW.as_secs() {
                let message = format!("after {WINDOW:?} the host may take a VM for gone");
                validation.warn("providerSpec.faults.lagSeconds", message);
            }
        }
        validation.throttle_scope = "fake".into();
        validation.list_scope = class.spec().map(|scope: Scope| scope.cluster).unwrap_or_default();
        validation.notice_scope.clone_from(&validation.list_scope);
        validation
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        if machine.provider_id.is_some() {
            let vm = Self::status(context, class, machine)?;
            return Ok(vm.map_or(CreateStep::again(LOOK_AGAIN), CreateStep::done));
        }
        Self::validate(context, class).into_result()?;
        if !launch.known_absent
            && let Some(vm) = Self::status(context, class, machine)?
        {
            return Ok(CreateStep::done(vm));
        }
        let (targets, user_data) =
            ([Target::of(machine)?], String::from_utf8_lossy(&launch.user_data));
        let body = Body { user_data: &user_data, ..Body::new(class.spec::<Spec>()?, &targets) };
        Ok(CreateStep::done(body.send::<Instance>(context, "launch")?.into()))
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        let targets = [Target::of(machine)?];
        let body = Body::new(class.spec::<Spec>()?, &targets);
        Ok(match body.send::<Option<Instance>>(context, "initialize")? {
            Some(instance) => InitializeStep::done().with_addresses(Vm::from(instance).addresses),
            None => InitializeStep::again(LOOK_AGAIN),
        })
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        Self::statuses(context, class, slice::from_ref(machine))?.remove(0)
    }

    fn statuses(
        context: &Context,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<Result<Option<Vm>>>> {
        let targets: Vec<_> = machines.iter().flat_map(Target::of).collect();
        let body = Body::new(class.spec::<Scope>()?, &targets);
        let mut answers = body.send::<Vec<Vec<Instance>>>(context, "describe")?.into_iter();
        let size = class.spec().ok().map(|spec: Spec| spec.size);
        let status = |machine| {
            Target::of(machine)?;
            at_most_one(
                answers.next().ok_or_else(|| Error::internal("an answer is missing"))?,
                size.as_deref(),
            )
        };
        Ok(machines.iter().map(status).collect())
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        let targets = [Target::of(machine)?];
        let body = Body::new(class.spec::<Scope>()?, &targets);
        let gone: Vec<String> = body.send(context, "terminate")?;
        if gone.is_empty() {
            return Ok(DeleteStep::nothing_found());
        }
        Ok(DeleteStep::deleted(gone.iter().map(|id| cloud::provider_id(id)).collect()))
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        all_pages(|after| {
            let body = Body { after, ..Body::new(class.spec::<Scope>()?, &[]) };
            let page: Listing = body.send(context, "list")?;
            Ok((page.vms.into_iter().chain(page.leftovers).map(Into::into).collect(), page.next))
        })
    }

    fn volume_id(_: &Class, spec: &Value) -> Option<String> {
        let handle = spec["csi"]["volumeHandle"].as_str()?;
        (spec["csi"]["driver"] == CSI_DRIVER).then(|| handle.to_owned())
    }
}

impl Notices for Fake {
    fn notices(context: &Context, class: &Class) -> Result<NoticeListing> {
        let all: Vec<Announcement> =
            Body::new(class.spec::<Scope>()?, &[]).send(context, "notices")?;
        Ok(Vec::from_iter(all.into_iter().map(Notice::from)).into())
    }
}

impl Tags for Fake {
    fn set_tags(
        context: &Context,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress> {
        let targets = [Target::of(machine)?];
        let body = Body { dropped, ..Body::new(class.spec::<Spec>()?, &targets) };
        let is_done: bool = body.send(context, "tag")?;
        Ok(if is_done { Progress::Done } else { Progress::Again(WINDOW) })
    }
}

fn at_most_one(instances: Vec<Instance>, size: Option<&str>) -> Result<Option<Vm>> {
    let mut vms: Vec<Vm> = instances.into_iter().map(|it| it.compared_with(size)).collect();
    if vms.len() > 1 {
        return Err(Error::several(vms.into_iter().map(|vm| vm.provider_id).collect()));
    }
    Ok(vms.pop())
}
