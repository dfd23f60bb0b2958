//! The parameters of `RunInstances`. Equal input gives equal parameters, as a client token demands.

use rootstock_guest_sdk::{Machine, Result, encoding, json};
use serde::Deserialize;

use crate::{
    ec2::Params,
    identity::MARK_TAG,
    spec::{Backing, BlockDevice, Ebs, NetworkInterface, ROOT_DEVICE, Spec},
};

const MAX_TAGS: usize = 50;
const PLACEMENT_ANNOTATION: &str = "machine.sapcloud.io/awsPlacement";

pub fn params(
    spec: &Spec,
    cluster_mark: Option<&str>,
    machine: &Machine,
    user_data: &[u8],
    root_device: &str,
) -> Result<Params> {
    let mut params = Params::default();
    params.put("MinCount", 1);
    params.put("MaxCount", 1);
    params.put("ImageId", &spec.ami);
    params.put("InstanceType", &spec.machine_type);
    params.put("UserData", encoding::base64(user_data));
    params.put_some("EbsOptimized", spec.ebs_optimized.then_some(true));
    params.put_some("Monitoring.Enabled", spec.monitoring.then_some(true));
    params.put_unless_empty("KeyName", &spec.key_name);
    params.put_unless_empty("IamInstanceProfile.Name", &spec.iam.name);
    params.put_unless_empty("IamInstanceProfile.Arn", &spec.iam.arn);
    for (number, resource) in (1..).zip(["instance", "volume", "network-interface"]) {
        let mark = cluster_mark.filter(|_| resource == "instance");
        params
            .nest(&format!("TagSpecification.{number}"), tags(spec, &machine.name, mark, resource));
    }
    for (number, device) in (1..).zip(&spec.block_devices) {
        let is_root = spec.block_devices.len() == 1 || device.device_name == ROOT_DEVICE;
        let name = if is_root { root_device } else { &device.device_name };
        params.nest(&format!("BlockDeviceMapping.{number}"), block_device(device, name));
    }
    for (position, interface) in (0..).zip(&spec.network_interfaces) {
        let prefix = format!("NetworkInterface.{}", position + 1);
        params.nest(&prefix, network_interface(interface, position));
    }
    params.nest("MetadataOptions", metadata_options(spec));
    params.nest("CpuOptions", cpu_options(spec));
    params.nest("CapacityReservationSpecification", capacity_reservation(spec));
    params.nest("InstanceMarketOptions", market_options(spec));
    params.nest("Placement", placement(spec, machine)?);
    Ok(params)
}

fn tags(spec: &Spec, name: &str, mark: Option<&str>, resource: &str) -> Params {
    let mut tags = spec.tags.clone();
    tags.insert("Name".into(), name.into());
    // A class that uses all of EC2's tags must still launch.
    if let Some(mark) = mark.filter(|_| tags.len() < MAX_TAGS) {
        tags.insert(MARK_TAG.into(), mark.into());
    }
    let mut params = Params::of("ResourceType", resource);
    for (number, (key, value)) in (1..).zip(&tags) {
        params.put(&format!("Tag.{number}.Key"), key);
        params.put(&format!("Tag.{number}.Value"), value);
    }
    params
}

fn block_device(device: &BlockDevice, name: &str) -> Params {
    let mut params = Params::of("DeviceName", name);
    match device.backing() {
        Some(Backing::Nothing) => params.put("NoDevice", ""),
        Some(Backing::InstanceStore(name)) => params.put("VirtualName", name),
        Some(Backing::Ebs(ebs)) => params.nest("Ebs", volume(ebs)),
        None => {}
    }
    params
}

fn volume(ebs: &Ebs) -> Params {
    let mut params = Params::of("VolumeType", &ebs.volume_type);
    params.put("VolumeSize", ebs.volume_size);
    params.put("Encrypted", ebs.encrypted.unwrap_or(!ebs.kms_key_id.is_empty()));
    params.put_unless_empty("KmsKeyId", &ebs.kms_key_id);
    params.put("DeleteOnTermination", ebs.delete_on_termination.unwrap_or(true));
    params.put_some("Iops", Some(ebs.iops).filter(|iops| *iops > 0));
    params.put_some("Throughput", ebs.throughput);
    params.put_unless_empty("SnapshotId", &ebs.snapshot_id);
    params
}

