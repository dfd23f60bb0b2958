//! Google's token services.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::project::Project;
use super::request::Request;
use crate::harness::{secs, text};

pub const ACCOUNT: &str = "machines@garden-test.iam.gserviceaccount.com";
pub const AUDIENCE: &str = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/garden/providers/garden";
/// Every workload's token that begins like this is accepted.
pub const SUBJECT_TOKEN: &str = "workload-token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LIFE: u64 = 3599;

fn new_token() -> String {
    format!("ya29.{:032x}", fastrand::u128(..))
}

fn demand(holds: bool, what: &str) -> Result<(), Refusal> {
    holds
        .then_some(())
        .ok_or_else(|| Refusal::new(400, "invalid_grant", format!("Invalid {what}.")))
}

impl Project {
    pub(super) fn grant_for_key(&mut self, request: &Request) -> Result<Value, Refusal> {
        demand(
            request.body["grantType"] == "urn:ietf:params:oauth:grant-type:jwt-bearer",
            "grant type",
        )?;
        let (signed, signature) =
            text(&request.body["assertion"]).rsplit_once('.').unwrap_or_default();
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap_or_default();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.settings.public_key);
        demand(key.verify(signed.as_bytes(), &decode(signature)).is_ok(), "JWT Signature")?;
        let claims = decode(signed.split('.').nth(1).unwrap_or_default());
        let claims: Value = serde_json::from_slice(&claims).unwrap_or_default();
        let [from, until] = ["iat", "exp"].map(|name| claims[name].as_i64().unwrap_or_default());
        demand(
            (from..until).contains(&Timestamp::now().as_second()) && until - from <= 3600,
            "JWT",
        )?;
        let expected = [ACCOUNT, SCOPE, "https://oauth2.googleapis.com/token"];
        demand(["iss", "scope", "aud"].map(|name| text(&claims[name])) == expected, "claims")?;
        Ok(self.grant())
    }

    pub(super) fn grant(&mut self) -> Value {
        let token = new_token();
        self.tokens.0.insert(token.clone());
        json!({"access_token": token, "expires_in": LIFE, "token_type": "Bearer"})
    }

    /// Only the workload whose token ends in `direct` has rights of its own.
    pub(super) fn exchange(&mut self, request: &Request) -> Result<Value, Refusal> {
        let field = |name: &str| text(&request.body[name]);
        let access_token = "urn:ietf:params:oauth:token-type:access_token";
        demand(
            field("grantType") == "urn:ietf:params:oauth:grant-type:token-exchange",
            "grant type",
        )?;
        demand(field("requestedTokenType") == access_token, "requested token type")?;
        demand(field("subjectTokenType") == "urn:ietf:params:oauth:token-type:jwt", "token type")?;
        demand(field("audience") == AUDIENCE && field("scope") == SCOPE, "audience or scope")?;
        let subject = field("subjectToken");
        demand(subject.starts_with(SUBJECT_TOKEN) && subject.trim() == subject, "subject token")?;
        let token = new_token();
        let tokens =
            if subject.ends_with("direct") { &mut self.tokens.0 } else { &mut self.tokens.1 };
        tokens.insert(token.clone());
        Ok(
            json!({"access_token": token, "expires_in": LIFE, "token_type": "Bearer", "issued_token_type": access_token}),
        )
    }

    pub(super) fn impersonate(&mut self, request: &Request) -> Result<Value, Refusal> {
        let is_known = request.bearer.as_ref().is_some_and(|token| self.tokens.1.contains(token));
        demand(is_known && request.parameter("serviceAccountsId") == ACCOUNT, "caller or account")?;
        demand(
            request.parameter("projectsId") == "-" && request.body["scope"] == json!([SCOPE]),
            "request",
        )?;
        let token = new_token();
        self.tokens.0.insert(token.clone());
        Ok(
            json!({"accessToken": token, "expireTime": format!("{:.0}", Timestamp::now() + secs(LIFE))}),
        )
    }

    pub(super) fn authenticate(&self, request: &Request) -> Result<(), Refusal> {
        let is_known = request.bearer.as_ref().is_some_and(|token| self.tokens.0.contains(token));
        is_known.then_some(()).ok_or_else(|| Refusal::new(401, "authError", "Invalid Credentials"))
    }
}
