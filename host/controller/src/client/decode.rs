//! Reads one object of a list or a watch.

use rootstock_lifecycle::{Kind, Object};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) fn decode(kind: Kind, json: &RawValue) -> Result<Object, String> {
    Object::decode(kind, json.get().as_bytes())
        .map_err(|error| format!("{} {}: {error}", kind.name(), Identity::of(json).name))
}

/// What can be read of any object, however malformed the rest is.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Identity {
    name: String,
    namespace: String,
    uid: String,
    pub resource_version: String,
}

impl Identity {
    pub fn of(json: &RawValue) -> Self {
        #[derive(Deserialize)]
        struct Wrapped {
            metadata: Identity,
        }
        serde_json::from_str(json.get()).map(|Wrapped { metadata }| metadata).unwrap_or_default()
    }
}
