//! What the host passes in. The constructors are for tests.

use std::{collections::BTreeMap, fmt};

use serde::de::DeserializeOwned;

use crate::{Error, Result, json};

pub(crate) const NOT_TEXT: &str =
    "is not text; under `data` a value must be in base64, and under `stringData` plain";

/// A MachineClass.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Class {
    pub name: String,
    /// `providerSpec`, as JSON.
    pub provider_spec: String,
    pub secret: Secret,
    pub extensions: BTreeMap<String, String>,
}

impl Class {
    pub fn new(name: impl Into<String>, provider_spec: impl ToString) -> Self {
        Self { name: name.into(), provider_spec: provider_spec.to_string(), ..Self::default() }
    }

    #[must_use]
    pub fn with_secret(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.secret.0.insert(key.into(), value.into());
        self
    }

    /// To be put on each new VM, and reported by [`ListedMachine::with_cluster_mark`]. It keeps the
    /// sweep off the VMs of another cluster that has the same tags.
    ///
    /// [`ListedMachine::with_cluster_mark`]: crate::ListedMachine::with_cluster_mark
    pub fn cluster_mark(&self) -> Option<&str> {
        self.extensions.get("cluster-mark").map(String::as_str)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.extensions.get("namespace").map(String::as_str)
    }

    /// The class's `nodeTemplate`, as JSON.
    pub fn node_template(&self) -> Option<&str> {
        self.extensions.get("node-template").map(String::as_str)
    }

    /// With [Keystone](crate::Scheme::Keystone), the URL of this type of service in the class's region.
    pub fn catalog_url(&self, service: &str) -> Option<String> {
        let catalog: serde_json::Value =
            serde_json::from_str(self.extensions.get("catalog")?).ok()?;
        catalog[service].as_str().map(str::to_owned)
    }

    /// Reads `providerSpec` by the rules of [`json`]. Fields that `T` lacks are not looked at, so a
    /// narrow `T` keeps deletion working while other fields are wrong.
    pub fn spec<T: DeserializeOwned>(&self) -> Result<T> {
        json::read(self.provider_spec.as_bytes(), "providerSpec").into_result()
    }
}

/// The data of `secretRef`, overlaid with that of `credentialsSecretRef`. With an
/// [`Access`](crate::Access), what is secret is replaced by stand-ins.
#[derive(Clone, Default)]
pub struct Secret(pub(crate) BTreeMap<String, Vec<u8>>);

impl Secret {
    pub fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.0.get(key).map(Vec::as_slice)
    }

    /// Whether the key is there, even with an empty value.
    pub fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The trimmed value, unless it is absent, blank or not UTF-8.
    pub fn text(&self, key: &str) -> Option<&str> {
        Some(str::from_utf8(self.bytes(key)?).ok()?.trim()).filter(|text| !text.is_empty())
    }

    /// The first of a key and its aliases that has [`text`](Self::text).
    pub fn first(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.text(key))
    }

    /// Like [`first`](Self::first), with an error that names the keys.
    pub fn require(&self, keys: &[&str]) -> Result<&str> {
        let missing = || Error::invalid(&format!("secret.{}", keys.join(" or ")), "is required");
        let garbled =
            || Some(Error::invalid(&format!("secret.{}", self.not_text(keys)?), NOT_TEXT));
        self.first(keys).ok_or_else(|| garbled().unwrap_or_else(missing))
    }

    pub(crate) fn not_text<'a>(&self, keys: &[&'a str]) -> Option<&'a str> {
        keys.iter()
            .copied()
            .find(|key| self.bytes(key).is_some_and(|it| str::from_utf8(it).is_err()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

/// A Machine. For an orphan only `name` and `provider_id` are filled in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Machine {
    pub name: String,
    pub uid: String,
    /// 64 hexadecimal digits, the same for every launch request of this Machine.
    pub idempotency_key: String,
    pub provider_id: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// `spec.nodeTemplate`, as JSON.
    pub node_template: String,
    pub state: Option<StepState>,
    pub extensions: BTreeMap<String, String>,
}

impl Machine {
    /// A Machine whose UID and idempotency key are made from its name.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        let hash = name.bytes().fold(0u128, |hash, byte| hash.wrapping_mul(257) ^ u128::from(byte));
        Self {
            uid: format!("uid-{name}"),
            idempotency_key: format!("{hash:064x}"),
            node_template: "{}".into(),
            name,
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_provider_id(self, provider_id: impl Into<String>) -> Self {
        Self { provider_id: Some(provider_id.into()), ..self }
    }

    /// Hands back the state that a step answered with, as the host does.
    #[must_use]
    pub fn with_state(self, operation: Operation, data: Option<String>) -> Self {
        Self { state: data.map(|data| StepState { operation, data }), ..self }
    }

    /// What a step of `operation` left, if it is still there and still has this shape. State can
    /// spare a request, but must never be needed for safety.
    pub fn state_from<T: DeserializeOwned>(&self, operation: Operation) -> Option<T> {
        let state = self.state.as_ref().filter(|state| state.operation == operation)?;
        json::read(state.data.as_bytes(), "state").into_result().ok()
    }

    /// What follows the last `/` of the provider ID, or all of it if it has none: by convention,
    /// the cloud's own ID for the VM.
    pub fn vm_id(&self) -> Result<Option<&str>> {
        let Some(provider_id) = &self.provider_id else { return Ok(None) };
        match provider_id.rsplit('/').next() {
            Some(id) if !id.is_empty() => Ok(Some(id)),
            _ => Err(Error::invalid("providerID", format!("\"{provider_id}\" must end in an ID"))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepState {
    pub operation: Operation,
    pub data: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    Create,
    Initialize,
    Delete,
}

/// What only a create is given.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Launch {
    /// With the placeholders filled in. Empty if the Machine has a provider ID.
    pub user_data: Vec<u8>,
    /// Status has just answered absent, so no further lookup is needed.
    pub known_absent: bool,
    pub extensions: BTreeMap<String, String>,
}

impl Launch {
    pub fn new(user_data: impl Into<Vec<u8>>) -> Self {
        Self { user_data: user_data.into(), ..Self::default() }
    }

    #[must_use]
    pub fn known_absent(self) -> Self {
        Self { known_absent: true, ..self }
    }
}
