//! From a new Machine to one initialized VM: **one-vm** and **initialized-first**.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{
    Address, Node, OperationState, OperationType, Phase, SecretBytes, keys, whole_seconds,
};
use serde_json::json;

use super::class::{self, Obstacle};
use super::entropy::hash_number;
use super::pass::Pass;
use super::progress::{self, CREATE, Hold, INITIALIZE};
use super::{health, token, witness};
use crate::action::{Action, Part, set_finalizer};
use crate::driver::{Code, Error, Request};
use crate::object::Kind;
use crate::pairing::vm_key;

pub(super) const CREATING: &str = "Creating machine on cloud provider";
/// Allows for the API server's clock being ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

/// Sets the finalizer. A Machine that cannot have a VM goes without until it can launch, so that it
/// can be deleted even if its class never works. Returns whether it planned the write.
pub(super) fn begin(pass: &mut Pass) -> bool {
    let meta = &pass.machine.metadata;
    let has_past = pass.machine.provider_id().is_some()
        || pass.machine.node_name().is_some()
        || meta.annotations.contains_key(keys::BEGUN);
    if !has_past && (!pass.is_being_created() || class::launch_obstacle(pass).is_some()) {
        return false;
    }
    let mut after = pass.machine.clone();
    set_finalizer(&mut after.metadata, keys::FINALIZER, true);
    if !has_past {
        after.metadata.annotations.insert(keys::BEGUN.to_owned(), meta.uid.clone());
        after.metadata.annotations.insert(keys::LAUNCH_SPEC.to_owned(), launch_spec(pass));
        pass.record.begun_here = true;
    }
    if let Some(action) = Action::edit(Kind::Machine, meta, Part::Main, pass.machine, &after) {
        pass.plan.act(action, "its VM must not outlive it");
    }
    true
}

/// Stores the provider ID and the Node's name as soon as they are known. Returns whether it
/// planned a write.
pub(super) fn store_identity(pass: &mut Pass) -> bool {
    let machine = pass.machine;
    let new_id = pass.record.provider_id.as_ref().filter(|_| machine.provider_id().is_none());
    let announced = (pass.record.node_name.as_deref())
        .filter(|_| pass.facts.settings.has_target_cluster && machine.node_name().is_none())
        .filter(|_| namesake(pass).is_none());
    let node_name = pass.node.map(|node| node.metadata.name.as_str()).or(announced);
    let new_name = node_name
        .filter(|name| machine.node_name() != Some(name) && name.len() <= keys::MAX_LABEL_LENGTH);
    let mut patch = json!({});
    if let Some(id) = new_id {
        patch["spec"] = json!({"providerID": id});
        if !machine.metadata.annotations.contains_key(keys::PRIORITY) {
            patch["metadata"]["annotations"] = json!({keys::PRIORITY: "3"});
            // The fleet half may be marking it for deletion at this moment.
            patch["metadata"]["resourceVersion"] = json!(machine.metadata.resource_version);
        }
    }
    if let Some(name) = new_name {
        patch["metadata"]["labels"] = json!({keys::NODE_LABEL: name});
    }
    let is_news = new_id.is_some() || new_name.is_some();
    if is_news {
        pass.patch_machine(patch, "its VM or Node has become known");
    }
    is_news
}

/// Another VM's Node that has the name which this Machine's Node will need.
fn namesake<'a>(pass: &Pass<'a>) -> Option<&'a Node> {
    let name = pass.record.node_name.as_deref().or(pass.machine.node_name())?;
    let own_id = pass.machine.provider_id().or(pass.record.provider_id.as_deref())?;
    let node = pass.facts.cache.nodes.get(name).filter(|_| pass.node.is_none())?;
    (!node.spec.provider_id.is_empty() && vm_key(&node.spec.provider_id) != vm_key(own_id))
        .then_some(node)
}

