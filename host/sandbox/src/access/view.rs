//! What a component sees of a class's Secret.

use std::sync::LazyLock;

use rootstock_guest_sdk::{Access, Role, Scheme};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// The one key of a class's Secret that is never a credential.
pub(crate) const USER_DATA: &str = "userData";
pub(super) const POD_IDENTITY: &str = "podIdentity";
const PUBLIC_MEMBERS: [&str; 6] = [
    "type",
    "project_id",
    "client_email",
    "private_key_id",
    "audience",
    "service_account_impersonation_url",
];

pub(crate) type Entries = Vec<(String, Vec<u8>)>;

pub(crate) fn is_held(access: &Access) -> bool {
    access.scheme != Scheme::Own
}

/// Unknown keys are withheld too: Secrets hold copies of credentials under other names.
pub(super) fn view(access: &Access, secret: &Entries, is_overlay: bool) -> Entries {
    let shown = |key: &String, value: &Vec<u8>| {
        let roles =
            || access.keys.iter().filter(|(_, keys)| keys.contains(key)).map(|(role, _)| *role);
        let is_public =
            || [USER_DATA, POD_IDENTITY].contains(&&**key) || access.shows.contains(key);
        match roles().find(|role| role.is_secret()) {
            Some(Role::Json) => public_members(value),
            Some(_) => None,
            None if roles().next().is_some() || is_public() || !(is_overlay || is_held(access)) => {
                Some(value.clone())
            }
            None => None,
        }
    };
    let entry = |(key, value): &(String, Vec<u8>)| {
        (key.clone(), shown(key, value).unwrap_or_else(|| stand_in(value)))
    };
    secret.iter().map(entry).collect()
}

fn public_members(json: &[u8]) -> Option<Vec<u8>> {
    let mut members: Map<String, Value> =
        serde_json::from_str(str::from_utf8(json).ok()?.trim_start_matches('\u{feff}')).ok()?;
    members.retain(|name, value| PUBLIC_MEMBERS.contains(&&**name) && value.is_string());
    serde_json::to_vec(&members).ok()
}

/// Salted, so that a weak password cannot be guessed from it. What is blank stays blank.
fn stand_in(value: &[u8]) -> Vec<u8> {
    static SALT: LazyLock<[u8; 32]> = LazyLock::new(|| {
        let mut salt = [0; 32];
        getrandom::fill(&mut salt).expect("the system has random numbers");
        salt
    });
    match value.trim_ascii() {
        [] => Vec::new(),
        value => {
            let digest = Sha256::new_with_prefix(*SALT).chain_update(value).finalize();
            format!("withheld-{}", hex::encode(&digest[..16])).into()
        }
    }
}
