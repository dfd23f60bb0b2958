//! One driver's declaration, and the sessions of the classes that it serves.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rootstock_guest_sdk::{Access, Code, Error, Scheme};

use super::keys::Keys;
use super::login::static_header;
use super::session::{Pass, Session};
use super::view::{Entries, view};
use super::{aws, google, keystone, oauth, own_cloud};
use crate::types::{Class, Problem};
use crate::{Clients, Grants};

const IDLE_LIFE: Duration = Duration::from_hours(1);
/// With these a driver could make credentials of its own.
const TOKEN_SERVICES: [&str; 3] = ["sts", "iam", "identity"];

#[derive(Default)]
pub(crate) struct Keeper {
    pub access: Access,
    sessions: Mutex<HashMap<Key, (Instant, Arc<Session>)>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    credentials: [u8; 32],
    selection: Option<String>,
    /// Classes share a token, but never the connections to a cloud of their own.
    class: Option<String>,
}

impl Keeper {
    /// From the extension `access`.
    pub fn declared(json: &str) -> Result<Self, String> {
        let access: Access = match json {
            "" => Access::default(),
            _ => serde_json::from_str(json)
                .map_err(|error| format!("its access is not understood: {error}"))?,
        };
        match &access.scheme {
            Scheme::SigV4 { services } | Scheme::Keystone { services }
                if services.iter().any(|it| TOKEN_SERVICES.contains(&&*it.to_lowercase())) =>
            {
                Err("its access names a token service, which no driver may call".into())
            }
            Scheme::Header { name, .. } if name.parse::<http::HeaderName>().is_err() => {
                Err("its access names no valid header".into())
            }
            _ => Ok(Self { access, sessions: Mutex::default() }),
        }
    }

    pub fn view(&self, secret: &Entries, is_overlay: bool) -> Entries {
        view(&self.access, secret, is_overlay)
    }

    /// What keeps the host from using the class's Secret.
    pub fn problems(&self, class: &Class, grants: &Grants, clients: &Arc<Clients>) -> Vec<Problem> {
        session(Keys::new(&self.access, class, grants), clients).err().unwrap_or_default()
    }

    /// None if the driver has declared nothing. `credentials` stands for the Secret and the grants.
    pub fn pass(
        &self,
        class: &Class,
        grants: &Grants,
        credentials: [u8; 32],
        clients: &Arc<Clients>,
    ) -> Result<Option<Pass>, Error> {
        if self.access == Access::default() {
            return Ok(None);
        }
        let keys = Keys::new(&self.access, class, grants);
        let class = own_cloud::is_named(&keys).then(|| class.name.clone());
        let (key, now) =
            (Key { credentials, selection: keys.selection.clone(), class }, Instant::now());
        let mut sessions = self.sessions.lock();
        let session = match sessions.remove(&key) {
            Some((_, session)) => session,
            None => {
                sessions.retain(|_, (used, _)| now < *used + IDLE_LIFE);
                session(keys, clients).map_err(invalid)?.into()
            }
        };
        sessions.insert(key, (now, session.clone()));
        Ok(Some(Pass::new(session)))
    }

    /// Its driver can do nothing before the host has signed in.
    pub fn has_catalog(&self) -> bool {
        matches!(self.access.scheme, Scheme::Keystone { .. })
    }
}

fn session(mut keys: Keys, shared: &Arc<Clients>) -> Result<Session, Vec<Problem>> {
    let (access, keys) = (keys.access, &mut keys);
    let (endpoint, tls) = (own_cloud::endpoint(keys), own_cloud::tls(keys));
    let endpoint = endpoint.as_ref();
    let plan = match &access.scheme {
        Scheme::Own => None,
        Scheme::SigV4 { services } => aws::plan(keys, endpoint, services),
        Scheme::OAuth2 => oauth::plan(keys, endpoint),
        Scheme::Google => google::plan(keys, endpoint),
        Scheme::Keystone { services } => keystone::plan(keys, endpoint, services),
        Scheme::Header { name, prefix } => static_header(keys, endpoint, name, prefix),
    };
    let apart = own_cloud::is_named(keys).then(|| shared.apart(tls)).transpose();
    let apart = apart.map_err(|error| keys.fault_at("secret", &error.to_string()));
    match apart {
        Ok(apart) if keys.problems.is_empty() => Ok(Session::new(
            plan.unwrap_or_default(),
            endpoint,
            apart.map_or_else(|| shared.clone(), Arc::new),
        )),
        _ => Err(std::mem::take(&mut keys.problems)),
    }
}

fn invalid(problems: Vec<Problem>) -> Error {
    let lines = problems.iter().map(|it| format!("{}: {}", it.path, it.message));
    Error::new(Code::InvalidArgument, Vec::from_iter(lines).join("; "))
}
