//! Signature Version 4.

use std::time::SystemTime;

use aws_sigv4::{
    http_request::{self, SignableBody, SignableRequest, SigningSettings},
    sign::v4::SigningParams,
};
use rootstock_guest_sdk::{Code, Error, Request, Result};

use super::credentials::Credentials;

pub fn sign(
    mut request: Request,
    credentials: &Credentials,
    region: &str,
    now: SystemTime,
) -> Result<Request> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::new(Code::InvalidArgument, format!("cannot sign a request: {why}")).nothing_done()
    };
    let Credentials { key_id, secret, session_token } = credentials;
    let identity = aws_credential_types::Credentials::new(
        key_id,
        secret,
        session_token.clone(),
        None,
        "class",
    )
    .into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("ec2")
        .time(now)
        .settings(SigningSettings::default())
        .build()
        .map_err(|error| refuse(&error))?;
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let signed =
        SignableRequest::new("POST", &request.url, headers, SignableBody::Bytes(&request.body))
            .and_then(|signable| http_request::sign(signable, &params.into()))
            .map_err(|error| refuse(&error))?;
    for (name, value) in signed.output().headers() {
        request = request.with_header(name, value);
    }
    Ok(request)
}
