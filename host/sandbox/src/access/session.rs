//! One set of credentials with its token, and one call's use of it.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rootstock_guest_sdk::{Error, Result};
use serde_json::Value;
use url::Url;

use super::login::Plan;
use super::places::{Passage, Places};
use super::token::Token;
use super::wire::Wire;
use crate::{Clients, Grants, HostPattern};

pub(super) struct Session {
    plan: Plan,
    /// The class's own cloud.
    endpoint: Option<HostPattern>,
    clients: Arc<Clients>,
    token: Mutex<Option<Arc<Token>>>,
    /// Held during a sign-in. Has the last that failed.
    signing_in: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Session {
    pub fn new(plan: Plan, endpoint: Option<&Url>, clients: Arc<Clients>) -> Self {
        let (token, signing_in) = Default::default();
        Self {
            plan,
            endpoint: endpoint.and_then(HostPattern::origin_of),
            clients,
            token,
            signing_in,
        }
    }

    /// One sign-in serves all who wait for it, however it ends.
    async fn token(&self, grants: &Grants) -> Result<Arc<Token>> {
        let arrived = Instant::now();
        let held = |is_past: fn(&Token, Instant) -> bool| {
            self.token.lock().clone().filter(|token| !is_past(token, Instant::now()))
        };
        if let Some(token) = held(Token::is_due) {
            return Ok(token);
        }
        let mut failure = self.signing_in.lock().await;
        if let Some(token) = held(Token::is_due) {
            return Ok(token);
        }
        let error = match (&*failure, &self.plan.login) {
            (Some((at, error)), _) if *at > arrived => error.clone(),
            (_, None) => Error::internal("the class has no credentials for the host to hold"),
            (_, Some(login)) => {
                match login.sign_in(&Wire::new(&self.clients, grants, self.endpoint.as_ref())).await
                {
                    Ok(token) => return Ok(self.token.lock().insert(token.into()).clone()),
                    Err(error) => {
                        failure.insert((Instant::now(), error.context("signing in"))).1.clone()
                    }
                }
            }
        };
        held(Token::has_ended).ok_or(error)
    }
}

/// What one call may reach with its class's credentials.
pub(crate) struct Pass {
    session: Arc<Session>,
    places: Places,
    /// The origins of the class's own cloud, which need no grant.
    pub own: Vec<HostPattern>,
    /// For the class's extensions.
    pub facts: Vec<(String, String)>,
}

impl Pass {
    pub(super) fn new(session: Arc<Session>) -> Self {
        let (places, own) = (session.plan.places.clone(), Vec::from_iter(session.endpoint.clone()));
        Self { session, places, own, facts: Vec::new() }
    }

    /// Signs in before the call, whose driver needs to know where the services are.
    pub async fn with_catalog(mut self, grants: &Grants) -> Result<Self> {
        let token = self.token(grants).await?;
        self.own.extend(token.catalog.iter().filter_map(|(url, _)| HostPattern::origin_of(url)));
        self.places.apis.clone_from(&token.catalog);
        let entry = |(url, service): &(Url, String)| {
            (service.clone(), url.as_str().trim_end_matches('/').to_owned())
        };
        self.facts.push((
            "catalog".into(),
            Value::from_iter(token.catalog.iter().map(entry)).to_string(),
        ));
        self.facts.extend(token.project_id.clone().map(|id| ("project-id".into(), id)));
        Ok(self)
    }

    pub fn passage(&self, url: &Url, body: &[u8]) -> Passage<'_> {
        self.places.passage(url, body)
    }

    /// For the API and the class's own cloud. Its TLS settings are for no other host.
    pub fn clients(&self) -> &Clients {
        &self.session.clients
    }

    pub async fn token(&self, grants: &Grants) -> Result<Arc<Token>> {
        self.session.token(grants).await
    }

    /// Drops the token, unless `refused` names one that has been replaced since.
    pub fn forget(&self, refused: Option<&Arc<Token>>) {
        self.session.token.lock().take_if(|held| refused.is_none_or(|it| Arc::ptr_eq(held, it)));
    }
}