pub(super) fn advance(pass: &mut Pass) {
    if health::fail_if_vm_is_gone(pass)
        || health::fail_if_never_joined(pass)
        || fail_if_name_is_taken(pass)
    {
        return;
    }
    if pass.machine.provider_id().is_none() {
        if pass.record.provider_id.is_none() {
            launch(pass);
        }
    } else if is_created(pass) && is_initialized(pass) {
        conclude(pass);
    }
    witness::ask_if_silent(pass);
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

fn launch(pass: &mut Pass) {
    match class::launch_obstacle(pass) {
        Some(Obstacle::Unready) => return show_if_slow(pass),
        Some(Obstacle::Fault(code, cause)) => return show_failure(pass, code, cause),
        None => {}
    }
    if pass.is_restored() {
        show_waiting(pass, "looking for the VM of its Node".to_owned());
        return look_only(pass);
    }
    if let Some(until) = other_launch_possible_until(pass).filter(|until| !pass.reached(*until)) {
        let until = whole_seconds(until);
        show_waiting(pass, format!("looking for a VM from an earlier launch, until {until}"));
        return look_only(pass);
    }
    if !pass.is_marked() || has_spec_changed(pass) {
        let uid = &pass.machine.metadata.uid;
        let annotations = json!({keys::BEGUN: uid, keys::LAUNCH_SPEC: launch_spec(pass)});
        let mark = json!({"metadata": {"annotations": annotations}});
        return pass.patch_machine(mark, "no earlier launch can still appear");
    }
    if let Some(error) = class::wait_for_capacity(pass) {
        show_failure(pass, error.code, format!("Cloud provider message - {error}"));
        if pass.record.last_launch.is_some() {
            look_only(pass);
        }
        return;
    }
    show_hold(pass, |error| format!("Cloud provider message - {error}"));
    if pass.reached(pass.record.retry.at) {
        send_launch(pass);
    }
}

/// The end of the time in which a VM may surface that this Machine's key would not find.
fn other_launch_possible_until(pass: &Pass) -> Option<Timestamp> {
    let meta = &pass.machine.metadata;
    let window = class::deletion_window(pass);
    if !pass.is_marked() {
        let is_ours_alone = meta.created() > pass.facts.took_over + CLOCK_SKEW
            && !meta.annotations.contains_key(keys::BEGUN);
        return (!is_ours_alone).then(|| pass.facts.took_over.max(meta.created()) + window);
    }
    let earlier_leader = (!pass.record.begun_here).then_some(pass.facts.took_over);
    let last_launch = pass.record.last_launch.or(earlier_leader)?;
    has_spec_changed(pass).then(|| last_launch + window)
}

fn launch_spec(pass: &Pass) -> String {
    let spec = pass.class().map_or("", |state| &state.class.provider_spec);
    format!("{:016x}", hash_number(&[spec.as_bytes()]) as u64)
}

/// A cloud may honour the key only within one zone, which the class names.
fn has_spec_changed(pass: &Pass) -> bool {
    let stored = pass.machine.metadata.annotation(keys::LAUNCH_SPEC);
    stored.is_some_and(|stored| stored != launch_spec(pass))
}

fn look_only(pass: &mut Pass) {
    if witness::is_time_to_ask(pass) {
        pass.call(Request::Status(pass.for_driver(&[])), "it may have a VM already");
    }
}

fn send_launch(pass: &mut Pass) {
    let token = if pass.facts.settings.has_target_cluster {
        let Some(token) = token::ensure(pass) else {
            if let Some(error) =
                pass.record.token.error.clone().filter(|_| pass.record.token.keeps_failing())
            {
                show_failure(pass, Code::Unavailable, error);
            }
            return;
        };
        Some(token)
    } else {
        None
    };
    // The host merges lookups, so asking here is cheaper than leaving it to each launch.
    let mid_step = progress::step_state(pass).is_some_and(|state| state.operation == CREATE);
    if pass.just_looked.is_none() && !mid_step {
        return pass.call(Request::Status(pass.for_driver(&[])), "it may have a VM already");
    }
    let template = pass.class().and_then(|state| state.class.secret.get(keys::USER_DATA));
    let mut user_data =
        token::fill_in(template.map_or(&[], |data| &data.0), "MACHINE_NAME", pass.name());
    if let Some((id, secret)) = &token {
        user_data = token::fill_in(&user_data, "BOOTSTRAP_TOKEN", &format!("{id}.{secret}"));
    }
    let request = Request::Create {
        machine: pass.for_driver(&[CREATE]),
        user_data: SecretBytes(user_data),
        known_absent: pass.just_looked == Some(true),
        bootstrap_secret: SecretBytes(token.unwrap_or_default().1.into_bytes()),
    };
    pass.call(request, "it has no VM");
}

/// Follows a launch to its end. With the provider ID stored, this call never launches.
fn is_created(pass: &mut Pass) -> bool {
    let is_past = progress::step_state(pass).is_some_and(|state| state.operation == INITIALIZE);
    if pass.record.created_at.is_some() || pass.record.initialized || is_past || pass.is_restored()
    {
        return true;
    }
    if may_call(pass, |error| format!("Cloud provider message - {error}")) {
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

/// A replaced spec can lose the provider ID of a running Machine. It is looked up, never launched.
pub(super) fn recover_lost_id(pass: &mut Pass) {
    if pass.machine.provider_id().is_none() && *pass.machine.phase() != Phase::Failed {
        look_only(pass);
    }
}

fn show_hold(pass: &mut Pass, describe: fn(&Error) -> String) {
    match pass.record.retry.hold.clone() {
        Some(Hold::Waiting(cause)) => show_waiting(pass, cause.to_owned()),
        Some(Hold::Error { error, is_blip: true, .. }) => {
            show_waiting(pass, format!("retrying after {error}"))
        }
        Some(Hold::Error { error, .. }) => {
            let text = describe(&error);
            show_failure(
                pass,
                error.code,
                pass.class().map_or(text.clone(), |class| class.explain(&text)),
            );
        }
        None => {}
    }
}

fn show_if_slow(pass: &mut Pass) {
    if pass.reached(
        pass.machine.metadata.created().max(pass.facts.took_over) + Duration::from_secs(30),
    ) {
        let class = &pass.machine.spec.class.name;
        show_waiting(
            pass,
            format!("waiting for MachineClass {class:?} to be validated and given its finalizer"),
        );
    }
}

fn show_waiting(pass: &mut Pass, cause: String) {
    if *pass.machine.phase() != Phase::Failed {
        pass.set_operation(
            OperationType::Create,
            OperationState::Processing,
            format!("{CREATING}: {cause}"),
        );
    }
}

fn show_failure(pass: &mut Pass, code: Code, description: String) {
    if pass.is_being_created() {
        pass.set_phase(Phase::CrashLoopBackOff);
    }
    pass.set_operation_with_code(
        OperationType::Create,
        OperationState::Failed,
        description,
        Some(code),
    );
}
