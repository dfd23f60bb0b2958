//! The MachineClasses in manifest files, each with the Secrets that it names among the same files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_api::{API_VERSION, MachineClass, Secret, SecretBytes};
use rootstock_lifecycle::driver::{Class, merge_secrets};
use serde_json::Value;

use super::documents;
use super::report::{Origin, Report};

const CLASS_KIND: &str = "MachineClass";
const CLASS_FIELDS: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata",
    "provider",
    "providerSpec",
    "secretRef",
    "credentialsSecretRef",
    "nodeTemplate",
    "status",
];
/// Names that are less alike than this, from 0 to 1, are not taken for a slip.
const LEAST_LIKENESS: f64 = 0.75;

pub struct ClassManifest {
    pub origin: Origin,
    pub manifest: MachineClass,
    /// As a driver is given it.
    pub class: Class,
    /// Every Secret that the class names is among the files.
    pub has_secrets: bool,
}

struct Object {
    origin: Origin,
    value: Value,
}

/// A path is a file, a folder of manifests, or `-`. What cannot be read goes into `report`.
pub fn read(paths: &[PathBuf], report: &mut Report) -> Vec<ClassManifest> {
    let (mut objects, mut empty) = (Vec::new(), Vec::new());
    for path in paths.iter().flat_map(|path| files_at(path)) {
        let file = if path == Path::new("-") {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        match documents::read(&path) {
            Ok(values) if values.iter().all(Value::is_null) => empty.push(Origin::file(file)),
            Ok(values) => {
                for (number, value) in (1..).zip(values) {
                    let origin =
                        Origin { file: file.clone(), object: format!("document {number}") };
                    unpack(Object { origin, value }, &mut objects, report);
                }
            }
            Err(error) => report.error(&Origin::file(file), "", format!("{error:#}")),
        }
    }
    for origin in &empty {
        // With nothing else to check, this is what a failed export looks like.
        let note = if objects.is_empty() { Report::error } else { Report::warning };
        note(report, origin, "", "is empty");
    }
    let mut secrets = BTreeMap::<&str, Vec<&Object>>::new();
    for secret in objects.iter().filter(|object| object.value["kind"] == "Secret") {
        secrets.entry(text(&secret.value["metadata"]["name"])).or_default().push(secret);
    }
    objects.iter().filter_map(|object| class(object, &secrets, report)).collect()
}

fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    let is_manifest = |file: &PathBuf| {
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        ["yaml", "yml", "json"].iter().any(|known| ending == *known) && !file.is_dir()
    };
    let mut files: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(is_manifest).collect();
    files.sort();
    files
}

/// Opens lists, and names each object.
fn unpack(Object { mut origin, mut value }: Object, into: &mut Vec<Object>, report: &mut Report) {
    let kind = text(&value["kind"]).to_owned();
    let items = match &mut value {
        Value::Null => return,
        Value::Array(items) => std::mem::take(items),
        Value::Object(fields) if kind.ends_with("List") && fields.contains_key("items") => {
            match fields["items"].take() {
                Value::Array(items) => items,
                Value::Null => return,
                _ => return report.error(&origin, "items", "must be a list"),
            }
        }
        _ if kind.is_empty() => {
            return report.error(&origin, "", "is not a Kubernetes object: it has no kind");
        }
        _ => {
            let metadata = &value["metadata"];
            origin.object = match (text(&metadata["namespace"]), text(&metadata["name"])) {
                (_, "") => format!("{kind} in {}", origin.object),
                ("", name) => format!("{kind} {name}"),
                (namespace, name) => format!("{kind} {namespace}/{name}"),
            };
            return into.push(Object { origin, value });
        }
    };
    for (number, mut value) in (1..).zip(items) {
        // The API server leaves the kind out of a SecretList's items.
        if let (Some(fields), Some(kind)) = (value.as_object_mut(), kind.strip_suffix("List")) {
            fields.entry("kind").or_insert_with(|| kind.into());
        }
        let object = format!("{}, item {number}", origin.object);
        unpack(Object { origin: Origin { object, ..origin.clone() }, value }, into, report);
    }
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
    let mut class: MachineClass = rootstock_api::decode(pruned(value).to_string().as_bytes())
        .map_err(|error| report.error(origin, "", error))
        .ok()?;
    if let Some(defect) = &class.metadata.defect {
        report.error(origin, "", defect);
        if class.provider.is_empty() {
            return None;
        }
    }
    warn_of_unknown_fields(object, report);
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

/// Without the fields that are `null`, as the API server would store all but `providerSpec`.
fn pruned(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    let set = fields.iter().filter(|(_, field)| !field.is_null());
    set.map(|(name, field)| (name, pruned(field))).collect()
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

fn warn_of_unknown_fields(Object { origin, value }: &Object, report: &mut Report) {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.keys());
    for field in fields.filter(|field| !CLASS_FIELDS.contains(&field.as_str())) {
        let short: String = field.to_lowercase().chars().take(100).collect();
        let likeness = |known: &str| strsim::jaro_winkler(&short, &known.to_lowercase());
        let nearest = CLASS_FIELDS.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let nearest = nearest.filter(|nearest| likeness(nearest) >= LEAST_LIKENESS);
        let hint = nearest.map(|nearest| format!("; did you mean {nearest}?")).unwrap_or_default();
        report.warning(origin, field, format!("unknown field, ignored{hint}"));
    }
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

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
