//! Microsoft Entra's client credentials grant.

use std::time::Instant;

use rootstock_devcluster::simulator::Refusal;
use serde_json::json;

use super::account::{ASSERTION, Account, CLIENT, CLIENT_SECRET, TENANT};
use super::call::{Reply, Request};

impl Account {
    pub(super) fn issue_token(&mut self, request: &Request) -> Reply {
        let field = |name: &str| request.body[name].as_str().unwrap_or_default();
        let asserted = field("client_assertion").starts_with(ASSERTION)
            && field("client_assertion_type")
                == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        let refuse = |status, error: &str, description: &str| {
            Reply::new(status, json!({"error": error, "error_description": description}))
        };
        if request.segments[0] != TENANT {
            return refuse(400, "invalid_request", "AADSTS90002: no such tenant.");
        }
        if field("grant_type") != "client_credentials" || !field("scope").ends_with("/.default") {
            return refuse(400, "invalid_scope", "AADSTS1002012: wrong grant type or scope.");
        }
        if field("client_id") != CLIENT || !(asserted || field("client_secret") == CLIENT_SECRET) {
            return refuse(401, "invalid_client", "AADSTS7000215: wrong credentials.");
        }
        let token = format!("access-{:032x}", fastrand::u128(..));
        let lifetime = self.settings.token_lifetime;
        self.tokens.insert(token.clone(), Instant::now() + lifetime);
        Reply::new(
            200,
            json!({"token_type": "Bearer", "expires_in": lifetime.as_secs(), "access_token": token}),
        )
    }

    pub(super) fn authenticate(&self, request: &Request) -> Result<(), Refusal> {
        match request.bearer.as_ref().and_then(|token| self.tokens.get(token)) {
            Some(expiry) if *expiry > Instant::now() => Ok(()),
            Some(_) => Err(Refusal::new(401, "ExpiredAuthenticationToken", "The token expired.")),
            None => Err(Refusal::new(401, "InvalidAuthenticationToken", "The token is invalid.")),
        }
    }
}
