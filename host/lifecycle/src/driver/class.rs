//! What a driver gets of a MachineClass, and what keeps a class from launching.

use std::collections::{BTreeMap, BTreeSet};

use rootstock_api::{ClassNodeTemplate, MachineClass, Secret, keys};

use super::call::{Class, Code, Error, Validation};

const PLACEHOLDERS: [&str; 2] = ["BOOTSTRAP_TOKEN", "MACHINE_NAME"];

/// The class as its driver gets it, and why one of its Secrets counts as empty, if one does.
///
/// `find` gives the Secret of that name in the class's own namespace.
pub fn merge_secrets<'a>(
    class: &MachineClass,
    mut find: impl FnMut(&str) -> Option<&'a Secret>,
) -> (Class, Option<String>) {
    let (mut secret, mut missing) = (BTreeMap::new(), None);
    let references =
        [("secretRef", &class.secret_ref), ("credentialsSecretRef", &class.credentials_secret_ref)];
    for (field, reference) in references {
        let Some(reference) = reference else { continue };
        let (name, home) = (&reference.name, &class.metadata.namespace);
        if !reference.namespace.is_empty() && reference.namespace != *home {
            missing = Some(format!("{field}: Secret {name:?} must be in namespace {home:?}"));
        } else if let Some(found) = find(name) {
            secret.extend(found.data.clone());
        } else {
            missing = Some(format!("{field}: Secret {name:?} not found"));
        }
    }
    let (name, provider) = (class.metadata.name.clone(), class.provider.to_lowercase());
    let (namespace, provider_spec) =
        (class.metadata.namespace.clone(), class.provider_spec.to_string());
    let node_template = class.node_template.as_ref().map(|it| serde_json::json!(it).to_string());
    (Class { name, namespace, provider, provider_spec, node_template, secret }, missing)
}

#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum ClassFault {
    /// In a field that the host reads, as `path: message`.
    Field(String),
    #[display("{}", _0.message)]
    DriverFailed(Error),
    /// The errors of the driver's [`Validation`].
    #[display("{}", _0.join("; "))]
    Rejected(Vec<String>),
    #[display("secretRef: no Secret has the key {}", keys::USER_DATA)]
    NoUserData,
}

/// All that keeps a class from launching, the most basic first.
pub fn class_faults(
    class: &MachineClass,
    merged: &Class,
    validation: &Result<Validation, Error>,
) -> Vec<ClassFault> {
    let template = class.node_template.iter().flat_map(node_template_faults);
    let fields = class.metadata.defect.iter().cloned().chain(template).map(ClassFault::Field);
    let rest = match validation {
        Err(error) => Some(ClassFault::DriverFailed(error.clone())),
        Ok(found) if !found.errors.is_empty() => Some(ClassFault::Rejected(found.errors.clone())),
        Ok(_) => (!merged.secret.contains_key(keys::USER_DATA)).then_some(ClassFault::NoUserData),
    };
    fields.chain(rest).collect()
}

/// Near misses of the user data's placeholders, which would reach the VM as they are.
pub fn misspelt_placeholders(class: &Class) -> BTreeSet<String> {
    let user_data = class.secret.get(keys::USER_DATA).map_or(&[][..], |data| &data.0);
    let user_data = String::from_utf8_lossy(user_data);
    let names = user_data.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0));
    let fault = |name: &str| {
        let plain = name.trim_start_matches('<').trim().to_uppercase();
        let meant = PLACEHOLDERS.iter().find(|it| strsim::damerau_levenshtein(it, &plain) <= 3)?;
        (name.trim_start_matches('<') != *meant).then(|| {
            format!("secret.userData: <<{name}>> is not filled in; did you mean <<{meant}>>?")
        })
    };
    names.filter(|name| name.len() < 32).filter_map(fault).collect()
}

fn node_template_faults(template: &ClassNodeTemplate) -> impl Iterator<Item = String> {
    let ClassNodeTemplate { capacity, instance_type, region, zone, .. } = template;
    let resources = ["cpu", "gpu", "memory"].into_iter().filter(|it| !capacity.contains_key(*it));
    let texts = [("instanceType", instance_type), ("region", region), ("zone", zone)];
    let texts = texts.into_iter().filter(|(_, value)| value.is_empty());
    (resources.map(|name| format!("nodeTemplate.capacity.{name}: required")))
        .chain(texts.map(|(name, _)| format!("nodeTemplate.{name}: required")))
}

impl ClassFault {
    pub fn code(&self) -> Code {
        if let Self::DriverFailed(error) = self { error.code } else { Code::InvalidArgument }
    }
}
