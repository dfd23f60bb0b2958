//! Object metadata, selectors and other pieces that several kinds share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub type Labels = BTreeMap<String, String>;

/// An API object.
pub trait Resource {
    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;

    fn name(&self) -> &str {
        &self.meta().name
    }
}

macro_rules! resource {
    ($($kind:ty),+) => {$(
        impl $crate::Resource for $kind {
            fn meta(&self) -> &$crate::Meta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut $crate::Meta {
                &mut self.metadata
            }
        }
    )+};
}
pub(crate) use resource;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
    /// Set by [`crate::decode()`] if it had to leave a field out: that field's path, and why.
    #[serde(skip)]
    pub defect: Option<String>,
}

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|each| each == finalizer)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn created(&self) -> Timestamp {
        self.creation_timestamp.unwrap_or_default()
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// The resource version as a number, which orders the states of one kind.
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub block_owner_deletion: Option<bool>,
}

/// The metadata of a template, which the API server does not check.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct TemplateMeta {
    #[serde(deserialize_with = "null_as_default")]
    pub labels: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub annotations: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub finalizers: Vec<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must all be there, with these values.
    #[serde(skip_serializing_if = "is_default")]
    pub match_labels: Labels,
    /// Requirements that must all be met.
    #[serde(skip_serializing_if = "is_default")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: String,
    /// For `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

impl Selector {
    /// An empty selector matches everything, and an unknown operator nothing.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| {
                let value = labels.get(&requirement.key);
                let listed = value.is_some_and(|value| requirement.values.contains(value));
                match requirement.operator.as_str() {
                    "In" => listed,
                    "NotIn" => !listed,
                    "Exists" => value.is_some(),
                    "DoesNotExist" => value.is_none(),
                    _ => false,
                }
            })
    }
}

/// A count, a percentage such as `25%`, or a quantity such as `8Gi`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum IntOrString {
    // First, as most are strings and each variant that does not fit costs an error's text.
    String(String),
    Int(i64),
}

/// Kubernetes stores times to the second.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Reads any time after the year 8999 as the start of 9000. People write 9999 for "never", and a
/// timeout must still fit after it.
pub(crate) fn bounded_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

    let parse = |Text(text): Text| {
        let is_remote = text.starts_with('9') && text.find('-') == Some(4);
        if is_remote { "9000-01-01T00:00:00Z".parse() } else { text.parse() }
    };
    Option::deserialize(deserializer)?.map(parse).transpose().map_err(serde::de::Error::custom)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Gives a type a fixed schema.
macro_rules! fixed_schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use fixed_schema;

fixed_schema!(Meta, {"type": "object"});
fixed_schema!(TemplateMeta, {"type": "object", "x-kubernetes-preserve-unknown-fields": true});
fixed_schema!(IntOrString, {"x-kubernetes-int-or-string": true});
