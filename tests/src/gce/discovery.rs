//! Google's discovery documents, which say what each request and reply may hold. They come with
//! Google's Python package, which `scripts/install-test-tools` installs.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use regex::Regex;
use rootstock_devcluster::assets::cache_folder;
use serde_json::Value;

use super::selection::Selection;
use crate::harness::{items, text};

/// Upstream's provider sends this, and Compute Engine lets it pass.
const TOLERATED_IN_REQUESTS: &str = "ipv6AccessType";

static DOCUMENTS: LazyLock<[Value; 3]> =
    LazyLock::new(|| ["compute", "sts", "iamcredentials"].map(load));

fn load(api: &str) -> Value {
    let file = format!("site-packages/googleapiclient/discovery_cache/documents/{api}.v1.json");
    let pythons = fs::read_dir(cache_folder().expect("a cache folder").join("venv/lib"));
    let mut paths = pythons.into_iter().flatten().flatten().map(|python| python.path().join(&file));
    let bytes = paths.find_map(|path| fs::read(path).ok());
    let bytes =
        bytes.unwrap_or_else(|| panic!("{file} is missing: run scripts/install-test-tools"));
    serde_json::from_slice(&bytes).expect("a discovery document")
}

/// One method of an API.
#[derive(Clone, Copy)]
pub(super) struct Method {
    document: &'static Value,
    description: &'static Value,
}

impl Method {
    /// `name` is as `instances.insert`.
    pub fn named(name: &str) -> Self {
        let (resources, method) = name.rsplit_once('.').expect("a resource and a method");
        let find = |document: &'static Value| {
            let resource = resources.split('.').fold(document, |outer, it| &outer["resources"][it]);
            Some(Self { document, description: resource["methods"].get(method)? })
        };
        DOCUMENTS.iter().find_map(find).unwrap_or_else(|| panic!("Google has no method {name}"))
    }

    /// The parameters in the path, if the request is for this method.
    pub fn accepts(&self, verb: &str, segments: &[String]) -> Option<BTreeMap<String, String>> {
        let template =
            [&self.document["servicePath"], &self.description["flatPath"]].map(text).concat();
        if self.description["httpMethod"] != verb || template.split('/').count() != segments.len() {
            return None;
        }
        let mut parameters = BTreeMap::new();
        for (expected, segment) in template.split('/').zip(segments) {
            match expected.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
                Some((name, suffix)) => {
                    parameters.insert(name.into(), segment.strip_suffix(suffix)?.into())
                }
                None if expected == segment => None,
                None => return None,
            };
        }
        Some(parameters)
    }

    pub fn request_faults(
        &self,
        path: &BTreeMap<String, String>,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Vec<String> {
        let mut check = Check { document: self.document, is_request: true, faults: Vec::new() };
        let parameter = |name: &str| {
            self.description["parameters"].get(name).or(self.document["parameters"].get(name))
        };
        for (name, value) in path {
            parameter(name)
                .into_iter()
                .for_each(|schema| check.value(schema, &value.as_str().into(), name));
        }
        for (name, value) in query {
            match parameter(name).filter(|schema| schema["location"] == "query") {
                Some(schema) if schema["type"] == "string" => {
                    check.value(schema, &value.as_str().into(), name)
                }
                Some(schema) => check.value(schema, &value.parse().unwrap_or_default(), name),
                None => check.faults.push(format!("{name}: unknown parameter")),
            }
        }
        match query.get("fields").map(|fields| Selection::parse(fields)) {
            Some(Some(selection)) => {
                check.selection(&self.description["response"], &selection, "fields")
            }
            Some(None) => check.faults.push("fields: unreadable".into()),
            None => {}
        }
        match self.description.get("request") {
            Some(schema) => check.value(schema, body, "body"),
            None if body.is_null() => {}
            None => check.faults.push("body: the method takes none".into()),
        }
        check.faults
    }

    pub fn reply_faults(&self, reply: &Value) -> Vec<String> {
        let mut check = Check { document: self.document, is_request: false, faults: Vec::new() };
        check.value(&self.description["response"], reply, "reply");
        check.faults
    }
}

struct Check {
    document: &'static Value,
    is_request: bool,
    faults: Vec<String>,
}

impl Check {
    fn resolve(&self, schema: &'static Value) -> &'static Value {
        schema["$ref"].as_str().map_or(schema, |name| &self.document["schemas"][name])
    }

    fn value(&mut self, schema: &'static Value, value: &Value, path: &str) {
        let schema = self.resolve(schema);
        let fits = match (text(&schema["type"]), value) {
            ("object", Value::Object(members)) => {
                members.iter().for_each(|(name, member)| self.member(schema, name, member, path));
                true
            }
            ("array", Value::Array(elements)) => {
                for (index, element) in elements.iter().enumerate() {
                    self.value(&schema["items"], element, &format!("{path}[{index}]"));
                }
                elements.iter().all(|element| matches_pattern(schema, text(element)))
            }
            ("string", Value::String(string)) => string_fits(schema, string),
            ("integer", Value::Number(number)) => {
                number.as_i64().is_some_and(|it| i32::try_from(it).is_ok())
            }
            ("boolean", Value::Bool(_)) => true,
            _ => false,
        };
        if !fits {
            self.faults.push(format!("{path}: {value} does not fit"));
        }
    }

    fn member(&mut self, outer: &'static Value, name: &str, value: &Value, path: &str) {
        let path = format!("{path}.{name}");
        match outer["properties"].get(name).or(outer.get("additionalProperties")) {
            None => self.faults.push(format!("{path}: unknown member")),
            Some(schema)
                if self.is_request
                    && schema["readOnly"] == true
                    && name != TOLERATED_IN_REQUESTS =>
            {
                self.faults.push(format!("{path}: output only"));
            }
            Some(schema) => self.value(schema, value, &path),
        }
    }

    fn selection(&mut self, schema: &'static Value, selection: &Selection, path: &str) {
        let schema = self.resolve(schema);
        let schema = schema.get("items").map_or(schema, |element| self.resolve(element));
        for (name, inner) in &selection.0 {
            match schema["properties"].get(name) {
                Some(member) => self.selection(member, inner, &format!("{path}.{name}")),
                None => self.faults.push(format!("{path}.{name}: unknown member")),
            }
        }
    }
}

fn string_fits(schema: &'static Value, string: &str) -> bool {
    let has_format = match text(&schema["format"]) {
        "int64" => string.parse::<i64>().is_ok(),
        "uint64" => string.parse::<u64>().is_ok(),
        "byte" => BASE64_STANDARD.decode(string).is_ok(),
        "google-datetime" => string.parse::<jiff::Timestamp>().is_ok(),
        _ => true,
    };
    let is_listed = schema.get("enum").is_none_or(|all| items(all).iter().any(|one| one == string));
    has_format && is_listed && matches_pattern(schema, string)
}

fn matches_pattern(schema: &'static Value, string: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<&str, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    schema["pattern"].as_str().is_none_or(|pattern| {
        let compile = || Regex::new(&format!("^(?:{pattern})$")).expect("a pattern").into();
        let regex = COMPILED.lock().entry(pattern).or_insert_with(compile).clone();
        regex.is_match(string)
    })
}
