//! The simulated account and its instances.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use rootstock_devcluster::Boot;
use rootstock_devcluster::simulator::{Audit, Change, Vm};

use super::query::Query;

pub const REGION: &str = "eu-west-1";
pub const ZONE: &str = "eu-west-1a";
pub const ROOT_DEVICE: &str = "/dev/xvda";
/// Every key ID that begins like this is accepted.
pub const ACCESS_KEY_ID: &str = "simulated-key-id";
/// What STS wants.
pub const ROLE_ARN: &str = "arn:aws:iam::000000000000:role/simulated";
pub const WEB_IDENTITY_TOKEN: &str = "simulated-web-identity-token";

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

/// What EC2 says lies ahead for an instance.
#[derive(Clone, Debug)]
pub enum Omen {
    Event { code: &'static str, description: &'static str, not_before: Timestamp },
    Impaired { since: Timestamp },
    SpotReclaim { marked: Timestamp },
}

#[derive(Clone, Debug)]
pub struct Instance {
    /// IDs sort in the order of launch.
    pub id: String,
    pub owner: String,
    pub address: String,
    pub tags: BTreeMap<String, String>,
    /// As EC2 names it, such as `running` or `terminated`.
    pub state: &'static str,
    pub state_reason: Option<&'static str>,
    pub interfaces: Vec<Interface>,
    /// Device names by volume ID.
    pub volumes: BTreeMap<String, String>,
    /// By the ID of a volume or an interface.
    pub part_tags: BTreeMap<String, BTreeMap<String, String>>,
    pub omen: Option<Omen>,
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
            owner: String::new(),
            tags,
            state: "running",
            state_reason: None,
            interfaces: Vec::new(),
            volumes: [(format!("vol-{serial:017x}-0"), ROOT_DEVICE.to_owned())].into(),
            part_tags: BTreeMap::new(),
            omen: None,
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

    fn audited(&self) -> Vm {
        let boot = Boot::new(self.node_name(), format!("aws:///{ZONE}/{}", self.id));
        let boot = boot.with_user_data(&String::from_utf8_lossy(&self.user_data));
        let kubelet = Boot { address: Some(self.address.clone()), ..boot };
        Vm { id: self.id.clone(), machine: self.name().into(), kubelet }
    }
}

pub struct Account {
    pub id: String,
    pub instances: BTreeMap<String, Instance>,
    /// Instance IDs by client token.
    pub tokens: HashMap<String, String>,
    /// By client token, the requests that were refused for lack of capacity.
    pub refused: HashMap<String, Query>,
    /// Instance IDs by their `Name` tag.
    pub by_name: HashMap<String, Vec<String>>,
    /// Session tokens by the key ID that STS gave with them.
    pub sessions: HashMap<String, String>,
    pub peers: HashSet<SocketAddr>,
    pub page_size: usize,
    audit: Audit,
}

impl Account {
    pub fn new(audit: Audit) -> Self {
        let id = format!("{:012}", SERIAL.fetch_add(1, Ordering::Relaxed));
        let (instances, tokens, refused, by_name, sessions, peers) = Default::default();
        Self {
            id,
            instances,
            tokens,
            refused,
            by_name,
            sessions,
            peers,
            page_size: usize::MAX,
            audit,
        }
    }

    pub fn launch(&mut self, instance: Instance, change: Change) {
        self.by_name.entry(instance.name().into()).or_default().push(instance.id.clone());
        self.audit.record(change, instance.audited());
        self.audit.set_running(&instance.audited(), !instance.user_data.is_empty());
        self.instances.insert(instance.id.clone(), instance);
    }

    pub fn terminate(&mut self, id: &str, reason: &'static str, change: Change) {
        let Some(instance) = self.instances.get_mut(id).filter(|each| each.is_live()) else {
            return;
        };
        (instance.state, instance.state_reason) = ("terminated", Some(reason));
        instance.interfaces.clear();
        self.audit.record(change, instance.audited());
    }
}
