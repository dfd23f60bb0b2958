//! The class's credentials: static keys, or a workload's token exchanged at STS. Never ambient ones.

use std::time::Duration;

use rootstock_guest_sdk::{Class, Context, Error, Result, Validation, encoding};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Params, endpoint, query};

const KEY_ID: &[&str] = &["providerAccessKeyId", "accessKeyID"];
const SECRET_KEY: &[&str] = &["providerSecretAccessKey", "secretAccessKey"];
const TOKEN_FILE: &str = "workloadIdentityTokenFile";
const ROLE: &str = "roleARN";

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

fn uses_workload_identity(class: &Class) -> bool {
    class.secret.contains(TOKEN_FILE)
}

pub fn check(class: &Class, validation: &mut Validation) {
    if uses_workload_identity(class) {
        validation.require_secret(class, &[TOKEN_FILE]);
        validation.require_secret(class, &[ROLE]);
        return;
    }
    validation.require_secret(class, KEY_ID);
    validation.require_secret(class, SECRET_KEY);
    for key in KEY_ID {
        let text = class.secret.text(key).filter(|text| Some(*text) == class.secret.first(KEY_ID));
        validation.check(text.is_none_or(fits_header), &format!("secret.{key}"), NOT_A_KEY_ID);
    }
}

const NOT_A_KEY_ID: &str = "must be printable ASCII without spaces";

fn fits_header(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub fn get(context: &Context, class: &Class, region: &str) -> Result<Credentials> {
    let mut validation = Validation::new();
    check(class, &mut validation);
    validation.into_result()?;
    if uses_workload_identity(class) {
        return context
            .credentials(&cache_key(class, region), || assume_role(context, class, region));
    }
    Ok(Credentials {
        key_id: class.secret.require(KEY_ID)?.into(),
        secret: class.secret.require(SECRET_KEY)?.into(),
        session_token: None,
    })
}

pub fn forget(context: &Context, class: &Class, region: &str) {
    context.cache_remove(&cache_key(class, region));
}

fn cache_key(class: &Class, region: &str) -> String {
    format!("credentials/{region}/{}", fingerprint(class))
}

fn assume_role(context: &Context, class: &Class, region: &str) -> Result<(Credentials, Duration)> {
    const ACTION: &str = "AssumeRoleWithWebIdentity";
    let mut params = Params::of("RoleArn", class.secret.require(&[ROLE])?);
    params.put("RoleSessionName", "rootstock");
    params.put("WebIdentityToken", context.read_token_file(TOKEN_FILE)?);
    let request =
        query::form(endpoint::url(context, "sts", region), ACTION, query::STS_VERSION, params);
    let reply = query::exchange(context, ACTION, &request)?;
    let field = |name: &str| {
        let text = reply.text(&format!("{ACTION}Result/Credentials/{name}")).trim();
        let missing = || Error::internal(format!("{ACTION}: the reply lacks a usable {name}"));
        fits_header(text).then(|| text.to_owned()).ok_or_else(missing)
    };
    let credentials = Credentials {
        key_id: field("AccessKeyId")?,
        secret: field("SecretAccessKey")?,
        session_token: Some(field("SessionToken")?),
    };
    let expiry = encoding::parse_timestamp(&field("Expiration")?);
    let lifetime = expiry.and_then(|expiry| expiry.duration_since(context.now()).ok());
    Ok((credentials, lifetime.unwrap_or_default()))
}

/// Equal for equal credentials, and gives none of them away.
pub fn fingerprint(class: &Class) -> String {
    let parts = match uses_workload_identity(class) {
        true => [class.secret.text(ROLE), class.secret.text(TOKEN_FILE)],
        false => [class.secret.first(KEY_ID), class.secret.first(SECRET_KEY)],
    };
    digest(parts.map(Option::unwrap_or_default).join("\n"))
}

/// As near to the account as can be told without a request. A role's ARN names it; a key does not.
pub fn account(class: &Class) -> String {
    let role = class.secret.text(ROLE).filter(|_| uses_workload_identity(class));
    let account = role.and_then(|arn| arn.split(':').nth(4));
    digest(account.or(role).or(class.secret.first(KEY_ID)).unwrap_or_default())
}

pub fn digest(data: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(data)[..16])
}
