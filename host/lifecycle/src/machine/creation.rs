//! From a new Machine to an initialized VM: **initialized-first**.

use rootstock_api::{Address, Node, OperationState, OperationType, Phase, SecretBytes};

use super::class;
use super::creation_status::{provider_message, show_failure, show_hold, show_waiting};
use super::identity::namesake;
use super::pass::Pass;
use super::progress::{self, CREATE, INITIALIZE};
use super::{failure, launch};
use super::{health, witness};
use crate::driver::{Code, Error, Request};

pub(super) fn advance(pass: &mut Pass) {
    if failure::fail_if_vm_is_gone(pass)
        || failure::fail_if_never_joined(pass)
        || fail_if_name_is_taken(pass)
    {
        return;
    }
    if pass.machine.provider_id().is_none() {
        if pass.record.provider_id.is_none() {
            launch::advance(pass);
        }
        show_if_refused(pass);
    } else if is_created(pass) && is_initialized(pass) {
        conclude(pass);
    }
    witness::ask_if_silent(pass);
}

/// A Machine that cannot be changed gets no further, but still says why and times out.
pub(super) fn show_if_refused(pass: &mut Pass) {
    if let Some(refusal) = pass.refused_patch.clone()
        && pass.is_being_created()
        && !failure::fail_if_never_joined(pass)
    {
        show_waiting(pass, refusal);
    }
}

/// Its kubelet would take over the other's Node, with that Node's pods and identity.
fn fail_if_name_is_taken(pass: &mut Pass) -> bool {
    let cache = pass.facts.cache;
    let is_leaving = |node: &Node| {
        node.metadata.is_deleting()
            || cache.machine_of(node).is_some_and(|owner| owner.metadata.is_deleting())
    };
    let is_taken = !cache.is_stale() && namesake(pass).is_some_and(|node| !is_leaving(node));
    if is_taken {
        pass.set_phase(Phase::Failed);
        pass.set_operation(
            OperationType::Create,
            OperationState::Failed,
            "VM using old node obj".to_owned(),
        );
    }
    is_taken
}

/// Follows a launch to its end. With the provider ID stored, this call never launches.
fn is_created(pass: &mut Pass) -> bool {
    let is_past = progress::step_state(pass).is_some_and(|state| state.operation == INITIALIZE);
    if pass.record.created_at.is_some() || pass.record.initialized || is_past || pass.is_restored()
    {
        return true;
    }
    if may_call(pass, provider_message) {
        let request = Request::Create {
            machine: pass.for_driver(&[CREATE]),
            user_data: SecretBytes::default(),
            known_absent: false,
            bootstrap_secret: SecretBytes::default(),
        };
        pass.call(request, "its launch may not have ended");
    }
    false
}

/// Whether initialization has succeeded; until then, plans the next step.
pub(super) fn is_initialized(pass: &mut Pass) -> bool {
    if pass.record.initialized {
        return true;
    }
    if may_call(pass, |error| format!("Provider error: {error}. Initialize VM Instance")) {
        pass.call(
            Request::Initialize(pass.for_driver(&[CREATE, INITIALIZE])),
            "its VM is not initialized",
        );
    }
    false
}

fn may_call(pass: &mut Pass, describe: fn(&Error) -> String) -> bool {
    if pass.class().is_none() {
        show_failure(pass, Code::InvalidArgument, class::not_found(pass));
        return false;
    }
    show_hold(pass, describe);
    pass.reached(pass.record.retry.at)
}

fn conclude(pass: &mut Pass) {
    if pass.facts.settings.has_target_cluster {
        pass.set_phase(Phase::Pending);
        return health::show_wait_to_join(pass);
    }
    let host = pass
        .record
        .node_name
        .clone()
        .map(|address| Address { kind: "Hostname".to_owned(), address });
    let addresses = &mut pass.status.addresses;
    addresses.extend(pass.record.addresses.iter().cloned().chain(host));
    addresses.sort_by_key(|address| format!("{}{}", address.kind, address.address));
    addresses.dedup();
    pass.set_phase(Phase::Available);
    pass.set_operation(
        OperationType::Create,
        OperationState::Successful,
        "Created machine on cloud provider".to_owned(),
    );
}
