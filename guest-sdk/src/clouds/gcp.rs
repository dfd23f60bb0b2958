//! Where a GCP class's VMs are, and calls to Compute Engine, which the host authenticates.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use crate::encoding::escape;
use crate::json::{items, text};
use crate::{Class, Context, Error, Machine, Method, Request, Response, Result};

pub const COMPUTE: &str = "https://compute.googleapis.com/compute/v1/";
/// The operator's variable that replaces [`COMPUTE`]. It has the name that gcloud uses.
pub const ENDPOINT_VARIABLE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE";
/// The Secret's key for Google's credentials file, and its aliases.
pub const CREDENTIALS: &[&str] =
    &["serviceAccountJSON", "serviceaccount.json", "credentialsConfig"];
/// The Secret's key for the project, where that file names none.
pub const PROJECT: &str = "projectID";
pub const NAME_RULE: &str = "must be up to 63 of a-z, 0-9 and -, with a letter first and no - last";

const RATE_LIMITS: [&str; 3] =
    ["rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"];
const CONCURRENCY_LIMIT: &str = "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED";
const RESOURCE_RATE_LIMIT: &str = "RESOURCE_OPERATION_RATE_EXCEEDED";

/// Whether a VM, a zone or a network can be called so. Such a name is plain text in a URL and in a
/// filter's pattern.
pub fn is_name(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// An old project's ID begins with a domain and a colon.
fn is_project(id: &str) -> bool {
    id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b':'))
}

/// The project of a class, or the path of the Secret's key that is at fault, and why.
pub fn project(class: &Class) -> Result<String, (String, &'static str)> {
    let file = CREDENTIALS.iter().find_map(|key| Some((*key, class.secret.text(key)?)));
    let (mut key, mut id) = (PROJECT, class.secret.text(PROJECT).unwrap_or_default().to_owned());
    if let Some((name, file)) = file {
        let unreadable = |_| (format!("secret.{name}"), "must be a JSON object");
        let file: Value = serde_json::from_str(file).map_err(unreadable)?;
        if !text(&file, "/project_id").trim().is_empty() {
            (key, id) = (name, text(&file, "/project_id").to_owned());
        }
    }
    match id.trim_start_matches('\u{feff}').trim() {
        "" => {
            Err((format!("secret.{key}"), "is required unless the credentials have a project_id"))
        }
        id if is_project(id) => Ok(id.to_owned()),
        _ => Err((format!("secret.{key}"), "must give the project's ID, such as my-project-123")),
    }
}

/// One zone of one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub project: String,
    pub name: String,
}

impl Zone {
    pub fn of_class(class: &Class) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Located {
            zone: String,
        }
        let Located { zone } = class.spec()?;
        if !is_name(&zone) {
            return Err(Error::invalid("providerSpec.zone", NAME_RULE));
        }
        let project = project(class).map_err(|(path, fault)| Error::invalid(&path, fault))?;
        Ok(Self { project, name: zone })
    }

    /// The zone and the name of a Machine's VM. A provider ID outweighs the class, which may have
    /// been edited since.
    pub fn of_machine<'a>(class: &Class, machine: &'a Machine) -> Result<(Self, &'a str)> {
        let Some(id) = &machine.provider_id else {
            return Ok((Self::of_class(class)?, &machine.name));
        };
        // A Machine's has three slashes, and a Node's two.
        let path = id.strip_prefix("gce:///").or(id.strip_prefix("gce://")).unwrap_or_default();
        match path.split('/').collect::<Vec<_>>()[..] {
            [project, zone, name] if is_project(project) && is_name(zone) && is_name(name) => {
                Ok((Self { project: project.into(), name: zone.into() }, name))
            }
            _ => {
                Err(Error::invalid("providerID", format!("\"{id}\" is not gce:///PROJECT/ZONE/VM")))
            }
        }
    }

    pub fn provider_id(&self, vm: &str) -> String {
        format!("gce:///{}/{}/{vm}", self.project, self.name)
    }

    /// `path` is below the zone, and escaped already.
    pub fn url(&self, context: &Context, path: &str) -> String {
        let set = context.env(ENDPOINT_VARIABLE);
        let api = set.as_deref().unwrap_or(COMPUTE).trim().trim_end_matches('/');
        format!("{api}/projects/{}/zones/{}/{path}", escape(&self.project), escape(&self.name))
    }
}

/// Every reason and code that the `error` of a refusal or of a failed operation gives.
pub fn reasons(body: &Value) -> Vec<&str> {
    let entries = items(body, "/error/errors").iter().chain(items(body, "/error/details"));
    let words = entries.flat_map(|entry| [text(entry, "/reason"), text(entry, "/code")]);
    words.filter(|word| !word.is_empty()).collect()
}

/// The error for these [`reasons`], if they say that calls come too fast. That comes as a 403, and
/// looks like a missing right or a quota.
pub fn throttling(reasons: &[&str], message: &str, now: SystemTime) -> Option<Error> {
    if reasons.contains(&CONCURRENCY_LIMIT) || reasons.contains(&RESOURCE_RATE_LIMIT) {
        return Some(Error::throttled(message));
    }
    // These allowances are refilled at each full minute.
    let second = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() % 60;
    let is_limited = reasons.iter().any(|reason| RATE_LIMITS.contains(reason));
    is_limited.then(|| Error::throttled(message).with_retry_after(Duration::from_secs(60 - second)))
}

/// Calls Compute Engine in the zone of the Machine's VM. `path` is below the zone, and escaped already.
///
/// ```
/// # use rootstock_guest_sdk::{Class, Machine, Method, Response, clouds::gcp, testing::TestHost};
/// # let (class, machine) = (Class::default(), Machine::new("vm").with_provider_id("gce:///p/z/vm"));
/// # let (host, url) = (TestHost::new(), "googleapis.com/compute/v1/projects/p/zones/z/instances/vm?");
/// # let context = &host.expect(Method::Get, url, Response::new(200, "{}")).context();
/// gcp::compute(context, &class, &machine, Method::Get, "instances/vm?fields=status", None)?;
/// # Ok::<(), rootstock_guest_sdk::Error>(())
/// ```
pub fn compute(
    context: &Context,
    class: &Class,
    machine: &Machine,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<Response> {
    let url = Zone::of_machine(class, machine)?.0.url(context, path);
    let request = body.into_iter().fold(Request::new(method, url), Request::with_json);
    let response = context.send(&request)?;
    if response.is_success() {
        return Ok(response);
    }
    let (body, error) =
        (serde_json::from_slice(&response.body).unwrap_or_default(), response.error());
    Err(throttling(&reasons(&body), &error.message, context.now()).unwrap_or(error))
}
