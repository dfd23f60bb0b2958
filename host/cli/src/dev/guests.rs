//! Kubelets for the VMs of other drivers than the fake cloud's, which boots its own.

use std::collections::BTreeMap;

use rootstock_api::keys;
use rootstock_devcluster::api::name;
use rootstock_devcluster::{Boot, FakeCloud, Kubelets};
use serde_json::Value;

/// On a Machine, it silences the kubelet until it is removed.
pub const SILENCE: &str = "rootstock.dev/silence-kubelet";

/// The Nodes' names by provider ID, with whether their kubelets run.
#[derive(Default)]
pub struct Guests(BTreeMap<String, (String, bool)>);

impl Guests {
    pub fn follow(&mut self, machines: &[Value], cloud: &FakeCloud, kubelets: &Kubelets) {
        let mut gone = std::mem::take(&mut self.0);
        for machine in machines {
            let id = machine["spec"]["providerID"].as_str().unwrap_or_default();
            if id.is_empty() || cloud.vm(name(machine)).is_some() {
                continue;
            }
            let (meta, known) = (&machine["metadata"], gone.remove(id));
            let is_ending = meta["deletionTimestamp"].is_string();
            let runs = meta["annotations"][SILENCE].is_null()
                && (!is_ending || known.as_ref().is_some_and(|it| it.1));
            let own_name = meta["labels"][keys::NODE_LABEL].as_str().unwrap_or(name(machine));
            let (node, ran) = known.unwrap_or_else(|| (own_name.to_owned(), false));
            match (ran, runs) {
                (false, true) => kubelets.boot(Boot::new(&node, id)),
                (true, false) => kubelets.stop(&node),
                _ => {}
            }
            self.0.insert(id.to_owned(), (node, runs));
        }
        gone.values().for_each(|(node, _)| kubelets.stop(node));
    }
}
