//! What a spec must hold before a launch, and what in it does nothing.

use rootstock_guest_sdk::clouds::aws::region_fault;
use rootstock_guest_sdk::{Class, Validation};

use crate::{
    identity::{CLUSTER_KEY, ROLE_KEY},
    spec::{Backing, BlockDevice, Ebs, NetworkInterface, Placement, ROOT_DEVICE, Spec},
};

const SWITCH: &[&str] = &["enabled", "disabled"];
const VOLUME_TYPES: &[&str] =
    &["gp2", "gp3", "gp3a", "io1", "io2", "io2a", "st1", "sc1", "standard"];

/// The rules for the fields of one object.
struct Fields<'a> {
    validation: &'a mut Validation,
    path: String,
}

impl Fields<'_> {
    fn path_of(&self, field: &str) -> String {
        [&self.path, ".", field].concat()
    }

    fn within(&mut self, field: &str) -> Fields<'_> {
        Fields { path: self.path_of(field), validation: self.validation }
    }

    fn check(&mut self, holds: bool, field: &str, message: &str) {
        if !holds {
            self.validation.error(self.path_of(field), message);
        }
    }

    fn require(&mut self, field: &str, value: &str) {
        self.validation.require(&self.path_of(field), value);
    }

    /// EC2 gains values faster than drivers are replaced, and refuses a wrong one itself.
    fn expect_one_of(&mut self, field: &str, value: &str, known: &[&str]) {
        if !value.is_empty() && !known.contains(&value) {
            let message =
                format!("\"{value}\" is not one of {}; EC2 will judge it", known.join(", "));
            self.validation.warn(self.path_of(field), message);
        }
    }

    fn at_least(&mut self, field: &str, value: Option<i32>, least: i32) {
        if value.is_some_and(|value| value < least) {
            self.validation.error(self.path_of(field), format!("must be at least {least}"));
        }
    }

    fn warn_if(&mut self, applies: bool, field: &str, message: &str) {
        if applies {
            self.validation.warn(self.path_of(field), message);
        }
    }
}

/// As much of the spec as can be read, and all that would keep it from launching.
pub fn check(class: &Class) -> (Spec, Validation) {
    let mut validation = Validation::new();
    let spec = validation.read_spec(class).unwrap_or_default();
    check_spec(&spec, &mut validation);
    (spec, validation)
}

fn check_spec(spec: &Spec, validation: &mut Validation) {
    let fields = &mut Fields { validation, path: "providerSpec".into() };
    fields.require("ami", &spec.ami);
    fields.require("machineType", &spec.machine_type);
    if let Some(fault) = region_fault(&spec.region) {
        fields.check(false, "region", fault);
    }
    let has_one_profile = spec.iam.name.is_empty() != spec.iam.arn.is_empty();
    fields.check(has_one_profile, "iam", "needs exactly one of name and arn");
    for key in [CLUSTER_KEY, ROLE_KEY] {
        let is_there = spec.tags.keys().any(|tag| tag.contains(key));
        fields.check(is_there, "tags", &format!("needs a key that contains {key}"));
    }
    block_devices(fields, &spec.block_devices);
    fields.check(!spec.network_interfaces.is_empty(), "networkInterfaces", "needs an interface");
    for (index, interface) in spec.network_interfaces.iter().enumerate() {
        network_interface(&mut fields.within(&format!("networkInterfaces[{index}]")), interface);
    }
    metadata_options(&mut fields.within("instanceMetadataOptions"), spec);
    cpu_options(fields, spec);
    purchase(fields, spec);
    if let Some(options) = &spec.placement {
        placement(&mut fields.within("placement"), options);
    }
}

fn block_devices(fields: &mut Fields, devices: &[BlockDevice]) {
    fields.check(!devices.is_empty(), "blockDevices", "needs the root disk");
    let has_root = devices.iter().any(|device| device.device_name == ROOT_DEVICE);
    fields.check(has_root || devices.len() < 2, "blockDevices", "one must be named /root");
    let mut names = std::collections::BTreeSet::new();
    for (index, device) in devices.iter().enumerate() {
        let fields = &mut fields.within(&format!("blockDevices[{index}]"));
        let name = device.device_name.as_str();
        let is_root = devices.len() == 1 || name == ROOT_DEVICE;
        let fits = is_root || is_data_device(name);
        let shapes = "must be /root, /dev/sd[a-z] or /dev/xvd[a-c][a-z]?";
        fields.check(fits, "deviceName", shapes);
        fields.check(!fits || names.insert(name), "deviceName", "is used twice");
        let rival = match device.backing() {
            Some(Backing::Ebs(volume)) => {
                ebs(&mut fields.within("ebs"), volume);
                continue;
            }
            None => {
                fields.check(false, "ebs", "is required");
                continue;
            }
            Some(Backing::Nothing) => "noDevice",
            Some(Backing::InstanceStore(_)) => "virtualName",
        };
        fields.check(!is_root, rival, "cannot be set for the root disk");
        fields.warn_if(device.ebs.is_some(), "ebs", &format!("has no effect beside {rival}"));
    }
}

