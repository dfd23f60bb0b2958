//! The MachineClasses in manifest files, each with the Secrets that it names among the same files.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_api::{API_VERSION, MachineClass, Secret, SecretBytes};
use rootstock_lifecycle::driver::{Class, merge_secrets};
use serde_json::Value;

use super::fields;
use super::objects::{Object, text};
use super::report::{Origin, Report};

const CLASS_KIND: &str = "MachineClass";

pub struct ClassManifest {
    pub origin: Origin,
    pub manifest: MachineClass,
    /// As a driver is given it.
    pub class: Class,
    /// Every Secret that the class names is among the files.
    pub has_secrets: bool,
}

pub fn read(objects: &[Object], report: &mut Report) -> Vec<ClassManifest> {
    let mut secrets = BTreeMap::<&str, Vec<&Object>>::new();
    for secret in objects.iter().filter(|object| object.value["kind"] == "Secret") {
        secrets.entry(text(&secret.value["metadata"]["name"])).or_default().push(secret);
    }
    objects.iter().filter_map(|object| class(object, &secrets, report)).collect()
}

fn class(
    object: &Object,
    secrets: &BTreeMap<&str, Vec<&Object>>,
    report: &mut Report,
) -> Option<ClassManifest> {
    let Object { origin, value } = object;
    if !is_class(object, report) {
        return None;
    }
    let mut class: MachineClass = object.decode(report)?;
    if let Some(defect) = &class.metadata.defect {
        report.error(origin, "", defect);
        if class.provider.is_empty() {
            return None;
        }
    }
    fields::warn_of_unknown(object, report);
    class.provider_spec = value["providerSpec"].clone();
    // Without a namespace, it will be applied beside its Secrets.
    let named = class.secret_refs().map(|it| &it.namespace);
    let home = [&class.metadata.namespace].into_iter().chain(named).find(|it| !it.is_empty());
    class.metadata.namespace = home.cloned().unwrap_or_default();
    let read = |name| Some((name, secret(find_secret(secrets, name, &class)?, report)));
    let found: BTreeMap<_, _> = class.secret_refs().map(|it| &*it.name).filter_map(read).collect();
    let (mut has_secrets, unseen) = (true, Secret::default());
    let (merged, misplaced) = merge_secrets(&class, |name| {
        has_secrets &= found.contains_key(name);
        Some(found.get(name).unwrap_or(&unseen))
    });
    if let Some(misplaced) = misplaced {
        report.warning(origin, "", format!("{misplaced}, and so counts as empty"));
    }
    Some(ClassManifest { origin: origin.clone(), class: merged, manifest: class, has_secrets })
}

/// Reports an object that was probably meant to be one.
fn is_class(Object { origin, value }: &Object, report: &mut Report) -> bool {
    let (kind, version) = (text(&value["kind"]), text(&value["apiVersion"]));
    if kind != CLASS_KIND {
        if version == API_VERSION && value.get("providerSpec").is_some() {
            report.error(origin, "kind", "must be MachineClass");
        }
        return false;
    }
    // Other projects have a kind of this name.
    let is_ours = version == API_VERSION || value.get("providerSpec").is_some();
    if !is_ours {
        report.warning(origin, "apiVersion", format!("not checked, as it is not {API_VERSION}"));
    } else if version != API_VERSION {
        report.error(origin, "apiVersion", format!("must be {API_VERSION}"));
    }
    is_ours
}

/// A manifest without a namespace may be applied to any. Of equals the last counts, as in kubectl.
fn find_secret<'a>(
    secrets: &BTreeMap<&str, Vec<&'a Object>>,
    name: &str,
    class: &MachineClass,
) -> Option<&'a Object> {
    let (named, home) = (secrets.get(name)?.iter().copied(), &class.metadata.namespace);
    let namespace = |secret: &'a Object| text(&secret.value["metadata"]["namespace"]);
    let exact = named.clone().rfind(|secret| namespace(secret) == home);
    exact.or_else(|| named.clone().rfind(|secret| namespace(secret).is_empty() || home.is_empty()))
}

/// `stringData` comes last, so that it wins.
fn secret(Object { origin, value }: &Object, report: &mut Report) -> Secret {
    let mut data = BTreeMap::new();
    for field in ["data", "stringData"] {
        if !value[field].is_object() && !value[field].is_null() {
            report.error(origin, field, "must be an object");
        }
        for (key, entry) in value[field].as_object().into_iter().flatten() {
            let bytes = secret_value(entry, field == "data").unwrap_or_else(|fault| {
                report.error(origin, &format!("{field}.{key}"), fault);
                // The key is there: a driver must not also call it missing.
                b"unreadable-secret-value".to_vec()
            });
            data.insert(key.clone(), SecretBytes(bytes));
        }
    }
    Secret { data, ..Secret::default() }
}

fn secret_value(entry: &Value, is_encoded: bool) -> Result<Vec<u8>, &'static str> {
    match entry {
        Value::Null => Ok(Vec::new()),
        Value::String(text) if is_encoded => BASE64_STANDARD
            .decode(text.replace(['\r', '\n'], ""))
            .map_err(|_| "is not base64; plain text belongs under stringData"),
        Value::String(text) => Ok(text.clone().into_bytes()),
        _ => Err("must be a string; put it in quotes"),
    }
}
