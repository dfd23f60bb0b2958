//! Deployments, sets and Machines, judged by the controller's rules.

use std::sync::Arc;

use rootstock_api::{API_VERSION, Machine, MachineDeployment, MachineSet, MachineSpec, Meta};
use rootstock_lifecycle::{
    Object as Decoded, Settings, bad_fields, check_deployment, check_selects_some, check_set,
    check_template,
};

use super::classes::ClassManifest;
use super::objects::Object;
use super::report::Report;
use super::{annotations, fields};

/// Returns whether `object` is one of the three.
pub fn check(object: &Object, classes: &[ClassManifest], report: &mut Report) -> bool {
    // Cluster API has kinds of these names.
    let is_ours =
        object.value["apiVersion"].as_str().is_some_and(|it| it.starts_with(rootstock_api::GROUP));
    let (judged, at) = match object.kind() {
        "MachineDeployment" if is_ours => (object.decode(report).map(deployment), "spec.template."),
        "MachineSet" if is_ours => (object.decode(report).map(set), "spec.template."),
        "Machine" if is_ours => (object.decode(report).map(machine), ""),
        _ => return false,
    };
    let origin = &object.origin;
    if object.value["apiVersion"] != API_VERSION {
        report.error(origin, "apiVersion", format!("must be {API_VERSION}"));
    }
    fields::warn_of_unknown(object, report);
    let Some((verdict, spec, decoded)) = judged else { return true };
    let meta = decoded.meta();
    annotations::check(&decoded, origin, report);
    if let Err(problem) = verdict {
        report.error(origin, "", problem);
    }
    let name = &spec.class.name;
    let named: Vec<_> =
        classes.iter().map(|it| &it.manifest.metadata).filter(|it| it.name == *name).collect();
    let is_beside = |class: &&Meta| {
        class.namespace == meta.namespace || class.namespace.is_empty() || meta.namespace.is_empty()
    };
    let path = format!("{at}spec.class.name");
    match named.first() {
        _ if name.is_empty() || named.iter().any(is_beside) => {}
        Some(class) => report.error(
            origin,
            &path,
            format!("MachineClass {name} is in namespace {}, not in this one", class.namespace),
        ),
        None if classes.is_empty() => {
            report.skip(format!("MachineClass {name}, which is not among the files"))
        }
        None => {
            let hint = fields::hint(name, classes.iter().map(|it| &it.class.name));
            report.warning(
                origin,
                &path,
                format!("MachineClass {name} is not among the files{hint}"),
            );
        }
    }
    for fault in bad_fields(&Machine { spec, ..Machine::default() }) {
        report.warning(origin, "", format!("{at}{fault}"));
    }
    true
}

type Judged = (Result<(), String>, MachineSpec, Decoded);

fn deployment(it: MachineDeployment) -> Judged {
    let verdict = check_deployment(&it, &Settings::default()).and(check_selects_some(&it));
    let verdict = verdict.and(check_template(&it.spec.template));
    (verdict, it.spec.template.spec.clone(), Decoded::Deployment(Arc::new(it)))
}

fn set(it: MachineSet) -> Judged {
    let verdict = check_set(&it).and(check_template(&it.spec.template));
    (verdict, it.spec.template.spec.clone(), Decoded::Set(Arc::new(it)))
}

fn machine(it: Machine) -> Judged {
    let Machine { metadata, spec, .. } = &it;
    let parts = [("kind", &spec.class.kind), ("name", &spec.class.name)];
    let missing = parts
        .iter()
        .find(|(_, it)| it.is_empty())
        .map(|(it, _)| format!("spec.class.{it}: is required"));
    let verdict = metadata.defect.clone().or(missing).map_or(Ok(()), Err);
    (verdict, spec.clone(), Decoded::Machine(Arc::new(it)))
}
