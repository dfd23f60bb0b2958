//! What is wrong with an object's annotations, and what follows from that.

use rootstock_api::{Labels, MachineDeployment, MachineSpec, MachineTemplate, duration, keys};

use super::replacement::{is_no, is_reason, max_age};
use super::window::Window;
use crate::{Kind, Object, Settings};

const ON_DEPLOYMENTS: &[Kind] = &[Kind::Deployment];
/// Those that operators set, and where.
const KNOWN: [(&str, &[Kind]); 10] = [
    (keys::REPLACE, &[Kind::Machine, Kind::Node]),
    (keys::REPLACE_BY, &[Kind::Machine]),
    (keys::HOLD, &[Kind::Machine, Kind::Node, Kind::Set, Kind::Deployment, Kind::Class]),
    (keys::WINDOW, ON_DEPLOYMENTS),
    (keys::MAX_AGE, ON_DEPLOYMENTS),
    (keys::ON_DRIFT, ON_DEPLOYMENTS),
    (keys::FALLBACK_CLASSES, &[Kind::Class]),
    (keys::ALLOW_ORPHAN_DELETION, &[Kind::Class]),
    (keys::PRE_DRAIN_HOOK, &[Kind::Machine]),
    (keys::PRE_TERMINATE_HOOK, &[Kind::Machine]),
];
/// The host's own, which are never a misspelling.
const OWN: [&str; 18] = [
    keys::BEGUN,
    keys::LAUNCHED_BY,
    keys::LAUNCH_SPEC,
    keys::LAUNCH_FIELDS,
    keys::THROTTLED_AT,
    keys::REPLACEMENT_ROUND,
    keys::SET_ASIDE,
    keys::TAGS,
    keys::DRIFT,
    keys::FIRST_CLASS,
    keys::OUTGOING,
    keys::CUT_OFF,
    keys::STANDSTILL,
    keys::DRAIN_FROM,
    keys::DRAINED_AT,
    keys::END_REASON,
    keys::USED,
    keys::ORPHANS,
];

pub fn annotation_faults(object: &Object, settings: &Settings) -> Vec<String> {
    let mut faults = of_map(object.kind(), &object.meta().annotations, "");
    match object {
        Object::Deployment(deployment) => {
            faults.extend(of_max_age(deployment, settings));
            faults.extend(of_template(&deployment.spec.template));
        }
        Object::Set(set) => faults.extend(of_template(&set.spec.template)),
        Object::Machine(machine) => faults.extend(of_node_template(&machine.spec)),
        _ => {}
    }
    faults
}

fn of_max_age(deployment: &MachineDeployment, settings: &Settings) -> Option<String> {
    let fault = max_age(deployment, settings).err()?;
    Some(format!("annotation {}: {fault}; no Machine is replaced for its age", keys::MAX_AGE))
}

fn of_template(template: &MachineTemplate) -> Vec<String> {
    let mut faults = of_map(Kind::Machine, &template.metadata.annotations, "template ");
    faults.extend(endless(&template.metadata.annotations).or(of_node_template(&template.spec)));
    faults
}

fn of_node_template(spec: &MachineSpec) -> Option<String> {
    endless(&spec.node_template.metadata.annotations)
}

fn endless(template: &Labels) -> Option<String> {
    let fault = "in a template it would replace Machines without end, and so is ignored";
    template.contains_key(keys::REPLACE).then(|| format!("annotation {}: {fault}", keys::REPLACE))
}

fn of_map(kind: Kind, annotations: &Labels, place: &str) -> Vec<String> {
    faults_among(kind, annotations.iter(), place).collect()
}

pub(crate) fn faults_among<'a>(
    kind: Kind,
    annotations: impl Iterator<Item = (&'a String, &'a String)>,
    place: &str,
) -> impl Iterator<Item = String> {
    let ours =
        annotations.filter(|(key, _)| !OWN.contains(&key.as_str()) && key.contains("rootst"));
    ours.filter_map(move |(key, value)| {
        Some(format!("{place}annotation {key}: {}", fault(kind, key, value)?))
    })
}

fn fault(kind: Kind, key: &str, value: &str) -> Option<String> {
    let is_hook = |known: &str| known.ends_with('/');
    let is_meant = |known: &str| key == known || (is_hook(known) && key.starts_with(known));
    let Some((known, kinds)) = KNOWN.iter().find(|(known, _)| is_meant(known)) else {
        let domain = key.split_inclusive('/').next().unwrap_or_default();
        let slips = |known: &str| {
            strsim::damerau_levenshtein(known, if is_hook(known) { domain } else { key })
        };
        let (slips, meant) = KNOWN.iter().map(|(known, _)| (slips(known), known)).min()?;
        return (slips <= 3).then(|| format!("is unknown; did you mean {meant}?"));
    };
    if !kinds.contains(&kind) {
        let kinds: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
        return Some(format!("has no effect here; it belongs on a {}", kinds.join(" or a ")));
    }
    let word = value.trim().to_lowercase();
    Some(match *known {
        keys::HOLD if is_no(value) => {
            "any value holds; to release, remove the annotation".to_owned()
        }
        keys::REPLACE if !is_reason(value) => {
            format!("{value:?} is no reason, so nothing is replaced")
        }
        keys::REPLACE_BY if value.trim().parse::<jiff::Timestamp>().is_err() => {
            format!("{value:?} is not a time such as 2030-01-31T22:00:00Z, and is ignored")
        }
        keys::WINDOW => format!("{}; the window stays closed", value.parse::<Window>().err()?),
        keys::ON_DRIFT if !matches!(&*word, "report" | "replace") => {
            format!("{value:?} is neither report nor replace; drift is only reported")
        }
        keys::ALLOW_ORPHAN_DELETION if value.parse::<usize>().is_err() => {
            format!("{value:?} is not a number, and allows nothing")
        }
        known if is_hook(known) => {
            format!("{}; a deletion waits without limit", duration::parse(value.trim()).err()?)
        }
        _ => return None,
    })
}
