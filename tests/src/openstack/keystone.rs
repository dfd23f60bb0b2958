//! Signing in, and the catalog.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::project::{PROJECT, REGION, new_id};
use super::request::{Outcome, Reply};

pub const PASSWORD: &str = "hush-password";
/// The ID, name and secret of an application credential of the user `gardener`.
pub const APPLICATION_CREDENTIAL: [&str; 3] = ["5a5a5a5a5a5a", "machines", "hush-credential"];
/// The ID, and the name too, of a project that is the same user's.
pub const OTHER_PROJECT: &str = "another-project";

#[derive(Default)]
pub(super) struct Keystone {
    pub url: String,
    /// With their projects.
    pub tokens: BTreeMap<String, &'static str>,
    pub lacks_cinder: bool,
}

pub(super) fn unauthorized() -> Refusal {
    Refusal::new(401, "error", "The request you have made requires authentication.")
}

impl Keystone {
    pub fn sign_in(&mut self, auth: &Value) -> Outcome {
        let project = project_of(auth).ok_or_else(unauthorized)?;
        let service = |kind: &str, path: &str| {
            let at = |interface, region, origin: &str| json!({"interface": interface, "region": region, "url": format!("{origin}/{path}")});
            let endpoints = [
                at("internal", REGION, "http://internal.invalid"),
                at("public", "south", &format!("{}/south", self.url)),
                at("public", REGION, &self.url),
            ];
            json!({"type": kind, "endpoints": endpoints})
        };
        let mut catalog = vec![
            service("identity", "identity"),
            service("compute", "compute/v2.1"),
            service("network", "network/"),
            service("image", "image"),
        ];
        catalog.extend(
            (!self.lacks_cinder).then(|| service("volumev3", &format!("volume/v3/{project}"))),
        );
        let expiry = format!("{:.6}", Timestamp::now() + Duration::from_hours(1));
        let facts = json!({"expires_at": expiry, "project": {"id": project}, "catalog": catalog});
        let token = new_id();
        self.tokens.insert(token.clone(), project);
        Ok(Reply { status: 201, body: json!({"token": facts}), token: Some(token) })
    }
}

/// The user `gardener` and the projects are in the domain `garden`, and `visitor` is in `guests`.
fn project_of(auth: &Value) -> Option<&'static str> {
    let is_in = |it: &Value, domain: &str| {
        it["domain"] == json!({"name": domain})
            || it["domain"] == json!({"id": format!("{domain}-id")})
    };
    let is_user = |user: &Value| match user["name"].as_str() {
        Some("gardener") => is_in(user, "garden"),
        Some("visitor") => is_in(user, "guests"),
        _ => false,
    };
    let (identity, [id, name, secret]) = (&auth["identity"], APPLICATION_CREDENTIAL);
    if identity["methods"] == json!(["application_credential"]) {
        let given = &identity["application_credential"];
        let is_known = given["id"] == id || (given["name"] == name && is_user(&given["user"]));
        return (is_known && given["secret"] == secret && auth["scope"].is_null())
            .then_some(PROJECT);
    }
    let (user, project) = (&identity["password"]["user"], &auth["scope"]["project"]);
    let is_scope =
        |id, name| project["id"] == id || (project["name"] == name && is_in(project, "garden"));
    let projects = [(PROJECT, "shoots"), (OTHER_PROJECT, OTHER_PROJECT)];
    let (id, _) = projects.into_iter().find(|(id, name)| is_scope(*id, *name))?;
    (identity["methods"] == json!(["password"]) && is_user(user) && user["password"] == PASSWORD)
        .then_some(id)
}
