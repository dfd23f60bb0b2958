//! The simulated account: its instances, and what has been asked of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use jiff::Timestamp;

use super::faults::Faults;
use super::query::Query;
use super::{REGION, ZONE};

/// Over all accounts, since their Nodes may share one API server.
static SERIAL: AtomicU32 = AtomicU32::new(1);

#[derive(Clone, Debug)]
pub struct Interface {
    pub id: String,
    pub card: u32,
    pub device: u32,
    pub kind: String,
    pub source_dest_check: bool,
    pub ipv6_prefixes: u32,
}

#[derive(Clone, Debug)]
pub struct Instance {
    /// IDs sort in the order of launch.
    pub id: String,
    pub address: String,
    pub tags: BTreeMap<String, String>,
    /// As EC2 names it, such as `running` or `terminated`.
    pub state: &'static str,
    pub state_reason: Option<&'static str>,
    pub interfaces: Vec<Interface>,
    /// `TerminateInstances` refuses it.
    pub protected: bool,
    pub launch_time: Timestamp,
    pub user_data: Vec<u8>,
    /// The parameters of its `RunInstances`; none if a test made it.
    pub request: Query,
    pub(super) launched: Instant,
}

impl Instance {
    /// Running, with one interface.
    pub fn new(tags: BTreeMap<String, String>) -> Self {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut instance = Self {
            id: format!("i-{serial:017x}"),
            address: std::net::Ipv4Addr::from_bits(10 << 24 | serial).to_string(),
            tags,
            state: "running",
            state_reason: None,
            interfaces: Vec::new(),
            protected: false,
            launch_time: Timestamp::now(),
            user_data: Vec::new(),
            request: Query::default(),
            launched: Instant::now(),
        };
        instance.attach(0, 0, "interface");
        instance
    }

    pub fn attach(&mut self, card: u32, device: u32, kind: &str) {
        let id = format!("eni-{}-{}", &self.id[2..], self.interfaces.len());
        let (kind, source_dest_check) = (kind.into(), true);
        self.interfaces.push(Interface {
            id,
            card,
            device,
            kind,
            source_dest_check,
            ipv6_prefixes: 0,
        });
    }

    pub fn name(&self) -> &str {
        self.tags.get("Name").map_or("", String::as_str)
    }

    pub fn is_live(&self) -> bool {
        self.state != "terminated"
    }

    pub fn node_name(&self) -> String {
        format!("ip-{}.{REGION}.compute.internal", self.address.replace('.', "-"))
    }

    /// As a Machine has it.
    pub fn provider_id(&self) -> String {
        format!("aws:///{REGION}/{}", self.id)
    }

    /// As its Node has it.
    pub fn node_provider_id(&self) -> String {
        format!("aws:///{ZONE}/{}", self.id)
    }
}

/// One request, and the error code that it got, if any.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub action: String,
    pub error: Option<String>,
    /// How many IDs or names it asks about.
    pub asks_about: usize,
}

pub type Hook = Box<dyn Fn(&Instance) + Send>;

#[derive(Default)]
pub struct Account {
    pub instances: BTreeMap<String, Instance>,
    /// Instance IDs by client token.
    pub tokens: HashMap<String, String>,
    /// Session tokens by the key ID that STS gave with them.
    pub sessions: HashMap<String, String>,
    pub faults: Faults,
    pub calls: Vec<Call>,
    pub peers: HashSet<SocketAddr>,
    pub hooks: Vec<Hook>,
    /// Names for which the API launched an instance while another lived.
    pub doubled: BTreeSet<String>,
    /// Instance IDs by their `Name` tag.
    pub by_name: HashMap<String, Vec<String>>,
}

impl Account {
    pub fn launch(&mut self, instance: Instance) {
        let namesakes = self.by_name.entry(instance.name().into()).or_default();
        let is_second = namesakes.iter().any(|id| self.instances[id].is_live());
        namesakes.push(instance.id.clone());
        if is_second && !instance.request.is_empty() {
            self.doubled.insert(instance.name().into());
        }
        self.hooks.iter().for_each(|hook| hook(&instance));
        self.instances.insert(instance.id.clone(), instance);
    }

    pub fn terminate(&mut self, id: &str, reason: &'static str) {
        let Some(instance) = self.instances.get_mut(id).filter(|each| each.is_live()) else {
            return;
        };
        (instance.state, instance.state_reason) = ("terminated", Some(reason));
        instance.interfaces.clear();
        self.hooks.iter().for_each(|hook| hook(instance));
    }
}
