//! What only a launched instance can be given: no source/destination check, and IPv6 prefixes.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::{
    Class, Code, Context, Error, InitializeStep, Machine, Operation, Result, VmState,
};
use serde::{Deserialize, Serialize};

use crate::ec2::{Ec2, Instance, Interface, Params};

pub const VISIBILITY_POLL: Duration = Duration::from_secs(2);
/// After this long, EC2 shows all that an instance has.
const SETTLING_TIME: Duration = Duration::from_mins(5);

/// Create's step state, which spares initialize a read.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub instance: String,
    pub interfaces: Vec<Interface>,
}

/// The part of a class that initialize applies.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setup {
    src_and_dst_checks_enabled: Option<bool>,
    network_interfaces: Vec<InterfaceSetup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InterfaceSetup {
    device_index: Option<i32>,
    network_card_index: i32,
    ipv6_prefix_count: i32,
}

enum Task<'a> {
    DisableCheck(&'a str),
    AssignPrefixes(&'a str, usize),
}

impl Setup {
    /// The one test that both status and initialize use, so that they cannot disagree.
    pub fn is_complete(&self, instance: &Instance, now: SystemTime) -> bool {
        let tasks = self.tasks(&instance.interfaces, has_settled(instance, now));
        tasks.is_some_and(|tasks| tasks.is_empty())
    }

    fn disables_checks(&self) -> bool {
        self.src_and_dst_checks_enabled == Some(false)
    }

    fn wants_prefixes(&self) -> bool {
        self.network_interfaces.iter().any(|interface| interface.ipv6_prefix_count > 0)
    }

    /// `None` while an interface that needs work is not visible. One that a settled instance lacks
    /// was added to the class after the launch, and will never come.
    fn tasks<'a>(&self, interfaces: &'a [Interface], settled: bool) -> Option<Vec<Task<'a>>> {
        let mut tasks = Vec::new();
        for (position, wanted) in (0..).zip(&self.network_interfaces) {
            let prefixes = usize::try_from(wanted.ipv6_prefix_count).unwrap_or(0);
            let place = (wanted.network_card_index, wanted.device_index.unwrap_or(position));
            let Some(actual) = interfaces.iter().find(|each| (each.card, each.device) == place)
            else {
                if !settled && (self.disables_checks() || prefixes > 0) {
                    return None;
                }
                continue;
            };
            if self.disables_checks() && actual.checked {
                tasks.push(Task::DisableCheck(&actual.id));
            }
            if prefixes > actual.ipv6_prefixes {
                tasks.push(Task::AssignPrefixes(&actual.id, prefixes - actual.ipv6_prefixes));
            }
        }
        Some(tasks)
    }
}

fn has_settled(instance: &Instance, now: SystemTime) -> bool {
    let age = instance.started_at.and_then(|at| now.duration_since(at).ok());
    !instance.interfaces.is_empty() && age.is_some_and(|age| age > SETTLING_TIME)
}

pub fn step(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
    attempt(context, class, machine).map_err(|mut error| {
        error.nothing_done = false;
        if error.throttled { error } else { error.with_code(Code::Uninitialized) }
    })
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
        && machine.vm_id()? == Some(&handover.instance)
        && let Some(tasks) = setup.tasks(&handover.interfaces, false)
    {
        return perform(&ec2, &tasks);
    }
    let Some(instance) = crate::status::find(&ec2, class, machine)? else {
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
