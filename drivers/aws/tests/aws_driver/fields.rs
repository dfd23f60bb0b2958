//! Each field of a class arrives in `RunInstances`, and nothing else does.

use std::collections::BTreeSet;

use rootstock_guest_sdk::{Code, Machine, testing::TestHost};
use serde_json::{Value, json};

use crate::script::*;

fn request(changes: Value, machine: &Machine) -> BTreeSet<String> {
    let host = TestHost::new();
    host.image().reply("RunInstances", &instance("i-1", "m", ""));
    host.launch(&class(changes), machine).unwrap();
    host.forms()[1].iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// `expected` is all that differs from the request of the least class.
#[track_caller]
fn assert_adds(changes: Value, machine: &Machine, expected: &str) {
    let least = request(json!({}), &Machine::new("m"));
    let added = &request(changes, machine) - &least;
    assert_eq!(added, expected.split_whitespace().map(String::from).collect());
}

#[track_caller]
fn assert_sends(changes: Value, prefix: &str, expected: &str) {
    let expected: Vec<_> =
        expected.split_whitespace().map(|each| format!("{prefix}{each}")).collect();
    assert_adds(changes, &Machine::new("m"), &expected.join(" "));
}

#[test]
fn the_least_class_sends_exactly_this() {
    let machine = Machine::new("m");
    let mut expected = format!(
        "Action=RunInstances Version=2016-11-15 MinCount=1 MaxCount=1 ClientToken={}
         ImageId=ami-1 InstanceType=m5.large UserData=ZGF0YQ== IamInstanceProfile.Name=workers
         BlockDeviceMapping.1.DeviceName=/dev/xvda BlockDeviceMapping.1.Ebs.VolumeType=gp3
         BlockDeviceMapping.1.Ebs.VolumeSize=20 BlockDeviceMapping.1.Ebs.Encrypted=false
         BlockDeviceMapping.1.Ebs.DeleteOnTermination=true
         NetworkInterface.1.SubnetId=subnet-1 NetworkInterface.1.SecurityGroupId.1=sg-1
         NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.DeleteOnTermination=true",
        machine.idempotency_key
    );
    for (number, resource) in (1..).zip(["instance", "volume", "network-interface"]) {
        let at = format!("TagSpecification.{number}");
        expected += &format!(
            " {at}.ResourceType={resource} {at}.Tag.1.Key=Name {at}.Tag.1.Value=m
              {at}.Tag.2.Key={CLUSTER} {at}.Tag.2.Value=1 {at}.Tag.3.Key={ROLE} {at}.Tag.3.Value=1"
        );
    }
    assert_eq!(
        request(json!({}), &machine),
        expected.split_whitespace().map(String::from).collect()
    );
}

#[test]
fn profile_and_key() {
    let changes = json!({"iam": {"arn": "arn:p"}, "keyName": "k"});
    assert_sends(changes, "", "IamInstanceProfile.Arn=arn:p KeyName=k");
}

#[test]
fn tags_stay_text_and_the_machine_names_the_instance() {
    let tags = json!({CLUSTER: "1", ROLE: "1", "Name": "other", "z&MaxCount=9": "a b+ü"});
    let request = request(json!({"tags": tags}), &Machine::new("m"));
    for tag in ["1.Value=m", "4.Key=z&MaxCount=9", "4.Value=a b+ü"] {
        assert!(request.contains(&format!("TagSpecification.3.Tag.{tag}")), "{request:?}");
    }
    assert!(request.contains("MaxCount=1"));
}

#[test]
fn block_devices() {
    let ebs = json!({"volumeType": "io1", "volumeSize": 9, "iops": 100, "throughput": 125,
                     "snapshotID": "snap-1", "encrypted": true, "deleteOnTermination": false});
    let root = json!({"deviceName": "/root", "ebs": {"volumeType": "gp3", "volumeSize": 20}});
    assert_sends(
        json!({"blockDevices": [root, {"deviceName": "/dev/sdb", "ebs": ebs}]}),
        "BlockDeviceMapping.2.",
        "DeviceName=/dev/sdb Ebs.VolumeType=io1 Ebs.VolumeSize=9 Ebs.Iops=100 Ebs.Throughput=125
         Ebs.SnapshotId=snap-1 Ebs.Encrypted=true Ebs.DeleteOnTermination=false",
    );
    let lone = json!({"deviceName": "/dev/sdz", "ebs": {"volumeType": "gp3", "volumeSize": 20}});
    assert_sends(json!({"blockDevices": [lone]}), "", "");
}

#[test]
fn network_interfaces() {
    let sends = |mut second: Value, expected| {
        (second["subnetID"], second["securityGroupIDs"]) = (json!("s"), json!(["a", "b"]));
        let interfaces = json!([spec(json!({}))["networkInterfaces"][0], second]);
        let expected = format!("SubnetId=s SecurityGroupId.1=a SecurityGroupId.2=b {expected}");
        assert_sends(json!({"networkInterfaces": interfaces}), "NetworkInterface.2.", &expected);
    };
    sends(
        json!({"primaryIpv6": true, "ipv6PrefixCount": 1}),
        "DeviceIndex=1 DeleteOnTermination=true",
    );
    sends(
        json!({"ipv6AddressCount": 1}),
        "DeviceIndex=1 DeleteOnTermination=true Ipv6AddressCount=1 PrimaryIpv6=true",
    );
    sends(
        json!({"deviceIndex": 0, "networkCardIndex": 1, "interfaceType": "efa-only",
               "associatePublicIPAddress": false, "description": "d", "deleteOnTermination": false,
               "ipv6AddressCount": 2, "primaryIpv6": false}),
        "DeviceIndex=0 NetworkCardIndex=1 InterfaceType=efa-only AssociatePublicIpAddress=false
         Description=d DeleteOnTermination=false Ipv6AddressCount=2 PrimaryIpv6=false",
    );
}

#[test]
fn metadata_and_cpu_options() {
    let options = json!({"httpEndpoint": "enabled", "httpProtocolIpv6": "disabled",
                         "httpTokens": "required", "httpPutResponseHopLimit": 2});
    assert_sends(
        json!({"instanceMetadataOptions": options}),
        "MetadataOptions.",
        "HttpEndpoint=enabled HttpProtocolIpv6=disabled HttpTokens=required HttpPutResponseHopLimit=2",
    );
    let options =
        json!({"cpuOptions": {"coreCount": 4, "threadsPerCore": 1, "amdSevSnp": "enabled"}});
    assert_sends(options, "CpuOptions.", "CoreCount=4 ThreadsPerCore=1 AmdSevSnp=enabled");
}

#[test]
fn capacity_reservations() {
    for (field, parameter) in [
        ("capacityReservationPreference", "CapacityReservationPreference"),
        ("capacityReservationId", "CapacityReservationTarget.CapacityReservationId"),
        (
            "capacityReservationResourceGroupArn",
            "CapacityReservationTarget.CapacityReservationResourceGroupArn",
        ),
    ] {
        let changes = json!({"capacityReservation": {field: "x"}});
        assert_sends(changes, "CapacityReservationSpecification.", &format!("{parameter}=x"));
    }
}

#[test]
fn spot_and_other_markets() {
    let sends = |changes, expected: &str| assert_sends(changes, "InstanceMarketOptions.", expected);
    let spot = "MarketType=spot SpotOptions.SpotInstanceType=one-time";
    sends(json!({"spotPrice": ""}), spot);
    sends(json!({"spotPrice": "0.5"}), &format!("{spot} SpotOptions.MaxPrice=0.5"));
    sends(json!({"spotPrice": null}), "");
    let block =
        json!({"spotPrice": "1", "instanceMarketOptions": {"marketType": "capacity-block"}});
    sends(block, "MarketType=capacity-block");
}

fn annotated(text: &str) -> Machine {
    let mut machine = Machine::new("m");
    let annotations = json!({"machine.sapcloud.io/awsPlacement": text});
    machine.node_template = json!({"metadata": {"annotations": annotations}}).to_string();
    machine
}

#[test]
fn placement_comes_from_the_class_or_else_the_annotation() {
    let names = "Affinity AvailabilityZone AvailabilityZoneId GroupId GroupName HostId \
                 HostResourceGroupArn SpreadDomain Tenancy";
    let mut annotation: Value = names.split(' ').map(|name| (name, name)).collect();
    annotation["partitionNumber"] = 3.into();
    let machine = annotated(&annotation.to_string());
    let expected: String =
        names.split(' ').map(|name| format!("Placement.{name}={name} ")).collect();
    assert_adds(json!({}), &machine, &(expected + "Placement.PartitionNumber=3"));

    let own = json!({"tenancy": "host", "affinity": "host", "groupId": "g", "hostId": "h",
                     "partitionNumber": 1});
    let expected = "Placement.Tenancy=host Placement.Affinity=host Placement.GroupId=g
                    Placement.HostId=h Placement.PartitionNumber=1";
    assert_adds(json!({"placement": own}), &machine, expected);
}

#[test]
fn a_broken_placement_annotation_launches_nothing() {
    let error = TestHost::new().image().launch(&class(json!({})), &annotated("{")).unwrap_err();
    assert_eq!((error.code, error.nothing_done), (Code::InvalidArgument, true));
    assert!(error.message.contains("awsPlacement"), "{error}");
}

#[test]
fn ebs_optimization_and_monitoring_are_sent_if_they_are_on() {
    assert_sends(
        json!({"ebsOptimized": true, "monitoring": true}),
        "",
        "EbsOptimized=true Monitoring.Enabled=true",
    );
    let idle = json!({"apiVersion": "v1", "ebsOptimized": false, "monitoring": false, "srcAndDstChecksEnabled": false});
    assert_sends(idle, "", "");
}

#[test]
fn a_key_encrypts_its_disk() {
    let ebs = json!({"volumeType": "gp3", "volumeSize": 20, "kmsKeyID": "alias/k"});
    assert_sends(
        json!({"blockDevices": [{"ebs": ebs}]}),
        "BlockDeviceMapping.1.Ebs.",
        "Encrypted=true KmsKeyId=alias/k",
    );
}

#[test]
fn a_device_is_left_out_or_an_instance_store_but_no_disk_is_lost_to_an_empty_field() {
    let ebs = json!({"volumeType": "gp3", "volumeSize": 20});
    let disk =
        "Ebs.VolumeType=gp3 Ebs.VolumeSize=20 Ebs.Encrypted=false Ebs.DeleteOnTermination=true";
    for (mut device, expected) in [
        (json!({"noDevice": ""}), "NoDevice="),
        (json!({"noDevice": "true", "ebs": ebs}), "NoDevice="),
        (json!({"noDevice": "", "virtualName": "ephemeral0"}), "VirtualName=ephemeral0"),
        (json!({"virtualName": "ephemeral0", "ebs": ebs}), "VirtualName=ephemeral0"),
        (json!({"noDevice": "", "virtualName": "", "ebs": ebs}), disk),
    ] {
        device["deviceName"] = json!("/dev/sdb");
        let devices = json!({"blockDevices": [{"deviceName": "/root", "ebs": ebs}, device]});
        assert_sends(devices, "BlockDeviceMapping.2.", &format!("DeviceName=/dev/sdb {expected}"));
    }
}
