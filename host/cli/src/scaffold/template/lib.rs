//! The __NAME__ driver for rootstock.

#[cfg(test)]
mod tests;

use std::time::Duration;

use rootstock_guest_sdk::{
    Access, Address, Api, Class, Code, Context, CreateStep, DeleteStep, Description, Driver, Error,
    Launch, ListedMachine, Machine, Method, Request, Response, Result, Role, Scheme, Validation,
    Vm, VmState, all_pages, encoding,
};
use serde::Deserialize;
use serde_json::json;

const PROVIDER: &str = "__NAME__";
/// The operator can replace it with `API_URL` in the driver's `env`.
const API_URL: &str = "https://api.__NAME__.invalid";

pub struct Cloud;

rootstock_guest_sdk::export!(Cloud);

/// A class's `providerSpec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    /// Marks this cluster's servers, among others in the account.
    cluster: String,
    image: String,
    size: String,
}

impl Driver for Cloud {
    fn describe() -> Description {
        // The host keeps the token, and puts it on each request to the API.
        let bearer = Scheme::Header { name: "authorization".into(), prefix: "Bearer ".into() };
        let access = Access::new(bearer)
            .with_key(Role::Token, &["apiToken"])
            .with_api(Api::new(API_URL).with_url_variable("API_URL"));
        Description::new(PROVIDER, env!("CARGO_PKG_VERSION"))
            .with_hosts([API_URL])
            .with_access(access)
            // Only if the cloud honours the idempotency key, or has unique names.
            .with_repeatable_launch()
    }

    fn validate(_context: &Context, class: &Class) -> Validation {
        let mut validation = Validation::new();
        let spec: Spec = validation.read_spec(class).unwrap_or_default();
        validation.require("providerSpec.cluster", &spec.cluster);
        validation.require("providerSpec.image", &spec.image);
        validation.require("providerSpec.size", &spec.size);
        validation
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        // A Machine that has an ID is only followed, never launched again.
        if machine.provider_id.is_some() {
            let wait = CreateStep::again(Duration::from_secs(2));
            return Ok(Self::status(context, class, machine)?.map_or(wait, CreateStep::done));
        }
        Self::validate(context, class).into_result()?;
        if !launch.known_absent
            && let Some(vm) = Self::status(context, class, machine)?
        {
            return Ok(CreateStep::done(vm));
        }
        let spec: Spec = class.spec()?;
        let body = json!({
            "name": machine.name,
            "cluster": spec.cluster,
            "image": spec.image,
            "size": spec.size,
            "userData": encoding::base64(&launch.user_data),
        });
        // A lookup can miss a new server. It is this key that rules out a second one.
        let request = request(context, Method::Post, "/servers")
            .with_header("idempotency-key", &machine.idempotency_key)
            .with_json(&body);
        let response = context.send(&request)?;
        match response.status {
            200..300 => Ok(CreateStep::done(response.json::<Server>()?.vm())),
            507 => Err(response.error().with_code(Code::ResourceExhausted).nothing_done()),
            400 | 401 | 403 | 429 => Err(response.error().nothing_done()),
            _ => Err(response.error()),
        }
    }

    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        if let Some(id) = machine.vm_id()? {
            let response = on_server(context, Method::Get, id)?;
            return response.map(|response| Ok(response.json::<Server>()?.vm())).transpose();
        }
        match &servers(context, class, Some(&machine.name))?[..] {
            [] => Ok(None),
            [server] => Ok(Some(server.vm())),
            several => Err(Error::several(several.iter().map(|s| provider_id(&s.id)).collect())),
        }
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        // With an ID, never go by name: an orphan may bear a live Machine's.
        let ids = match machine.vm_id()? {
            Some(id) => vec![id.to_owned()],
            None => {
                servers(context, class, Some(&machine.name))?.into_iter().map(|s| s.id).collect()
            }
        };
        let mut deleted = Vec::new();
        for id in ids {
            if on_server(context, Method::Delete, &id)?.is_some() {
                deleted.push(provider_id(&id));
            }
        }
        Ok(if deleted.is_empty() {
            DeleteStep::nothing_found()
        } else {
            DeleteStep::deleted(deleted)
        })
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        let entry = |server: Server| {
            ListedMachine::new(provider_id(&server.id), &server.name, server.state())
                .with_created_at(encoding::parse_timestamp(&server.created_at))
        };
        Ok(servers(context, class, None)?.into_iter().map(entry).collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Server {
    id: String,
    name: String,
    state: String,
    created_at: String,
    address: Option<String>,
}

impl Server {
    fn state(&self) -> VmState {
        match self.state.as_str() {
            "starting" => VmState::Starting,
            "stopped" => VmState::Stopped,
            "deleted" => VmState::Terminal,
            // A state that is new to the driver must not get a server replaced.
            _ => VmState::Running,
        }
    }

    fn vm(&self) -> Vm {
        let addresses = self.address.iter().map(|address| Address::new("InternalIP", address));
        Vm::new(provider_id(&self.id), self.state())
            .with_node_name(&self.name)
            .with_addresses(addresses.collect())
    }
}

/// Its last segment must be that of the Node's provider ID.
fn provider_id(server_id: &str) -> String {
    format!("{PROVIDER}:///{server_id}")
}

fn request(context: &Context, method: Method, path: &str) -> Request {
    Request::new(method, context.env("API_URL").unwrap_or_else(|| API_URL.into()) + path)
}

/// `None` only if the cloud says that there is no such server.
fn on_server(context: &Context, method: Method, id: &str) -> Result<Option<Response>> {
    let path = format!("/servers/{}", encoding::escape(id));
    let response = context.send(&request(context, method, &path))?;
    if response.status == 404 { Ok(None) } else { response.error_for_status().map(Some) }
}

/// All pages of the cluster's servers, or an error.
fn servers(context: &Context, class: &Class, name: Option<&str>) -> Result<Vec<Server>> {
    /// Reading no more of the spec keeps deletion working while other fields are wrong.
    #[derive(Deserialize)]
    struct Scope {
        cluster: String,
    }
    #[derive(Deserialize)]
    struct Page {
        servers: Vec<Server>,
        next: Option<String>,
    }
    let Scope { cluster } = class.spec()?;
    if cluster.trim().is_empty() {
        return Err(Error::invalid("providerSpec.cluster", "is required"));
    }
    let mut first = request(context, Method::Get, "/servers").with_query("cluster", &cluster);
    if let Some(name) = name {
        first = first.with_query("name", name);
    }
    all_pages(|after| {
        let request = after.iter().fold(first.clone(), |it, after| it.with_query("after", after));
        let page: Page = context.send(&request)?.error_for_status()?.json()?;
        Ok((page.servers, page.next))
    })
}
