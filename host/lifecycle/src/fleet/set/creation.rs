//! Making the Machines that a set lacks.

use rootstock_api::{API_VERSION, MachineDeployment, MachineSet, Meta, duration, keys};
use serde_json::{Value, json};

use super::outcomes::FAILED_CREATE;
use crate::fleet::memory::{Refusal, SetMemory};
use crate::fleet::set_view::SetView;
use crate::fleet::{ownership, validation};
use crate::{Action, Body, Kind, Plan, Purpose, Target};

// Names are made as the API server makes them from `generateName`.
const LONGEST_PREFIX: usize = 58;
const SUFFIX_LENGTH: usize = 5;
const SUFFIX_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

pub fn is_allowed(set: &MachineSet, deployment: Option<&MachineDeployment>) -> bool {
    // The Machine that the autoscaler named can go before the shrink has reached the set.
    let is_about_to_shrink = |deployment: &MachineDeployment| {
        let desired = set.metadata.annotation(keys::DESIRED_REPLICAS);
        let desired = desired.and_then(|replicas| replicas.parse::<i32>().ok());
        set.metadata.controller().is_some()
            && desired.is_some_and(|desired| deployment.spec.replicas < desired)
    };
    set.metadata.label(keys::SCALE_UP_DISABLED).is_none()
        && !deployment.is_some_and(is_about_to_shrink)
}

pub fn create(
    known: &mut SetMemory,
    random: &mut fastrand::Rng,
    view: &SetView,
    may_grow: bool,
    plan: &mut Plan,
) {
    let facts = view.facts;
    let set = view.set;
    let (wanted, present) = (usize::try_from(set.spec.replicas).unwrap_or(0), view.present().len());
    let missing = if may_grow { wanted.saturating_sub(present) } else { 0 };
    while known.creating.len() > missing {
        known.creating.pop_last();
    }
    if missing == 0 {
        known.refusal.take_if(|refusal| refusal.reason == FAILED_CREATE);
        return;
    }
    if let Err(message) = validation::check_template(&set.spec.template) {
        known.parent.complain(
            &set.metadata,
            FAILED_CREATE,
            format!("Error creating: {message}"),
            plan,
        );
        known.refusal = Some(Refusal { reason: FAILED_CREATE.to_owned(), message });
        return;
    }
    while known.creating.len() < missing.min(known.batch) {
        let name = random_name(&set.metadata.name, random);
        if facts.cache.machines.get(&name).is_none() {
            known.creating.insert(name);
        }
    }
    let mut blueprint = blueprint(set, &known.parent.target);
    if let rounds @ 1.. = known.replacements.rounds {
        blueprint["metadata"]["annotations"][keys::REPLACEMENT_ROUND] = json!(rounds.to_string());
    }
    for name in known.creating.iter().take(known.batch) {
        let mut body = blueprint.clone();
        body["metadata"]["name"] = json!(name);
        let target = Target::named(Kind::Machine, &set.metadata.namespace, name);
        let reason = format!("the set has {present} of {wanted} Machines");
        plan.act(Purpose::CreateMachine, Action::Create { target, body: Body(body) }, reason);
    }
}

fn random_name(set: &str, random: &mut fastrand::Rng) -> String {
    let prefix = set.chars().chain(['-']).take(LONGEST_PREFIX);
    let suffix =
        std::iter::repeat_with(|| char::from(SUFFIX_LETTERS[random.usize(..SUFFIX_LETTERS.len())]));
    prefix.chain(suffix.take(SUFFIX_LENGTH)).collect()
}

/// A new Machine, all but its name.
fn blueprint(set: &MachineSet, owner: &Target) -> Value {
    let template = &set.spec.template;
    let mut spec = template.spec.clone();
    let mut metadata = Meta {
        namespace: set.metadata.namespace.clone(),
        labels: template.metadata.labels.clone(),
        annotations: template.metadata.annotations.clone(),
        finalizers: template.metadata.finalizers.clone(),
        owner_references: vec![ownership::reference_to(owner)],
        ..Meta::default()
    };
    let timeout = set.metadata.annotation(keys::EFFECTIVE_CREATION_TIMEOUT);
    if let Some(timeout) = timeout.filter(|timeout| duration::parse(timeout).is_ok()) {
        metadata
            .annotations
            .insert(keys::EFFECTIVE_CREATION_TIMEOUT.to_owned(), timeout.to_owned());
        spec.creation_timeout = Some(timeout.to_owned());
    }
    json!({"apiVersion": API_VERSION, "kind": Kind::Machine.name(), "metadata": metadata, "spec": spec})
}
