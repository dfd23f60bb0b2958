//! Reads a class's Secret by the roles that its driver has declared, and collects what is wrong.

use rootstock_guest_sdk::{Access, Api, Role};
use serde_json::Value;
use url::Url;

use super::view::{Entries, POD_IDENTITY};
use crate::types::{Class, Problem};
use crate::{Grants, PodIdentity};

const NOT_TEXT: &str =
    "is not text; under `data` a value must be in base64, and under `stringData` plain";

pub(super) struct Keys<'a> {
    pub access: &'a Access,
    pub grants: &'a Grants,
    /// The value of the declared field of `providerSpec`.
    pub selection: Option<String>,
    pub problems: Vec<Problem>,
    secret: &'a Entries,
}

impl<'a> Keys<'a> {
    pub fn new(access: &'a Access, class: &'a Class, grants: &'a Grants) -> Self {
        let selection = select(&class.provider_spec, &access.selector);
        Self { access, grants, selection, problems: Vec::new(), secret: &class.secret }
    }

    /// Trimmed, and without the mark that some editors begin a file with.
    pub fn text(&mut self, role: Role) -> Option<&'a str> {
        let (key, value) = self.entry(role)?;
        let text = str::from_utf8(value).ok();
        if text.is_none() {
            self.fault_at(&format!("secret.{key}"), NOT_TEXT);
        }
        Some(text.unwrap_or_default().trim_start_matches('\u{feff}').trim())
    }

    /// Empty, with a problem, if it is missing.
    pub fn require(&mut self, role: Role) -> String {
        let text = self.text(role);
        if text.is_none() {
            self.fault(role, &format!("is required{}", self.aliases(role)));
        }
        text.unwrap_or_default().to_owned()
    }

    pub fn require_for_header(&mut self, role: Role) -> String {
        let text = self.require(role);
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            self.fault(role, "must be printable ASCII without spaces");
        }
        text
    }

    pub fn has(&self, role: Role) -> bool {
        self.entry(role).is_some()
    }

    /// Even with a blank value.
    pub fn names(&self, role: Role) -> bool {
        self.keys(role).iter().any(|key| self.value(key).is_some())
    }

    /// Its key, with its aliases.
    pub fn title(&self, role: Role) -> String {
        format!("{}{}", self.name(role), self.aliases(role))
    }

    pub fn name(&self, role: Role) -> String {
        let key = self.entry(role).map(|(key, _)| key).or(self.keys(role).first());
        key.cloned().unwrap_or_else(|| format!("{role:?}"))
    }

    pub fn fault(&mut self, role: Role, message: &str) {
        self.fault_at(&format!("secret.{}", self.name(role)), message);
    }

    /// The first fault of a path is the cause of any other.
    pub fn fault_at(&mut self, path: &str, message: &str) {
        if !self.problems.iter().any(|problem| problem.path == path) {
            let (path, message) = (path.to_owned(), message.to_owned());
            self.problems.push(Problem { path, message, extensions: Vec::new() });
        }
    }

    pub fn url(&mut self, path: &str, text: &str) -> Option<Url> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let url = Url::parse(text.trim()).ok().filter(is_plain);
        if url.is_none() {
            self.fault_at(path, "is not a URL such as https://cloud.example");
        }
        url
    }

    /// The operator's value for the driver.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.grants.env.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// None for a name that the driver does not know, which is the driver's to report.
    pub fn api(&self) -> Option<&'a Api> {
        let is_named = |api: &&Api| {
            api.name.is_empty() || self.selection.as_ref().is_none_or(|name| *name == api.name)
        };
        self.access.apis.iter().find(is_named)
    }

    /// The one of `fitting` that the class asks for. Any other wish is a problem, never a fallback.
    pub fn pod_identity(&mut self, fitting: &[PodIdentity]) -> Option<PodIdentity> {
        let asked =
            self.value(POD_IDENTITY).map(|it| it.trim_ascii()).filter(|it| !it.is_empty())?;
        let found = fitting.iter().copied().find(|it| it.to_string().as_bytes() == asked);
        let is_rival =
            |role: &Role| (role.is_secret() || *role == Role::TokenFile) && self.has(*role);
        let fault = match (found, self.access.keys.keys().copied().find(is_rival)) {
            (None, _) if fitting.is_empty() => "is not offered for this provider".to_owned(),
            (None, _) => {
                format!(
                    "must be one of {}",
                    Vec::from_iter(fitting.iter().map(ToString::to_string)).join(", ")
                )
            }
            (Some(it), _) if !self.grants.pod.allowed.contains(&it) => {
                "needs the controller's flag --driver-pod-identity to allow it".to_owned()
            }
            (_, Some(role)) => format!("cannot be set beside {}", self.name(role)),
            // Whoever writes the Secret could have the pod's token sent to their own server.
            _ if [Role::Endpoint, Role::Ca, Role::Insecure].iter().any(|role| self.has(*role)) => {
                "cannot be used with a class's own cloud".to_owned()
            }
            _ => return found,
        };
        self.fault_at(&format!("secret.{POD_IDENTITY}"), &fault);
        found.or(fitting.first().copied())
    }

    /// Empty, with a problem, if the pod lacks it.
    pub fn pod_variable(&mut self, name: &str) -> String {
        let value = self.grants.pod.variable(name);
        if value.is_none() {
            self.fault_at(
                &format!("secret.{POD_IDENTITY}"),
                &format!("needs {name} in the controller's pod"),
            );
        }
        value.unwrap_or_default().to_owned()
    }

    fn aliases(&self, role: Role) -> String {
        match self.keys(role) {
            [] | [_] => String::new(),
            [_, aliases @ ..] => format!(" (or {})", aliases.join(", ")),
        }
    }

    fn keys(&self, role: Role) -> &'a [String] {
        self.access.keys.get(&role).map_or(&[], Vec::as_slice)
    }

    fn value(&self, key: &str) -> Option<&'a Vec<u8>> {
        self.secret.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    fn entry(&self, role: Role) -> Option<(&'a String, &'a Vec<u8>)> {
        let mut entries = self.keys(role).iter().filter_map(|key| Some((key, self.value(key)?)));
        entries.find(|(_, value)| !value.trim_ascii().is_empty())
    }
}

/// Names match as the SDK matches them: ignoring case, but the exact one first.
fn select(spec: &str, path: &str) -> Option<String> {
    let spec: Value = serde_json::from_str(Some(spec).filter(|_| !path.is_empty())?).ok()?;
    let found = path.split('.').try_fold(&spec, |object, name| {
        let mut set = object.as_object()?.iter().filter(|(_, value)| !value.is_null());
        let exact = set.clone().find(|(key, _)| *key == name);
        Some(exact.or_else(|| set.find(|(key, _)| key.eq_ignore_ascii_case(name)))?.1)
    });
    found?.as_str().map(str::to_owned)
}
