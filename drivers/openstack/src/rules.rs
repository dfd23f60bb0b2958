//! What a class must satisfy to launch.

use rootstock_guest_sdk::{Class, Validation};

use crate::{
    ownership::{CLUSTER_KEY, DRIVER_KEYS, ROLE_KEY},
    pod_network::Cidr,
    spec::{Document, Spec, path},
};

const API_VERSION: &str = "openstack.machine.gardener.cloud/v1alpha1";
const LONGEST_TEXT: usize = 255;

pub fn check(class: &Class) -> Validation {
    let mut found = Validation::new();
    let Some(Document { api_version, kind, spec }) = found.read_spec(class) else { return found };
    found.one_of("providerSpec.apiVersion", &api_version, &[API_VERSION]);
    found.one_of("providerSpec.kind", &kind, &["MachineProviderConfig"]);
    for (field, value) in [
        ("region", &spec.region),
        ("availabilityZone", &spec.availability_zone),
        ("flavorName", &spec.flavor_name),
        ("keyName", &spec.key_name),
    ] {
        found.require(&path(field), value);
    }
    match (spec.image_id.is_empty(), spec.image_name.is_empty()) {
        (true, true) => found.error(path("imageName"), "is required without imageID"),
        (false, false) => found.warn(path("imageName"), "is not used, since imageID is set"),
        _ => {}
    }
    found.check(spec.root_disk_size >= 0, &path("rootDiskSize"), "cannot be negative");
    for (index, name) in spec.security_groups.iter().enumerate() {
        found.require(&path(&format!("securityGroups[{index}]")), name);
    }
    check_networks(&spec, &mut found);
    check_pod_ranges(&spec, &mut found);
    check_tags(&spec, &mut found);
    found
}

fn check_networks(spec: &Spec, found: &mut Validation) {
    match (spec.network_id.is_empty(), spec.networks.is_empty()) {
        (true, true) => found.error(path("networkID"), "is required without networks"),
        (false, false) => found.error(path("networks"), "cannot be set beside networkID"),
        (true, false) if !spec.networks.iter().any(|network| network.pod_network) => {
            found.warn(path("networks"), "none has podNetwork, so no port lets pods' packets pass");
        }
        _ => {}
    }
    for (index, network) in spec.networks.iter().enumerate() {
        let has_one = network.id.is_empty() != network.name.is_empty();
        found.check(has_one, &path(&format!("networks[{index}]")), "needs either id or name");
    }
}

fn check_pod_ranges(spec: &Spec, found: &mut Validation) {
    const RULE: &str = "must be a range such as 100.96.0.0/11";
    if !spec.pod_network_cidr.is_empty() {
        found.check(Cidr::parse(&spec.pod_network_cidr).is_some(), &path("podNetworkCidr"), RULE);
    } else if spec.pod_network_cidrs.is_empty() {
        found.error(path("podNetworkCIDRs"), "is required");
    }
    for (index, range) in spec.pod_network_cidrs.iter().enumerate() {
        let field = format!("podNetworkCIDRs[{index}]");
        found.check(Cidr::parse(range).is_some(), &path(&field), RULE);
    }
}

fn check_tags(spec: &Spec, found: &mut Validation) {
    for needed in [CLUSTER_KEY, ROLE_KEY] {
        if !spec.tags.keys().any(|key| key.contains(needed)) {
            found.error(path("tags"), format!("needs a key that contains {needed}"));
        }
    }
    for (key, value) in &spec.tags {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_:. ".contains(&byte);
        let fault = if !(1..=LONGEST_TEXT).contains(&key.len()) || !key.bytes().all(is_allowed) {
            "Nova allows a key up to 255 letters, digits, spaces and - _ : ."
        } else if value.chars().count() > LONGEST_TEXT {
            "Nova allows a value up to 255 characters"
        } else if key.starts_with(DRIVER_KEYS) {
            "keys that begin so are the driver's own"
        } else {
            continue;
        };
        found.error(path(&format!("tags.{key}")), fault);
    }
}
