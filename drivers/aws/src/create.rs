//! Launches a Machine's one instance, or takes up the one that it has.

use std::time::Duration;

use rootstock_guest_sdk::{Class, Context, CreateStep, Error, Launch, Machine, Result};

use crate::{
    account::{self, Account},
    client_token,
    ec2::{Ec2, Instance, Params},
    initialize::{Handover, VISIBILITY_POLL},
    launch_request, rules, status,
};

/// An image's root device never changes.
const IMAGE_TTL: Duration = Duration::from_hours(24);
const MAX_USER_DATA_BYTES: usize = 16 * 1024;

pub fn step(
    context: &Context,
    class: &Class,
    machine: &Machine,
    launch: &Launch,
) -> Result<CreateStep> {
    if machine.provider_id.is_some() {
        let ec2 = Ec2::new(context, class)?;
        return Ok(match status::find(&ec2, class, machine).map_err(Error::nothing_done)? {
            Some(instance) => done(&ec2, class, instance),
            None => CreateStep::again(VISIBILITY_POLL).with_state(&account::remembered(machine)),
        });
    }
    let (spec, mut validation) = rules::check(class);
    validation.check(!launch.user_data.is_empty(), "secret.userData", "is required");
    let fits = launch.user_data.len() <= MAX_USER_DATA_BYTES;
    validation.check(fits, "secret.userData", "is longer than EC2's limit of 16384 bytes");
    validation.into_result()?;

    let ec2 = Ec2::new(context, class)?;
    // A client token holds in one zone only, and upstream launched with other tokens.
    if !launch.known_absent
        && let Some(instance) = status::find(&ec2, class, machine).map_err(Error::nothing_done)?
    {
        return Ok(done(&ec2, class, instance));
    }
    let root_device = root_device(&ec2, &spec.ami).map_err(Error::nothing_done)?;
    let params = launch_request::params(
        &spec,
        class.cluster_mark(),
        machine,
        &launch.user_data,
        &root_device,
    )?;
    Ok(done(&ec2, class, client_token::run_instance(&ec2, class, machine, launch, &params)?))
}

fn done(ec2: &Ec2, class: &Class, instance: Instance) -> CreateStep {
    let (vm, account) = (status::report(ec2, class, &instance), Account::of(&instance, class));
    CreateStep::done(vm).with_state(&Handover {
        instance: instance.id,
        interfaces: instance.interfaces,
        account,
    })
}

fn root_device(ec2: &Ec2, ami: &str) -> Result<String> {
    ec2.context.cached(&format!("root-device/{}/{ami}", ec2.region), IMAGE_TTL, || {
        let reply = ec2.call("DescribeImages", Params::of("ImageId.1", ami))?;
        let refuse = |why| Error::invalid("providerSpec.ami", format!("{ami} {why}"));
        match reply.items("imagesSet").first().map(|image| image.text("rootDeviceName").trim()) {
            None => Err(refuse(format!("is not an image that this account has in {}", ec2.region))),
            Some("") => Err(refuse("has no root device".into())),
            Some(name) => Ok(name.to_owned()),
        }
    })
}
