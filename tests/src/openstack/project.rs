//! What a project holds.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rootstock_devcluster::simulator::{Audit, Vm};
use serde_json::{Value, json};

pub const REGION: &str = "north";
pub const ZONES: [&str; 2] = ["north-a", "north-b"];
pub const PROJECT: &str = "3f1c9a70d2b44c0e8a5d6e7f80912ab3";
pub const IMAGE: &str = "11111111-1111-4111-8111-111111111111";
pub const SERVER_GROUP: &str = "22222222-2222-4222-8222-222222222222";
/// Named `nodes` and `storage`.
pub const NETWORKS: [&str; 2] =
    ["33333333-3333-4333-8333-333333333331", "33333333-3333-4333-8333-333333333332"];
/// The first two are of the first network.
pub const SUBNETS: [&str; 3] = [
    "44444444-4444-4444-8444-444444444441",
    "44444444-4444-4444-8444-444444444442",
    "44444444-4444-4444-8444-444444444443",
];

pub struct Settings {
    /// From a launch until its ports are bound and it boots.
    pub build_time: Duration,
    /// For a server to go, and for a volume to come or go.
    pub work_time: Duration,
    /// How far the cloud's clock is behind.
    pub clock_lag: Duration,
    pub page_size: usize,
    pub server_quota: usize,
    /// Deleted servers are kept until they are deleted by force.
    pub soft_delete: bool,
    /// The faults with which the next builds end.
    pub build_faults: Vec<String>,
    /// So many of the next volumes end in `error`.
    pub failing_volumes: usize,
    /// Flavors, images, networks, subnets and security groups, by their collection's name.
    pub offered: BTreeMap<&'static str, Vec<Value>>,
}

#[derive(Clone)]
pub struct Server {
    /// As Nova shows it.
    pub shown: Value,
    /// Listings omit it, and to ask for it by ID fails.
    pub is_cell_down: bool,
    pub is_locked: bool,
    pub(super) port_ids: Vec<String>,
    pub(super) vm: Vm,
    pub(super) is_live: bool,
    pub(super) made: Instant,
    /// When its build or deletion ends.
    pub(super) due: Option<Instant>,
}

pub(super) struct Volume {
    pub shown: Value,
    /// Its ID, and its server's.
    pub attachment: Option<(String, String)>,
    pub ends_with_server: bool,
    pub due: Option<Instant>,
}

pub(super) struct Project {
    pub settings: Settings,
    pub servers: BTreeMap<String, Server>,
    pub ports: BTreeMap<String, Value>,
    pub volumes: BTreeMap<String, Volume>,
    pub audit: Audit,
}

impl Project {
    pub fn new(audit: Audit) -> Self {
        let flavor =
            |size| json!({"id": format!("{size}"), "name": format!("m{size}"), "disk": 20});
        let group = |name| json!({"id": new_id(), "name": name, "project_id": PROJECT});
        let subnet =
            |index: usize| json!({"id": SUBNETS[index], "network_id": NETWORKS[index / 2]});
        let network = |index: usize, name| json!({"id": NETWORKS[index], "name": name});
        let offered = [
            ("flavors", (0..16).map(flavor).collect()),
            ("images", vec![json!({"id": IMAGE, "name": "linux"})]),
            ("networks", vec![network(0, "nodes"), network(1, "storage")]),
            ("subnets", (0..3).map(subnet).collect()),
            ("security_groups", ["default", "nodes", "extra"].map(group).into()),
        ];
        let settings = Settings {
            build_time: Duration::from_millis(300),
            work_time: Duration::from_millis(200),
            clock_lag: Duration::ZERO,
            page_size: 1000,
            server_quota: usize::MAX,
            soft_delete: false,
            build_faults: Vec::new(),
            failing_volumes: 0,
            offered: offered.into(),
        };
        let (servers, ports, volumes) = Default::default();
        Self { settings, servers, ports, volumes, audit }
    }

    pub fn offered(&self, collection: &str, field: &str, value: &Value) -> Option<&Value> {
        self.settings.offered[collection].iter().find(|item| item[field] == *value)
    }

    /// To the second, as all services give it.
    pub fn now(&self) -> String {
        format!("{:.0}", Timestamp::now() - self.settings.clock_lag)
    }

    pub fn after_work(&self) -> Option<Instant> {
        Some(Instant::now() + self.settings.work_time)
    }
}

pub(super) fn new_id() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}

pub(super) fn is_due(due: Option<Instant>) -> bool {
    due.is_some_and(|due| due <= Instant::now())
}
