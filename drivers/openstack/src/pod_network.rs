//! The address pairs without which the cloud drops the packets of pods.

use std::net::IpAddr;

use rootstock_guest_sdk::{Error, Result, json::text};
use serde_json::{Value, json};

use crate::{
    lookup::Network,
    port::Port,
    spec::{Spec, path},
};

/// Compared by value, as an IPv6 range has many spellings.
#[derive(PartialEq)]
pub struct Cidr(IpAddr, u8);

impl Cidr {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        let address: IpAddr = address.parse().ok()?;
        let bits = if address.is_ipv4() { 32 } else { 128 };
        let length = length.map_or(Some(bits), |length| length.parse().ok())?;
        (length <= bits).then_some(Self(address, length))
    }
}

pub struct PodNetwork<'a> {
    ranges: Vec<(Cidr, &'a str)>,
    networks: &'a [Network],
}

impl<'a> PodNetwork<'a> {
    pub fn of(spec: &'a Spec, networks: &'a [Network]) -> Result<Self> {
        let invalid = || Error::invalid(&path("podNetworkCIDRs"), "needs valid ranges");
        let deprecated = Some(&spec.pod_network_cidr).filter(|range| !range.is_empty());
        let mut ranges = Vec::<(Cidr, &str)>::new();
        for text in spec.pod_network_cidrs.iter().chain(deprecated) {
            let range = Cidr::parse(text).ok_or_else(invalid)?;
            if !ranges.iter().any(|(known, _)| *known == range) {
                ranges.push((range, text));
            }
        }
        if ranges.is_empty() { Err(invalid()) } else { Ok(Self { ranges, networks }) }
    }

    pub fn missing_pairs(&self, port: &Port) -> Vec<Value> {
        let carries_pods =
            self.networks.iter().any(|it| it.carries_pods && it.id == port.network_id);
        let allows = |range: &Cidr| {
            let mut allowed = port.address_pairs.iter().map(|pair| text(pair, "/ip_address"));
            allowed.any(|text| Cidr::parse(text).as_ref() == Some(range))
        };
        let needed = self.ranges.iter().filter(|_| carries_pods && port.filters_addresses);
        needed.filter(|it| !allows(&it.0)).map(|it| json!({"ip_address": it.1})).collect()
    }
}
