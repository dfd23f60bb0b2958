//! What proves who is asking, and putting it on a request.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use rootstock_guest_sdk::encoding::{escape, parse_timestamp};
use url::Url;

const RENEWAL_MARGIN: Duration = Duration::from_mins(5);
/// Also for a token that names no end, or one that has passed by this machine's clock.
const SHORTEST_LIFE: Duration = Duration::from_mins(1);
const LONGEST_LIFE: Duration = Duration::from_hours(24);

pub(crate) struct Token {
    proof: Proof,
    /// When to renew it, and when it ends. None if it comes straight from the Secret.
    life: Option<(Instant, Instant)>,
    /// What must not come back to the driver in a reply.
    pub secrets: Vec<String>,
    /// Keystone's: the services' types and URLs.
    pub(super) catalog: Vec<(Url, String)>,
    pub(super) project_id: Option<String>,
}

enum Proof {
    Header { name: HeaderName, value: String },
    Aws { credentials: Credentials, region: String },
}

impl Token {
    pub(super) fn header(name: HeaderName, prefix: &str, token: &str) -> Self {
        Self::new(Proof::Header { name, value: format!("{prefix}{token}") }, Some(token))
    }

    pub(super) fn bearer(token: &str) -> Self {
        Self::header(header::AUTHORIZATION, "Bearer ", token)
    }

    pub(super) fn aws(region: &str, key_id: &str, secret: &str, session: Option<&str>) -> Self {
        let credentials =
            Credentials::new(key_id, secret, session.map(str::to_owned), None, "rootstock");
        Self::new(Proof::Aws { credentials, region: region.to_owned() }, session)
    }

    fn new(proof: Proof, sent: Option<&str>) -> Self {
        let forms = |token: &str| [token.to_owned(), escape(token), token.replace('/', "\\/")];
        let mut secrets =
            Vec::from_iter(sent.filter(|it| !it.is_empty()).into_iter().flat_map(forms));
        secrets.sort();
        secrets.dedup();
        Self { proof, life: None, secrets, catalog: Vec::new(), project_id: None }
    }

    pub(super) fn lasting(self, lifetime: Duration) -> Self {
        let lifetime = lifetime.clamp(SHORTEST_LIFE, LONGEST_LIFE);
        let end = Instant::now() + lifetime;
        Self { life: Some((end - RENEWAL_MARGIN.min(lifetime / 2), end)), ..self }
    }

    /// `end` is in RFC 3339.
    pub(super) fn until(self, end: &str) -> Self {
        let left =
            parse_timestamp(end.trim()).and_then(|end| end.duration_since(SystemTime::now()).ok());
        self.lasting(left.unwrap_or_default())
    }

    pub fn is_renewable(&self) -> bool {
        self.life.is_some()
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.life.is_some_and(|(renewal, _)| now >= renewal)
    }

    pub(super) fn has_ended(&self, now: Instant) -> bool {
        self.life.is_some_and(|(_, end)| now >= end)
    }

    /// Replaces whatever the driver has put in the same headers.
    pub fn prove(
        &self,
        service: &str,
        method: &Method,
        url: &Url,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<()> {
        let set = |headers: &mut HeaderMap, name: HeaderName, value: &str| {
            let mut value = HeaderValue::from_str(value)?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok(())
        };
        let (credentials, region) = match &self.proof {
            Proof::Header { name, value } => return set(headers, name.clone(), value),
            Proof::Aws { credentials, region } => (credentials, region),
        };
        headers.remove("x-amz-date");
        headers.remove("x-amz-security-token");
        let identity = credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(region).name(service);
        let params = params.time(SystemTime::now()).settings(SigningSettings::default()).build()?;
        let signed = headers.iter().filter(|(name, _)| name.as_str().starts_with("x-amz-"));
        let signed = signed.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let request =
            SignableRequest::new(method.as_str(), url.as_str(), signed, SignableBody::Bytes(body))?;
        let signature = sign(request, &params.into())?;
        signature
            .output()
            .headers()
            .try_for_each(|(name, value)| set(headers, name.parse()?, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_renewed_five_minutes_early_or_at_half_a_short_life() {
        for (lifetime, renewal) in [(3600, 3300), (240, 120), (0, 30)] {
            let token = Token::bearer("t").lasting(Duration::from_secs(lifetime));
            let (due, end) = token.life.unwrap();
            assert_eq!((end - due).as_secs(), lifetime.max(60) - renewal);
            assert!(token.is_due(due) && !token.has_ended(due) && token.has_ended(end));
        }
    }
}
