//! The IDs behind a class's names, kept for a few minutes.

use std::time::Duration;

use rootstock_guest_sdk::{
    Code, Error, Method, Request, Result,
    clouds::openstack::project_id,
    json::{items, text},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Service},
    spec::path,
};

const KEPT_FOR: Duration = Duration::from_mins(5);

pub struct Flavor {
    pub id: String,
    pub name: String,
    pub disk_size: i64,
}

pub struct Network {
    pub id: String,
    /// The field of the class that names it.
    pub field: String,
    pub carries_pods: bool,
}

/// After a refusal that may be due to an ID that has gone.
pub fn forget_all(api: &Api) {
    let generation = Value::from(generation(api) + 1);
    api.context.cache_put("generation", &generation, KEPT_FOR * 2);
}

fn generation(api: &Api) -> u64 {
    api.context.cache_get::<Value>("generation").and_then(|it| it.as_u64()).unwrap_or_default()
}

fn cached(api: &Api, subject: &str, fetch: &dyn Fn() -> Result<Value>) -> Result<Value> {
    let key = format!("{}/{}/{subject}", generation(api), api.spec.region);
    api.context.cached(&key, KEPT_FOR, fetch)
}

pub fn flavors(api: &Api) -> Result<Vec<Flavor>> {
    let all = cached(api, "flavors", &|| {
        let request = api.request(Method::Get, Service::Compute, &["flavors", "detail"])?;
        Ok(api.all("flavors", &request, |it| json!([it["id"], it["name"], it["disk"]]))?.into())
    })?;
    let read = |flavor: &Value| Flavor {
        id: text(flavor, "/0").into(),
        name: text(flavor, "/1").into(),
        disk_size: flavor[2].as_i64().unwrap_or_default(),
    };
    Ok(items(&all, "").iter().map(read).collect())
}

pub fn flavor(api: &Api) -> Result<Flavor> {
    let (name, mut found) = (&api.spec.flavor_name, flavors(api)?);
    found.retain(|flavor| flavor.name == *name);
    // On this code the autoscaler turns to another pool.
    let code = if found.is_empty() { Code::ResourceExhausted } else { Code::InvalidArgument };
    only(found, "flavorName", name).map_err(|error| {
        forget_all(api);
        error.with_code(code)
    })
}

pub fn image(api: &Api) -> Result<String> {
    let name = &api.spec.image_name;
    if !api.spec.image_id.is_empty() {
        return Ok(api.spec.image_id.clone());
    }
    // Glance takes what precedes a colon for an operator.
    let filter = if name.contains(':') { format!("eq:{name}") } else { name.clone() };
    let request = api.request(Method::Get, Service::Image, &["images"])?;
    id_of(api, "images", &request.with_query("name", &filter), "imageName", name)
}

pub fn security_groups(api: &Api) -> Result<Vec<String>> {
    let request = api.request(Method::Get, Service::Network, &["security-groups"])?;
    let mut ids = Vec::new();
    for (index, name) in api.spec.security_groups.iter().enumerate() {
        let (request, field) = (request.clone(), format!("securityGroups[{index}]"));
        let id =
            match id_of(api, "security_groups", &request.with_query("name", name), &field, name) {
                // Nova takes an ID too, so classes without subnets may have one.
                Err(error) if error.code == Code::InvalidArgument && is_uuid(name) => name.clone(),
                outcome => outcome?,
            };
        ids.extend((!ids.contains(&id)).then_some(id));
    }
    Ok(ids)
}

pub fn networks(api: &Api) -> Result<Vec<Network>> {
    if !api.spec.network_id.is_empty() {
        let id = api.spec.network_id.clone();
        return Ok(vec![Network { id, field: "networkID".into(), carries_pods: true }]);
    }
    if api.spec.networks.is_empty() {
        return Err(Error::invalid(&path("networkID"), "is required without networks"));
    }
    let mut networks = Vec::new();
    for (index, given) in api.spec.networks.iter().enumerate() {
        let (field, mut id) = (format!("networks[{index}]"), given.id.clone());
        if id.is_empty() {
            let request = api.request(Method::Get, Service::Network, &["networks"])?;
            let request = request.with_query("name", &given.name);
            id = id_of(api, "networks", &request, &format!("{field}.name"), &given.name)?;
        }
        networks.push(Network { id, field, carries_pods: given.pod_network });
    }
    Ok(networks)
}

pub fn network_of_subnet(api: &Api, subnet_id: &str) -> Result<String> {
    let network = cached(api, &format!("subnets/{subnet_id}"), &|| {
        let request = api.request(Method::Get, Service::Network, &["subnets", subnet_id])?;
        let reply = api.send("reading a subnet", &request).map_err(|it| it.blaming_class())?;
        Ok(text(&reply, "/subnet/network_id").into())
    })?;
    Ok(text(&network, "").to_owned())
}

pub fn is_uuid(text: &str) -> bool {
    text.len() == 36 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// What the project has made itself goes before what others share with it.
fn id_of(
    api: &Api,
    collection: &str,
    request: &Request,
    field: &str,
    name: &str,
) -> Result<String> {
    let id = cached(api, &format!("{collection}/{name}"), &|| {
        let read = |it: &Value| json!([it["id"], it["name"], it["project_id"]]);
        let mut found = api.all(collection, request, read)?;
        found.retain(|it| it[1] == name);
        let is_own = |it: &Value| project_id(api.class).is_some_and(|project| it[2] == project);
        if found.iter().any(is_own) {
            found.retain(is_own);
        }
        Ok(only(found, field, name)?[0].clone())
    })?;
    Ok(text(&id, "").to_owned())
}

fn only<T>(mut found: Vec<T>, field: &str, name: &str) -> Result<T> {
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => Err(Error::invalid(&path(field), format!("the cloud has none named \"{name}\""))),
        count => {
            Err(Error::invalid(&path(field), format!("the cloud has {count} named \"{name}\"")))
        }
    }
}
