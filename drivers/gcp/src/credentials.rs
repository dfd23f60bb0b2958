//! The Secret's keys, which the host holds.

use rootstock_guest_sdk::clouds::gcp::{COMPUTE, CREDENTIALS, ENDPOINT_VARIABLE, PROJECT};
use rootstock_guest_sdk::{Access, Api, Role, Scheme};

/// Each by name, as a wildcard would open Cloud Storage too.
pub const HOSTS: [&str; 4] = [
    "https://compute.googleapis.com",
    "https://oauth2.googleapis.com",
    "https://sts.googleapis.com",
    "https://iamcredentials.googleapis.com",
];

pub fn access() -> Access {
    let api = Api::new(COMPUTE)
        .with_url_variable(ENDPOINT_VARIABLE)
        .with_scope("https://www.googleapis.com/auth/cloud-platform");
    Access::new(Scheme::Google)
        .with_key(Role::Json, CREDENTIALS)
        .with_key(Role::Token, &["token"])
        .with_key(Role::TokenFile, &["workloadIdentityTokenFile"])
        .showing(&[PROJECT])
        .with_api(api)
}
