//! Addresses that no grant opens: behind them lie the credentials of the host's own VM.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// Metadata services that lie outside the link-local ranges.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Whether `address` is link-local or a metadata service's, in any spelling.
pub fn is_forbidden_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        address if METADATA.contains(&address) => true,
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 carries an IPv4 address in the last 32 bits.
            [0x64, 0xff9b, ..] => {
                is_forbidden_address(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            _ => address.is_unicast_link_local(),
        },
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is a link-local or metadata address, which no driver may reach")]
pub(crate) struct Forbidden(pub IpAddr);

/// Judges the very addresses that are then dialled, so a name cannot change its mind in between.
pub(super) struct GuardedResolver;

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match found.iter().find(|address| is_forbidden_address(address.ip())) {
                Some(address) => Err(Forbidden(address.ip()).into()),
                None => Ok(Box::new(found.into_iter()) as Addrs),
            }
        })
    }
}

pub(crate) fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
