//! The Secret's keys, which the host holds, and what they tell of the account.

use rootstock_guest_sdk::{Access, Class, Role, Scheme};
use sha2::{Digest, Sha256};

const KEY_ID: &[&str] = &["providerAccessKeyId", "accessKeyID"];
const SECRET_KEY: &[&str] = &["providerSecretAccessKey", "secretAccessKey"];
const TOKEN_FILE: &str = "workloadIdentityTokenFile";
const ROLE: &str = "roleARN";
const POD_IDENTITY: &str = "podIdentity";

pub fn access() -> Access {
    Access::new(Scheme::SigV4 { services: vec!["ec2".into()] })
        .with_selector("region")
        .with_key(Role::KeyId, KEY_ID)
        .with_key(Role::SecretKey, SECRET_KEY)
        .with_key(Role::SessionToken, &["sessionToken"])
        .with_key(Role::TokenFile, &[TOKEN_FILE])
        .with_key(Role::RoleArn, &[ROLE])
}

fn assumes_role(class: &Class) -> bool {
    class.secret.contains(TOKEN_FILE) || class.secret.text(POD_IDENTITY).is_some()
}

/// Equal for equal credentials.
pub fn fingerprint(class: &Class) -> String {
    let parts = match assumes_role(class) {
        true => [class.secret.text(ROLE), class.secret.first(&[POD_IDENTITY, TOKEN_FILE])],
        false => [class.secret.first(KEY_ID), class.secret.first(SECRET_KEY)],
    };
    digest(parts.map(Option::unwrap_or_default).join("\n"))
}

/// As near to the account as can be told without a request. A role's ARN names it; a key does not.
pub fn account(class: &Class) -> String {
    let role = class.secret.text(ROLE).filter(|_| assumes_role(class));
    let account = role.and_then(|arn| arn.split(':').nth(4));
    digest(account.or(role).or(class.secret.first(KEY_ID)).unwrap_or_default())
}

/// Whether the same Secret may lead to another account at any time.
pub fn is_the_pods(class: &Class) -> bool {
    class.secret.text(POD_IDENTITY).is_some()
}

pub fn digest(data: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(data)[..16])
}