fn is_data_device(name: &str) -> bool {
    matches!(
        name.strip_prefix("/dev/").map(str::as_bytes),
        Some(
            [b's', b'd', b'a'..=b'z']
                | [b'x', b'v', b'd', b'a'..=b'c']
                | [b'x', b'v', b'd', b'a'..=b'c', b'a'..=b'z']
        )
    )
}

fn ebs(fields: &mut Fields, ebs: &Ebs) {
    fields.require("volumeType", &ebs.volume_type);
    fields.expect_one_of("volumeType", &ebs.volume_type, VOLUME_TYPES);
    fields.at_least("volumeSize", Some(ebs.volume_size), 1);
    let needs_iops = matches!(ebs.volume_type.as_str(), "io1" | "io2" | "io2a");
    fields.at_least("iops", Some(ebs.iops), needs_iops.into());
    fields.at_least("throughput", ebs.throughput, 1);
    let key_fits = ebs.kms_key_id.is_empty() || ebs.encrypted != Some(false);
    fields.check(key_fits, "encrypted", "cannot be false beside kmsKeyID");
}

fn network_interface(fields: &mut Fields, interface: &NetworkInterface) {
    fields.require("subnetID", &interface.subnet_id);
    fields.check(!interface.security_group_ids.is_empty(), "securityGroupIDs", "needs a group");
    for (index, group) in interface.security_group_ids.iter().enumerate() {
        fields.require(&format!("securityGroupIDs[{index}]"), group);
    }
    fields.at_least("deviceIndex", interface.device_index, 0);
    fields.at_least("networkCardIndex", interface.network_card_index, 0);
    fields.expect_one_of(
        "interfaceType",
        &interface.interface_type,
        &["interface", "efa", "efa-only"],
    );
    let is_inert = interface.primary_ipv6.is_some() && interface.ipv6_address_count.is_none();
    fields.warn_if(is_inert, "primaryIpv6", "has no effect without ipv6AddressCount");
    fields.warn_if(interface.ipv6_prefix_count < 0, "ipv6PrefixCount", "has no effect below 1");
}

fn metadata_options(fields: &mut Fields, spec: &Spec) {
    let options = &spec.instance_metadata_options;
    fields.expect_one_of("httpEndpoint", &options.http_endpoint, SWITCH);
    fields.expect_one_of("httpProtocolIpv6", &options.http_protocol_ipv6, SWITCH);
    fields.expect_one_of("httpTokens", &options.http_tokens, &["required", "optional"]);
    let hops = options.http_put_response_hop_limit.unwrap_or(1);
    fields.check((0..=64).contains(&hops), "httpPutResponseHopLimit", "must be from 1 to 64");
    fields.warn_if(hops == 0, "httpPutResponseHopLimit", "is sent, but EC2 documents 1 to 64");
}

fn cpu_options(fields: &mut Fields, spec: &Spec) {
    let options = &spec.cpu_options;
    let paired = options.core_count.is_some() == options.threads_per_core.is_some();
    fields.check(paired, "cpuOptions", "needs both coreCount and threadsPerCore, or neither");
    let threads_fit = matches!(options.threads_per_core, None | Some(1 | 2));
    fields.check(threads_fit, "cpuOptions.threadsPerCore", "must be 1 or 2");
    fields.expect_one_of("cpuOptions.amdSevSnp", &options.amd_sev_snp, SWITCH);
}

fn purchase(fields: &mut Fields, spec: &Spec) {
    let reservation = &spec.capacity_reservation;
    let targets = [&reservation.id, &reservation.resource_group_arn]
        .iter()
        .filter(|it| !it.is_empty())
        .count();
    fields.check(
        targets < 2,
        "capacityReservation",
        "takes only one of an ID and a resource group",
    );
    let fits = targets == 0 || !matches!(reservation.preference.as_str(), "open" | "none");
    fields.check(
        fits,
        "capacityReservation",
        "takes a target with no preference but capacity-reservations-only",
    );
    let preferences = ["open", "none", "capacity-reservations-only"];
    fields.expect_one_of(
        "capacityReservation.capacityReservationPreference",
        &reservation.preference,
        &preferences,
    );
    if let Some(options) = &spec.instance_market_options {
        let field = "instanceMarketOptions.marketType";
        let types = ["on-demand", "spot", "capacity-block", "interruptible-capacity-reservation"];
        fields.require(field, &options.market_type);
        fields.expect_one_of(field, &options.market_type, &types);
        let overridden = "has no effect beside instanceMarketOptions";
        fields.warn_if(spec.spot_price.is_some(), "spotPrice", overridden);
    }
}

fn placement(fields: &mut Fields, placement: &Placement) {
    fields.expect_one_of("tenancy", &placement.tenancy, &["default", "dedicated", "host"]);
    fields.expect_one_of("affinity", &placement.affinity, &["default", "host"]);
    let host_fits = placement.host_id.is_empty() || placement.tenancy == "host";
    fields.check(host_fits, "hostId", "needs tenancy host");
    fields.at_least("partitionNumber", placement.partition_number, 1);
}
