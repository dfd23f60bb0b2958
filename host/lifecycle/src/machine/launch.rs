//! All that comes before a Machine has a provider ID: **one-vm**.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Phase, SecretBytes, keys, whole_seconds};
use serde_json::json;

use super::capacity;
use super::class::{self, Obstacle};
use super::creation_status::{provider_message, show_failure, show_hold, show_waiting};
use super::entropy::hash_number;
use super::pass::Pass;
use super::progress::{self, CREATE};
use super::{token, witness};
use crate::action::{Action, Part, set_finalizer};
use crate::driver::{Code, Request};
use crate::object::Kind;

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

pub(super) fn advance(pass: &mut Pass) {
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
    if let Some(error) = capacity::wait(pass) {
        show_failure(pass, error.code, provider_message(&error));
        if pass.record.last_launch.is_some() {
            look_only(pass);
        }
        return;
    }
    show_hold(pass, provider_message);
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

/// A replaced spec can lose the provider ID of a running Machine. It is looked up, never launched.
pub(super) fn recover_lost_id(pass: &mut Pass) {
    if pass.machine.provider_id().is_none() && *pass.machine.phase() != Phase::Failed {
        look_only(pass);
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
