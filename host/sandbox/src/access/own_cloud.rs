//! A class's own cloud: its endpoint, and what it asks of TLS.

use reqwest::{Certificate, Identity};
use rootstock_guest_sdk::Role;
use url::Url;

use super::keys::Keys;
use crate::network::Tls;

pub(super) fn is_named(keys: &Keys) -> bool {
    use Role::*;
    [Endpoint, Ca, ClientCert, ClientKey, Insecure].into_iter().any(|role| keys.has(role))
}

pub(super) fn endpoint(keys: &mut Keys) -> Option<Url> {
    let (path, text) =
        (format!("secret.{}", keys.name(Role::Endpoint)), keys.text(Role::Endpoint)?);
    keys.url(&path, text)
}

pub(super) fn tls(keys: &mut Keys) -> Tls {
    let (roots, identity) = (roots(keys), identity(keys));
    let insecure = keys.text(Role::Insecure).unwrap_or("false");
    if !matches!(insecure, "true" | "false") {
        keys.fault(Role::Insecure, "must be true or false");
    }
    Tls { roots, identity, is_insecure: insecure == "true" }
}

fn roots(keys: &mut Keys) -> Option<String> {
    let roots = keys.text(Role::Ca)?.to_owned();
    if (Tls { roots: Some(roots.clone()), ..Tls::default() }).check().is_err() {
        keys.fault(Role::Ca, "is not a certificate in PEM form");
    }
    Some(roots)
}

fn identity(keys: &mut Keys) -> Option<String> {
    if !keys.has(Role::ClientCert) && !keys.has(Role::ClientKey) {
        return None;
    }
    let (certificate, key) = (keys.require(Role::ClientCert), keys.require(Role::ClientKey));
    if Certificate::from_pem_bundle(certificate.as_bytes()).unwrap_or_default().is_empty() {
        keys.fault(Role::ClientCert, "is not a certificate in PEM form");
        return None;
    }
    let identity = Some(format!("{certificate}\n{key}"))
        .filter(|pem| Identity::from_pem(pem.as_bytes()).is_ok());
    if identity.is_none() {
        keys.fault(Role::ClientKey, "is not an unencrypted private key in PEM form");
    } else if (Tls { identity: identity.clone(), ..Tls::default() }).check().is_err() {
        keys.fault(
            Role::ClientKey,
            &format!(
                "is not the key of {}, or one of them is damaged",
                keys.name(Role::ClientCert)
            ),
        );
    }
    identity
}
