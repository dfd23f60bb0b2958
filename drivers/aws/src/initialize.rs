//! What only a launched instance can be given: no source/destination check, and IPv6 prefixes.

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Code, Context, Error, InitializeStep, Machine, Operation, Result, VmState,
};
use serde::{Deserialize, Serialize};

use crate::{
    account::{self, Account},
    ec2::{Ec2, Interface, Params},
    identity::instance_id,
    setup::{Setup, Task, has_settled},
    status,
};

pub const VISIBILITY_POLL: Duration = Duration::from_secs(2);

/// Create's step state, which spares initialize a read.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub instance: String,
    pub interfaces: Vec<Interface>,
    pub account: Option<Account>,
}

pub fn step(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
    let step = attempt(context, class, machine).map_err(|mut error| {
        error.nothing_done = false;
        if error.throttled { error } else { error.with_code(Code::Uninitialized) }
    })?;
    Ok(step.with_state(&account::remembered(machine)))
}

fn attempt(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
    let setup: Setup = class.spec()?;
    if !setup.disables_checks() && !setup.wants_prefixes() {
        return Ok(InitializeStep::done());
    }
    let ec2 = Ec2::new(context, class)?;
    // Each request for prefixes adds more, and a repeat may be handed the same old state.
    if !setup.wants_prefixes()
        && let Some(handover) = machine.state_from::<Handover>(Operation::Create)
        && instance_id(machine)? == Some(&handover.instance)
        && let Some(tasks) = setup.tasks(&handover.interfaces, false)
    {
        return perform(&ec2, &tasks);
    }
    let Some(instance) = status::find(&ec2, class, machine)? else {
        return Ok(InitializeStep::again(VISIBILITY_POLL));
    };
    let vm = instance.to_vm(ec2.provider_id(&instance.id));
    if vm.state == VmState::Terminal {
        let reason = vm.reason.as_deref().unwrap_or("EC2 gives no reason");
        return Err(Error::internal(format!("{} is terminated: {reason}", instance.id)));
    }
    match setup.tasks(&instance.interfaces, has_settled(&instance, context.now())) {
        Some(tasks) => Ok(perform(&ec2, &tasks)?.with_addresses(vm.addresses)),
        None => Ok(InitializeStep::again(VISIBILITY_POLL)),
    }
}

fn perform(ec2: &Ec2, tasks: &[Task]) -> Result<InitializeStep> {
    for task in tasks {
        let (Task::DisableCheck(interface) | Task::AssignPrefixes(interface, _)) = task;
        let mut params = Params::of("NetworkInterfaceId", interface);
        let action = match task {
            Task::DisableCheck(_) => {
                params.put("SourceDestCheck.Value", false);
                "ModifyNetworkInterfaceAttribute"
            }
            Task::AssignPrefixes(_, count) => {
                params.put("Ipv6PrefixCount", count);
                "AssignIpv6Addresses"
            }
        };
        match ec2.call(action, params) {
            Ok(_) => {}
            Err(failure) if failure.is_not_found() => {
                return Ok(InitializeStep::again(VISIBILITY_POLL));
            }
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(InitializeStep::done())
}