fn network_interface(interface: &NetworkInterface, position: i32) -> Params {
    let mut params = Params::of("SubnetId", &interface.subnet_id);
    for (number, group) in (1..).zip(&interface.security_group_ids) {
        params.put(&format!("SecurityGroupId.{number}"), group);
    }
    params.put("DeviceIndex", interface.device_index.unwrap_or(position));
    params.put("DeleteOnTermination", interface.delete_on_termination.unwrap_or(true));
    params.put_some("NetworkCardIndex", interface.network_card_index);
    params.put_some("AssociatePublicIpAddress", interface.associate_public_ip_address);
    params.put_unless_empty("InterfaceType", &interface.interface_type);
    params.put_unless_empty("Description", &interface.description);
    if let Some(count) = interface.ipv6_address_count {
        params.put("Ipv6AddressCount", count);
        params.put("PrimaryIpv6", interface.primary_ipv6.unwrap_or(true));
    }
    params
}

fn metadata_options(spec: &Spec) -> Params {
    let (options, mut params) = (&spec.instance_metadata_options, Params::default());
    params.put_unless_empty("HttpEndpoint", &options.http_endpoint);
    params.put_unless_empty("HttpProtocolIpv6", &options.http_protocol_ipv6);
    params.put_unless_empty("HttpTokens", &options.http_tokens);
    params.put_some("HttpPutResponseHopLimit", options.http_put_response_hop_limit);
    params
}

fn cpu_options(spec: &Spec) -> Params {
    let (options, mut params) = (&spec.cpu_options, Params::default());
    params.put_some("CoreCount", options.core_count);
    params.put_some("ThreadsPerCore", options.threads_per_core);
    params.put_unless_empty("AmdSevSnp", &options.amd_sev_snp);
    params
}

fn capacity_reservation(spec: &Spec) -> Params {
    let (reservation, mut params) = (&spec.capacity_reservation, Params::default());
    let mut target = Params::default();
    target.put_unless_empty("CapacityReservationId", &reservation.id);
    target.put_unless_empty("CapacityReservationResourceGroupArn", &reservation.resource_group_arn);
    params.nest("CapacityReservationTarget", target);
    params.put_unless_empty("CapacityReservationPreference", &reservation.preference);
    params
}

fn market_options(spec: &Spec) -> Params {
    match (&spec.instance_market_options, &spec.spot_price) {
        (Some(options), _) => Params::of("MarketType", &options.market_type),
        (None, Some(price)) => {
            let mut params = Params::of("MarketType", "spot");
            params.put("SpotOptions.SpotInstanceType", "one-time");
            params.put_unless_empty("SpotOptions.MaxPrice", price);
            params
        }
        (None, None) => Params::default(),
    }
}

/// The annotation's content. It has more members than the class's `placement`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    affinity: String,
    availability_zone: String,
    availability_zone_id: String,
    group_id: String,
    group_name: String,
    host_id: String,
    host_resource_group_arn: String,
    partition_number: Option<i32>,
    spread_domain: String,
    tenancy: String,
}

fn placement(spec: &Spec, machine: &Machine) -> Result<Params> {
    let placement = match &spec.placement {
        Some(own) => Placement {
            affinity: own.affinity.clone(),
            group_id: own.group_id.clone(),
            host_id: own.host_id.clone(),
            partition_number: own.partition_number,
            tenancy: own.tenancy.clone(),
            ..Placement::default()
        },
        None => annotated_placement(machine)?,
    };
    let mut params = Params::default();
    params.put_unless_empty("Affinity", &placement.affinity);
    params.put_unless_empty("AvailabilityZone", &placement.availability_zone);
    params.put_unless_empty("AvailabilityZoneId", &placement.availability_zone_id);
    params.put_unless_empty("GroupId", &placement.group_id);
    params.put_unless_empty("GroupName", &placement.group_name);
    params.put_unless_empty("HostId", &placement.host_id);
    params.put_unless_empty("HostResourceGroupArn", &placement.host_resource_group_arn);
    params.put_some("PartitionNumber", placement.partition_number);
    params.put_unless_empty("SpreadDomain", &placement.spread_domain);
    params.put_unless_empty("Tenancy", &placement.tenancy);
    Ok(params)
}

fn annotated_placement(machine: &Machine) -> Result<Placement> {
    let template: serde_json::Value =
        serde_json::from_slice(machine.node_template.as_bytes()).unwrap_or_default();
    match template["metadata"]["annotations"][PLACEMENT_ANNOTATION].as_str() {
        None | Some("") => Ok(Placement::default()),
        Some(text) => {
            let path = format!("spec.nodeTemplate.metadata.annotations[{PLACEMENT_ANNOTATION}]");
            json::read(text.as_bytes(), &path).into_result()
        }
    }
}
