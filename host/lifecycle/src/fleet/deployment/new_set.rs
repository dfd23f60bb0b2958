//! Creating the set for a new template.

use rootstock_api::{API_VERSION, MachineSetSpec, Meta, keys};
use serde_json::json;

use super::pool::Pool;
use super::{history, set_upkeep, sizes};
use crate::fleet::memory::{Creation, DeploymentMemory};
use crate::fleet::parent::{LATEST_LANDING, RESIZED};
use crate::fleet::template::{Identity, set_name};
use crate::fleet::{ownership, replicas};
use crate::{Action, Body, Facts, Finished, Kind, Object, Outcome, Plan, Purpose, Target};

pub const CREATE_ERROR: &str = "MachineSetCreateError";

/// Gives the collision count that it took to find a free name. As the name follows from the
/// template, a second request for the same set can only meet the first.
pub fn create(pool: &Pool, plan: &mut Plan) -> i32 {
    let deployment = pool.deployment;
    let FreeName { name, hash, collisions } = free_name(pool);
    let spec = spec(pool, &hash);
    let target = Target::named(Kind::Set, &deployment.metadata.namespace, &name);
    let metadata = metadata(pool, name, &spec);
    let body = json!({"apiVersion": API_VERSION, "kind": Kind::Set.name(), "metadata": metadata, "spec": spec});
    let reason = "no set has the deployment's template";
    plan.act(Purpose::CreateSet, Action::Create { target, body: Body(body) }, reason);
    collisions
}

/// Whether the set of an earlier template may yet appear. It would bring its own size, so its room
/// cannot go to another set.
pub fn earlier_may_land(pool: &Pool, known: &mut DeploymentMemory, plan: &mut Plan) -> bool {
    let Facts { cache, now, .. } = pool.facts;
    known.lost_sets.retain(|name, until| cache.sets.get(name).is_none() && now < *until);
    let is_earlier = |name: &str| pool.current.is_some() || name != free_name(pool).name;
    known.lost_sets.iter().any(|(name, until)| is_earlier(name) && plan.defer_until(*until, now))
}

struct FreeName {
    name: String,
    hash: String,
    collisions: i32,
}

fn free_name(pool: &Pool) -> FreeName {
    let deployment = pool.deployment;
    let identity = Identity::of(&deployment.spec.template);
    let mut collisions = deployment.status.collision_count.unwrap_or(0);
    loop {
        let hash = identity.hash(collisions);
        let name = set_name(&deployment.metadata.name, &hash);
        if pool.facts.cache.sets.get(&name).is_none() {
            return FreeName { name, hash, collisions };
        }
        collisions = collisions.wrapping_add(1);
    }
}

/// The template gains nothing but the hash, so that upstream too would find this set current.
fn spec(pool: &Pool, hash: &str) -> MachineSetSpec {
    let wanted = &pool.deployment.spec;
    let mut template = wanted.template.clone();
    let mut selector = wanted.selector.clone().unwrap_or_default();
    for labels in [&mut template.metadata.labels, &mut selector.match_labels] {
        labels.insert(keys::TEMPLATE_HASH.to_owned(), hash.to_owned());
    }
    MachineSetSpec {
        replicas: replicas::narrow(sizes::opening(pool)),
        selector: Some(selector),
        template,
        min_ready_seconds: wanted.min_ready_seconds,
        auto_preserve_failed_machine_max: wanted.auto_preserve_failed_machine_max,
        ..MachineSetSpec::default()
    }
}

fn metadata(pool: &Pool, name: String, spec: &MachineSetSpec) -> Meta {
    let owner = &pool.deployment.metadata;
    let annotations = history::copied_annotations(owner)
        .map(|(key, value)| (key, value.to_owned()))
        .chain(set_upkeep::scale_annotations(pool))
        .chain([(keys::REVISION, history::revision_for(pool, None).to_string())]);
    Meta {
        name,
        namespace: owner.namespace.clone(),
        labels: spec.template.metadata.labels.clone(),
        annotations: annotations.map(|(key, value)| (key.to_owned(), value)).collect(),
        finalizers: vec![keys::FINALIZER.to_owned()],
        owner_references: vec![ownership::reference_to(&Target::of(Kind::Deployment, owner))],
        ..Meta::default()
    }
}

pub fn learn(facts: Facts, known: &mut DeploymentMemory, finished: &[Finished], plan: &mut Plan) {
    let deployment = &known.parent.target;
    let is_stored = |it: &Finished| {
        it.step.purpose == Purpose::Status && matches!(it.outcome, Outcome::Object(_))
    };
    known.creation.take_if(|_| finished.iter().any(is_stored));
    for Finished { step, outcome } in finished {
        let (Purpose::CreateSet, Some(target)) = (&step.purpose, step.action.target()) else {
            continue;
        };
        match outcome {
            Outcome::Object(Object::Set(set)) => {
                known.creation = Some(Creation::Created);
                if set.spec.replicas > 0 {
                    let message = set_upkeep::scaled(&target.name, 0, set.spec.replicas);
                    plan.note(deployment.clone(), RESIZED, message);
                }
            }
            Outcome::Failed(error) if !error.is_conflict() => {
                if error.outcome_unknown() {
                    known.lost_sets.insert(target.name.clone(), facts.now + LATEST_LANDING);
                }
                let message =
                    format!("Failed to create new machine set {:?}: {error}", target.name);
                plan.warn(deployment.clone(), CREATE_ERROR, &message);
                known.creation = Some(Creation::Refused { message });
            }
            _ => {}
        }
    }
}
