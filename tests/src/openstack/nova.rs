//! Requests about servers that exist.

use std::time::Duration;

use regex::Regex;
use rootstock_devcluster::simulator::{Change, Refusal};
use serde_json::{Value, json};

use super::builds::check_metadata;
use super::project::{Project, Server};
use super::request::{Outcome, Request, bad_request, not_found, reply};
use crate::harness::text;

fn conflict(message: String) -> Refusal {
    Refusal::new(409, "conflictingRequest", message)
}

impl Project {
    /// The name is a pattern in which, as on MySQL, `|` is text. A member can filter by no ID.
    pub fn list_servers(&self, request: &Request, lag: Duration) -> Outcome {
        let pattern = request.values("name").pop().unwrap_or_default().replace('|', r"\|");
        let pattern = Regex::new(&pattern).map_err(|_| bad_request("Invalid input for name."))?;
        let is_listed = |server: &&Server| {
            !server.is_cell_down
                && server.made.elapsed() >= lag
                && server.shown["status"] != "SOFT_DELETED"
                && pattern.is_match(text(&server.shown["name"]))
        };
        let servers = self.servers.values().filter(is_listed).map(|server| server.shown.clone());
        request.page("servers", servers.collect(), self.settings.page_size)
    }

    pub fn get_server(&mut self, id: &str) -> Outcome {
        reply(200, json!({"server": self.server(id)?.shown}))
    }

    /// Until it has gone, it shows the status that it had.
    pub fn delete_server(&mut self, id: &str, is_forced: bool) -> Outcome {
        let (due, is_soft) = (self.after_work(), self.settings.soft_delete && !is_forced);
        let server = self.unlocked_server(id)?;
        if is_soft && !server.shown["OS-SRV-USG:launched_at"].is_null() {
            server.shown["status"] = "SOFT_DELETED".into();
        } else if server.shown["OS-EXT-STS:task_state"] != "deleting" {
            (server.shown["OS-EXT-STS:task_state"], server.due) = ("deleting".into(), due);
        }
        self.end(id, Change::Terminated);
        reply(if is_forced { 202 } else { 204 }, Value::Null)
    }

    pub fn change_server_metadata(&mut self, request: &Request) -> Outcome {
        check_metadata(&request.body["metadata"])?;
        let shown = &mut self.unlocked_server(&request.ids[0])?.shown;
        let status = text(&shown["status"]);
        if !matches!(status, "ACTIVE" | "PAUSED" | "SUSPENDED" | "SHUTOFF") {
            return Err(conflict(format!("Cannot 'update metadata' while it is in {status}")));
        }
        let metadata = shown["metadata"].as_object_mut().unwrap();
        if let Some(key) = request.ids.get(1) {
            metadata.remove(key).ok_or(not_found("Metadata item", key))?;
            return reply(204, Value::Null);
        }
        metadata.extend(request.body["metadata"].as_object().cloned().unwrap_or_default());
        reply(200, json!({"metadata": metadata}))
    }

    fn server(&mut self, id: &str) -> Result<&mut Server, Refusal> {
        let server = self.servers.get_mut(id).ok_or(not_found("Instance", id))?;
        match server.is_cell_down {
            true => Err(Refusal::new(500, "computeFault", "Unexpected API Error.")),
            false => Ok(server),
        }
    }

    fn unlocked_server(&mut self, id: &str) -> Result<&mut Server, Refusal> {
        let server = self.server(id)?;
        if server.is_locked {
            Err(conflict(format!("Instance {id} is locked")))
        } else {
            Ok(server)
        }
    }
}
