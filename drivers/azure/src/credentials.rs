//! The Secret's keys, which the host holds.

use rootstock_guest_sdk::clouds::azure::{CLOUDS, ENDPOINT_VARIABLE, SUBSCRIPTION};
use rootstock_guest_sdk::{Access, Api, Role, Scheme};

pub const TENANT: &[&str] = &["tenantID", "azureTenantId"];
pub const CLIENT: &[&str] = &["clientID", "azureClientId"];

pub fn access() -> Access {
    let access = Access::new(Scheme::OAuth2)
        .with_selector("cloudConfiguration.name")
        .with_key(Role::Tenant, TENANT)
        .with_key(Role::ClientId, CLIENT)
        .with_key(Role::ClientSecret, &["clientSecret", "azureClientSecret"])
        .with_key(Role::TokenFile, &["workloadIdentityTokenFile"])
        .showing(SUBSCRIPTION);
    CLOUDS.iter().fold(access, |access, cloud| {
        let api = Api::new(cloud.resource_manager)
            .with_name(cloud.name)
            .with_url_variable(ENDPOINT_VARIABLE)
            .with_login(cloud.login, "/{tenant}/oauth2/v2.0/token")
            .with_login_variable("AZURE_AUTHORITY_HOST");
        access.with_api(api.with_scope(cloud.scope))
    })
}
