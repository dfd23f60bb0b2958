//! Which differences between templates replace Machines, and which reach them in place.

use rootstock_api::{Machine, MachineSpec, MachineTemplate, NodeTemplate, Phase, duration, keys};
use serde_json::{Map, Value, json};

/// All of a template that Machines are replaced for, in a form that does not depend on its writer.
#[derive(PartialEq)]
pub struct Identity(Value);

impl Identity {
    pub fn of(template: &MachineTemplate) -> Self {
        let MachineTemplate { metadata, spec } = template;
        let mut labels = metadata.labels.clone();
        labels.retain(|key, value| key != keys::TEMPLATE_HASH && !value.is_empty());
        Self(json!([
            labels,
            metadata.annotations,
            metadata.finalizers,
            without_blanks(&metadata.other),
            [&spec.class.name, &spec.class.api_group, &spec.provider_id],
        ]))
    }

    /// 32-bit FNV-1a, in decimal. It only names a new set: no set is ever found by it.
    pub fn hash(&self, collisions: i32) -> String {
        let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        format!("{}{collisions}", self.0).bytes().fold(0x811c_9dc5, step).to_string()
    }
}

pub fn set_name(deployment: &str, hash: &str) -> String {
    let letter = |digit: u8| char::from(b"456789bcdf"[usize::from(digit - b'0')]);
    format!("{deployment}-{}", hash.bytes().take(5).map(letter).collect::<String>())
}

/// `spec` with the fields of `wanted` that change in place. `None` if it has them already.
///
/// `own_creation_timeout` keeps that one field as it is.
pub fn retuned(
    spec: &MachineSpec,
    wanted: &MachineSpec,
    own_creation_timeout: bool,
) -> Option<MachineSpec> {
    let creation_timeout = &if own_creation_timeout { spec } else { wanted }.creation_timeout;
    let same = spec.class.kind == wanted.class.kind
        && same_node_template(&spec.node_template, &wanted.node_template)
        && same_duration(&spec.creation_timeout, creation_timeout)
        && same_duration(&spec.health_timeout, &wanted.health_timeout)
        && same_duration(&spec.drain_timeout, &wanted.drain_timeout)
        && same_duration(&spec.in_place_update_timeout, &wanted.in_place_update_timeout)
        && same_duration(&spec.machine_preserve_timeout, &wanted.machine_preserve_timeout)
        && spec.disable_health_timeout == wanted.disable_health_timeout
        && spec.max_evict_retries == wanted.max_evict_retries
        && spec.node_conditions == wanted.node_conditions;
    (!same).then(|| {
        let mut class = spec.class.clone();
        class.kind.clone_from(&wanted.class.kind);
        MachineSpec {
            class,
            provider_id: spec.provider_id.clone(),
            creation_timeout: creation_timeout.clone(),
            other: spec.other.clone(),
            ..wanted.clone()
        }
    })
}

/// The spec that `machine` is to have under the template `wanted`. `None` if it has it already.
pub fn retuned_machine(machine: &Machine, wanted: &MachineSpec) -> Option<MachineSpec> {
    let Machine { metadata, spec, .. } = machine;
    // What could not be decoded would look like a difference for ever.
    if *machine.phase() == Phase::Failed || metadata.defect.is_some() {
        return (spec.class.kind != wanted.class.kind).then(|| {
            let mut spec = spec.clone();
            spec.class.kind.clone_from(&wanted.class.kind);
            spec
        });
    }
    retuned(spec, wanted, metadata.annotation(keys::EFFECTIVE_CREATION_TIMEOUT).is_some())
}

fn same_duration(one: &Option<String>, other: &Option<String>) -> bool {
    let value = |text: &Option<String>| duration::parse(text.as_deref()?).ok();
    one == other || value(one).is_some_and(|one| Some(one) == value(other))
}

fn same_node_template(one: &NodeTemplate, other: &NodeTemplate) -> bool {
    let (ours, theirs) = (&one.metadata, &other.metadata);
    one.spec == other.spec
        && ours.labels == theirs.labels
        && ours.annotations == theirs.annotations
        && ours.finalizers == theirs.finalizers
        && without_blanks(&ours.other) == without_blanks(&theirs.other)
}

/// Go writes `null` and `{}` where others write nothing.
fn without_blanks(fields: &Map<String, Value>) -> Map<String, Value> {
    let filled = |value: &Value| match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Object(inner) => {
            Some(without_blanks(inner)).filter(|inner| !inner.is_empty()).map(Value::Object)
        }
        _ => Some(value.clone()),
    };
    fields.iter().filter_map(|(key, value)| Some((key.clone(), filled(value)?))).collect()
}
