//! The fields of its class from which a server differs, as far as it and its ports show.

use crate::{
    lookup::{Flavor, Network, is_uuid},
    port::Port,
    server::Server,
    spec::Spec,
};

/// What either side leaves empty is not compared, and a server may have more ports and groups.
/// Names are compared with names, since a flavor or an image that is made anew gets another ID.
pub fn fields(
    spec: &Spec,
    flavors: &[Flavor],
    networks: &[Network],
    server: &Server,
    ports: &[&Port],
) -> Vec<String> {
    let differ = |wanted: &str, actual: &str| {
        !wanted.is_empty() && !actual.is_empty() && !wanted.eq_ignore_ascii_case(actual)
    };
    let flavor = flavors.iter().find(|flavor| flavor.id == server.flavor_id);
    // An administrator may put a host after the zone.
    let zone = spec.availability_zone.split(':').next().unwrap_or_default();
    let has_group = |name: &String| is_uuid(name) || server.security_groups.contains(name);
    let is_on = |network: &Network| ports.iter().any(|port| port.network_id == network.id);
    let has_subnet = |id: &&str| ports.iter().flat_map(|port| &port.subnets).any(|it| it == id);
    let comparisons = [
        ("flavorName", flavor.is_some_and(|flavor| differ(&spec.flavor_name, &flavor.name))),
        ("imageID", differ(&spec.image_id, &server.image_id)),
        ("availabilityZone", differ(zone, &server.zone)),
        ("keyName", differ(&spec.key_name, &server.key_name)),
        ("useConfigDrive", spec.use_config_drive == Some(true) && server.lacks_config_drive),
        (
            "securityGroups",
            !server.security_groups.is_empty() && !spec.security_groups.iter().all(has_group),
        ),
        ("subnetIDs", networks.iter().any(is_on) && !spec.subnets().iter().all(has_subnet)),
    ];
    let of_networks = networks.iter().map(|network| (&*network.field, !is_on(network)));
    let differing = comparisons.into_iter().chain(of_networks).filter(|(_, differs)| *differs);
    differing.map(|(field, _)| format!("spec.{field}")).collect()
}
