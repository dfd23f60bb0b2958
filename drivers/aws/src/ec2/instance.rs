//! An instance, as EC2 describes it.

use std::time::SystemTime;

use rootstock_guest_sdk::{Address, Code, Error, Result, Vm, VmState, encoding};
use serde::{Deserialize, Serialize};

use super::Element;

pub struct Instance {
    pub id: String,
    /// The account's ID.
    pub owner: String,
    pub client_token: String,
    pub state: VmState,
    /// The last start, which is never before the launch.
    pub started_at: Option<SystemTime>,
    pub interfaces: Vec<Interface>,
    pub volumes: Vec<Volume>,
    pub root_device: String,
    pub image: String,
    pub instance_type: String,
    pub key_name: String,
    pub profile_arn: String,
    private_dns_name: String,
    addresses: Vec<Address>,
    reason_code: String,
    reason: String,
    tags: Vec<(String, String)>,
}

/// Part of create's step state.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub id: String,
    pub card: i32,
    pub device: i32,
    /// The source/destination check is on, and the interface is of a type that can do without.
    pub checked: bool,
    pub ipv6_prefixes: usize,
    #[serde(skip)]
    pub subnet: String,
    #[serde(skip)]
    pub groups: Vec<String>,
}

pub struct Volume {
    pub id: String,
    pub device: String,
    pub ends_with_instance: bool,
}

impl Instance {
    /// A page of `DescribeInstances`. One without its list is no proof of absence.
    pub fn all_on(page: &Element) -> Result<Vec<Self>> {
        if page.find("reservationSet").is_none() {
            return Err(Error::internal("DescribeInstances: the reply lacks reservationSet"));
        }
        let reservations = page.items("reservationSet").iter();
        reservations
            .flat_map(|each| each.items("instancesSet").iter().map(|item| Self::read(item, each)))
            .collect()
    }

    /// The reply to `RunInstances`.
    pub fn launched(reservation: &Element) -> Result<Self> {
        match reservation.items("instancesSet").first() {
            Some(item) => Self::read(item, reservation),
            None => Err(Error::internal("RunInstances: the reply names no instance")),
        }
    }

    fn read(item: &Element, reservation: &Element) -> Result<Self> {
        let text = |path| item.text(path).trim().to_owned();
        if text("instanceId").is_empty() {
            return Err(Error::internal("EC2 described an instance without an ID"));
        }
        let tag = |tag: &Element| (tag.text("key").into(), tag.text("value").into());
        Ok(Self {
            id: text("instanceId"),
            owner: reservation.text("ownerId").trim().into(),
            client_token: text("clientToken"),
            state: match text("instanceState/name").as_str() {
                "pending" => VmState::Starting,
                "stopping" | "stopped" => VmState::Stopped,
                "shutting-down" | "terminated" => VmState::Terminal,
                _ => VmState::Running,
            },
            started_at: encoding::parse_timestamp(&text("launchTime")),
            interfaces: item.items("networkInterfaceSet").iter().filter_map(interface).collect(),
            volumes: item.items("blockDeviceMapping").iter().map(volume).collect(),
            root_device: text("rootDeviceName"),
            image: text("imageId"),
            instance_type: text("instanceType"),
            key_name: text("keyName"),
            profile_arn: text("iamInstanceProfile/arn"),
            private_dns_name: text("privateDnsName"),
            addresses: addresses(item),
            reason_code: text("stateReason/code"),
            reason: text("stateReason/message"),
            tags: item.items("tagSet").iter().map(tag).collect(),
        })
    }

    /// By card and device.
    pub fn interface_at(&self, place: (i32, i32)) -> Option<&Interface> {
        self.interfaces.iter().find(|each| (each.card, each.device) == place)
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    /// The Machine that it was launched for.
    pub fn name(&self) -> Option<&str> {
        self.tag("Name").filter(|name| !name.is_empty())
    }

    pub fn to_vm(&self, provider_id: String) -> Vm {
        let vm = Vm::new(provider_id, self.state)
            .with_node_name(&self.private_dns_name)
            .with_addresses(self.addresses.clone());
        let reason = if self.reason.is_empty() { &self.reason_code } else { &self.reason };
        if reason.is_empty() || matches!(self.state, VmState::Starting | VmState::Running) {
            return vm;
        }
        let code = match self.reason_code.as_str() {
            "Server.InsufficientInstanceCapacity" | "Client.VolumeLimitExceeded" => {
                Some(Code::ResourceExhausted)
            }
            "Server.InternalError" | "Client.InternalError" => Some(Code::Internal),
            "Client.InvalidSnapshot.NotFound" => Some(Code::InvalidArgument),
            _ => None,
        };
        vm.with_reason(reason, code)
    }
}

/// `None` while EC2 does not say where the interface is attached.
fn interface(item: &Element) -> Option<Interface> {
    let text = |path| item.text(path).trim();
    Some(Interface {
        id: Some(text("networkInterfaceId")).filter(|id| !id.is_empty())?.into(),
        card: text("attachment/networkCardIndex").parse().unwrap_or(0),
        device: text("attachment/deviceIndex").parse().ok()?,
        checked: text("sourceDestCheck") != "false"
            && !matches!(text("interfaceType"), "efa" | "efa-only"),
        ipv6_prefixes: item.items("ipv6PrefixSet").len(),
        subnet: text("subnetId").into(),
        groups: item.items("groupSet").iter().map(|group| group.text("groupId").into()).collect(),
    })
}

fn volume(item: &Element) -> Volume {
    Volume {
        id: item.text("ebs/volumeId").into(),
        device: item.text("deviceName").into(),
        ends_with_instance: item.text("ebs/deleteOnTermination") == "true",
    }
}

fn addresses(item: &Element) -> Vec<Address> {
    let sources = [
        ("InternalIP", "privateIpAddress"),
        ("InternalIP", "ipv6Address"),
        ("InternalDNS", "privateDnsName"),
        ("ExternalIP", "ipAddress"),
        ("ExternalDNS", "dnsName"),
    ];
    let addresses = sources.iter().map(|(kind, path)| Address::new(*kind, item.text(path).trim()));
    addresses.filter(|each| !each.address.is_empty()).collect()
}
