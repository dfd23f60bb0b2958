//! Signature Version 4, for the one shape of request that the driver sends: a form, with no query.
//!
//! The keys and the signature are `aws-sigv4`'s work. Its general request signer is left out, as
//! with it the component would not fit `kubectl apply`.

use std::time::SystemTime;

use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use rootstock_guest_sdk::Request;
use sha2::{Digest, Sha256};
use time::OffsetDateTime;

use super::credentials::Credentials;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub fn sign(
    request: Request,
    credentials: &Credentials,
    service: &str,
    region: &str,
    now: SystemTime,
) -> Request {
    let (date, timestamp) = date_and_timestamp(now);
    let mut request = request.with_header("x-amz-date", &timestamp);
    if let Some(token) = &credentials.session_token {
        request = request.with_header("x-amz-security-token", token);
    }
    let (scheme, host, path) = normalize(&request.url);
    let (mut names, mut headers) = ("host".to_owned(), format!("host:{host}\n"));
    for name in ["x-amz-date", "x-amz-security-token"] {
        if let Some(value) = request.header(name) {
            names += &format!(";{name}");
            headers += &format!("{name}:{value}\n");
        }
    }
    let canonical = format!("POST\n{path}\n\n{headers}\n{names}\n{}", sha256(&request.body));
    let scope = format!("{date}/{region}/{service}/aws4_request");
    let text = format!("{ALGORITHM}\n{timestamp}\n{scope}\n{}", sha256(canonical.as_bytes()));
    let key = generate_signing_key(&credentials.secret, now, region, service);
    let signature = calculate_signature(key, text.as_bytes());
    let credential = format!("Credential={}/{scope}", credentials.key_id);
    let value = format!("{ALGORITHM} {credential}, SignedHeaders={names}, Signature={signature}");
    request.url = format!("{scheme}://{host}{path}");
    request.with_header("authorization", value)
}

fn date_and_timestamp(now: SystemTime) -> (String, String) {
    let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let now = OffsetDateTime::UNIX_EPOCH + seconds;
    let date = format!("{:04}{:02}{:02}", now.year(), u8::from(now.month()), now.day());
    let timestamp = format!("{date}T{:02}{:02}{:02}Z", now.hour(), now.minute(), now.second());
    (date, timestamp)
}

/// Leaves nothing that a client or proxy would spell differently in the `Host` header.
fn normalize(url: &str) -> (&str, String, &str) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let usual_port = if scheme == "https" { ":443" } else { ":80" };
    (scheme, host.strip_suffix(usual_port).unwrap_or(host).to_ascii_lowercase(), path)
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
