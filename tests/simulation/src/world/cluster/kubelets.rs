//! Nodes come and fall silent with their VMs.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::whole_seconds;
use rootstock_lifecycle::{Kind, Object};
use serde_json::{Value, json};

use crate::api::Reach;
use crate::objects::{With, node};
use crate::{Vm, World};

impl World {
    pub(crate) fn vm_changed(&mut self, index: usize) {
        let vm = &self.cloud.vms[index];
        let time = if vm.has_kubelet() { vm.boots } else { self.now() + self.cluster.node_grace };
        self.at(time, move |world| world.tend_kubelet(index));
    }

    /// Sets one condition of a Node, as a kubelet or a problem detector would.
    #[track_caller]
    pub fn set_condition(&mut self, node: &str, kind: &str, status: &str) {
        self.write_condition(node, kind, status);
        self.settle();
    }

    pub(super) fn retry_registrations(&mut self) {
        for index in 0..self.cloud.vms.len() {
            let vm = &self.cloud.vms[index];
            if !vm.registered && vm.has_kubelet() && vm.boots <= self.now() {
                self.register(index);
            }
        }
    }

    /// Whether pods on this Node can start and stop.
    pub(super) fn kubelet_works(&self, name: &str) -> bool {
        let vm = self.cloud.vms.iter().rfind(|vm| vm.registered && vm.node_name == name);
        self.api.node(name).is_some_and(|node| vm.map_or(node.is_ready(), Vm::has_kubelet))
    }

    fn tend_kubelet(&mut self, index: usize) {
        let vm = &self.cloud.vms[index];
        if !vm.registered {
            return self.retry_registrations();
        }
        let is_own = |id: &str| id.is_empty() || id == vm.node_provider_id;
        let Some(node) = self.api.node(&vm.node_name).filter(|node| is_own(&node.spec.provider_id))
        else {
            return;
        };
        let is_silent = node.condition("Ready").is_some_and(|ready| ready.status == "Unknown");
        let (name, works, has_ended) = (vm.node_name.clone(), vm.has_kubelet(), !vm.is_live());
        if works == is_silent {
            self.write_condition(&name, "Ready", if works { "True" } else { "Unknown" });
        }
        if works {
            self.finish_stopped_pods(&name);
        } else if has_ended && self.cluster.removes_dead_nodes {
            self.api.delete(Kind::Node, &name, "", None).ok();
        }
    }

    fn register(&mut self, index: usize) {
        let vm = &self.cloud.vms[index];
        if self.api.node(&vm.node_name).is_some() || !self.accepts_token_of(vm) {
            return;
        }
        let (name, id, lag) =
            (vm.node_name.clone(), vm.node_provider_id.clone(), self.cluster.provider_id_lag);
        let node = node(&name, if lag.is_zero() { &id } else { "" }).with(json!({
            "spec": {"taints": self.cluster.taints},
            "status": {"conditions": [condition("Ready", "True", self.now())]},
        }));
        let made =
            self.api.create(Kind::Node, node, Reach::Whole).expect("the Node's name is free");
        self.cloud.vms[index].registered = true;
        self.cloud.vms[index].node_uid.clone_from(&made.meta().uid);
        if lag > Duration::ZERO {
            let named = json!({"metadata": {"uid": made.meta().uid}, "spec": {"providerID": id}});
            self.after(lag, move |world| world.update(Kind::Node, &name, &named));
        }
    }

    fn accepts_token_of(&self, vm: &Vm) -> bool {
        let Some(token) = vm.user_data.split(' ').find_map(|word| word.strip_prefix("token="))
        else {
            return true;
        };
        let (id, secret) = token.split_once('.').unwrap_or_default();
        let stored = self.api.get(Kind::Token, &format!("bootstrap-token-{id}"));
        let Some(Object::Token(stored)) = stored.map(|stored| &stored.object) else { return false };
        let text = |key: &str| stored.data.get(key).and_then(|bytes| str::from_utf8(&bytes.0).ok());
        let expiry = text("expiration").and_then(|time| time.parse::<Timestamp>().ok());
        text("token-secret") == Some(secret) && expiry.is_some_and(|expiry| expiry > self.now())
    }

    #[track_caller]
    fn write_condition(&mut self, node: &str, kind: &str, status: &str) {
        let mut conditions = self.json(Kind::Node, node)["status"]["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let new = condition(kind, status, self.now());
        match conditions.iter_mut().find(|old| old["type"] == kind) {
            Some(old) if old["status"] == status => {
                old["lastHeartbeatTime"] = new["lastHeartbeatTime"].clone()
            }
            Some(old) => *old = new,
            None => conditions.push(new),
        }
        self.update(Kind::Node, node, &json!({"status": {"conditions": conditions}}));
    }
}

fn condition(kind: &str, status: &str, now: Timestamp) -> Value {
    let now = json!(whole_seconds(now));
    json!({"type": kind, "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now})
}
