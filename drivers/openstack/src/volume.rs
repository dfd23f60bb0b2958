//! Cinder's volumes.

use std::time::SystemTime;

use rootstock_guest_sdk::{
    Method, Request, Result,
    encoding::parse_timestamp,
    json::{items, text},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Service},
    ownership::{DELETED_WITH_KEY, Metadata, read_metadata},
    server::Server,
};

pub struct Volume {
    pub id: String,
    pub name: String,
    pub status: String,
    pub metadata: Metadata,
    /// A server that has only reserved it is not among these.
    attached_to: Vec<String>,
    pub created: Option<SystemTime>,
}

impl Volume {
    fn read(volume: &Value) -> Self {
        let field = |pointer| text(volume, pointer).to_owned();
        let attachments = items(volume, "/attachments").iter();
        // It is in UTC, and does not say so.
        let created = text(volume, "/created_at").trim_end_matches('Z');
        Self {
            id: field("/id"),
            name: field("/name"),
            status: field("/status"),
            metadata: read_metadata(volume),
            attached_to: attachments.map(|it| text(it, "/server_id").to_owned()).collect(),
            created: parse_timestamp(&format!("{created}Z")),
        }
    }

    pub fn all(api: &Api) -> Result<Vec<Self>> {
        api.all("volumes", &listing(api)?, Self::read)
    }

    pub fn named(api: &Api, name: &str) -> Result<Vec<Self>> {
        let mut volumes =
            api.all("volumes", &listing(api)?.with_query("name", name), Self::read)?;
        volumes.retain(|volume| volume.name == name && !name.is_empty());
        Ok(volumes)
    }

    pub fn is_held_by(&self, server: &Server) -> bool {
        server.volumes.contains(&self.id) || self.attached_to.contains(&server.id)
    }

    pub fn is_held(&self) -> bool {
        matches!(&*self.status, "reserved" | "attaching" | "in-use" | "detaching")
    }

    pub fn has_failed(&self) -> bool {
        self.status.starts_with("error")
    }

    pub fn is_idle(&self) -> bool {
        self.status == "available" || self.has_failed()
    }

    pub fn deleted_with(&self) -> Option<&str> {
        self.metadata.get(DELETED_WITH_KEY).map(String::as_str)
    }

    pub fn mark_as_deleted_with(&self, api: &Api, server_id: &str) -> Result<()> {
        let body = json!({"metadata": {DELETED_WITH_KEY: server_id}});
        let request = self.metadata_request(api, Method::Post)?.with_json(&body);
        api.send_if_present(&format!("marking volume {}", self.id), &request)?;
        Ok(())
    }

    pub fn metadata_request(&self, api: &Api, method: Method) -> Result<Request> {
        api.request(method, Service::Volume, &["volumes", &self.id, "metadata"])
    }

    pub fn delete(&self, api: &Api) -> Result<()> {
        let request = api.request(Method::Delete, Service::Volume, &["volumes", &self.id])?;
        api.send_if_present(&format!("deleting volume {}", self.id), &request)?;
        Ok(())
    }

    pub fn hold(&self, api: &Api) -> Result<Hold> {
        let request = attachments(api, Method::Get, &[])?.with_query("volume_id", &self.id);
        let mut stale = Vec::new();
        for attachment in api.all("attachments", &request, Value::clone)? {
            if attachment["volume_id"] != *self.id {
                continue;
            }
            let server_id = attachment["instance"].as_str();
            match server_id.map(|id| Server::get(api, id)).transpose()? {
                Some(Some(server)) => return Ok(Hold::Server(server.into())),
                Some(None) => stale.push(text(&attachment, "/id").to_owned()),
                None => return Ok(Hold::Other),
            }
        }
        Ok(Hold::Stale(stale))
    }
}

/// Why a volume is held.
pub enum Hold {
    Server(Box<Server>),
    /// Something that is no server has attached it.
    Other,
    /// By these attachments, whose servers have gone or never came to be.
    Stale(Vec<String>),
}

pub fn release(api: &Api, attachment_ids: &[String]) -> Result<()> {
    for id in attachment_ids {
        let request = attachments(api, Method::Delete, &[id])?;
        api.send_if_present(&format!("deleting the stale attachment {id}"), &request)?;
    }
    Ok(())
}

fn listing(api: &Api) -> Result<Request> {
    api.request(Method::Get, Service::Volume, &["volumes", "detail"])
}

fn attachments(api: &Api, method: Method, rest: &[&str]) -> Result<Request> {
    let request = api.request(method, Service::Volume, &[&["attachments"], rest].concat())?;
    Ok(request.with_header("openstack-api-version", "volume 3.27"))
}
