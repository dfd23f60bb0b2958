//! The Secret's keys, which the host holds, and which classes share an account.

use rootstock_guest_sdk::{
    Access, Class, Role, Scheme, clouds::openstack::Service, json::fingerprint,
};
use serde_json::{Value, json};

use crate::{ownership::Owner, spec::Spec};

const KEYS: [(Role, &str); 16] = [
    (Role::Endpoint, "authURL"),
    (Role::Username, "username"),
    (Role::Password, "password"),
    (Role::CredentialId, "applicationCredentialID"),
    (Role::CredentialName, "applicationCredentialName"),
    (Role::CredentialSecret, "applicationCredentialSecret"),
    (Role::DomainName, "domainName"),
    (Role::DomainId, "domainID"),
    (Role::UserDomainName, "userDomainName"),
    (Role::UserDomainId, "userDomainID"),
    (Role::ProjectName, "tenantName"),
    (Role::ProjectId, "tenantID"),
    (Role::Ca, "caCert"),
    (Role::ClientCert, "clientCert"),
    (Role::ClientKey, "clientKey"),
    (Role::Insecure, "insecure"),
];

pub fn access() -> Access {
    let services = Service::ALL.iter().flat_map(|it| it.types()).map(ToString::to_string).collect();
    let access = Access::new(Scheme::Keystone { services }).with_selector("spec.region");
    KEYS.iter().fold(access, |access, (role, key)| access.with_key(*role, &[key]))
}

pub fn throttle_scope(class: &Class, spec: &Spec) -> String {
    let account = KEYS.iter().filter(|(role, _)| !role.is_secret());
    fingerprint(&json!([spec.region, values(class, account)]))
}

/// With every key, so that a class with a wrong password does not list for the others.
pub fn list_scope(class: &Class, spec: &Spec) -> String {
    let scope = |keys| fingerprint(&json!([spec.region, values(class, KEYS.iter()), keys]));
    Owner::of(class, spec).keys().map(scope).unwrap_or_default()
}

fn values<'a>(class: &Class, keys: impl Iterator<Item = &'a (Role, &'a str)>) -> Value {
    keys.map(|(_, key)| class.secret.text(key).unwrap_or_default()).collect()
}
