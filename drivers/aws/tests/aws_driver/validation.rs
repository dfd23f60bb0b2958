//! What a class is refused or warned for.

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{
    Class, Code, Driver, Launch, Machine, Problem, Validation, testing::TestHost,
};
use serde_json::{Value, json};

use crate::script::*;

fn validate(class: &Class) -> Validation {
    Aws::validate(&TestHost::new().context(), class)
}

fn paths(problems: &[Problem]) -> Vec<&str> {
    problems.iter().map(|problem| problem.path.trim_start_matches("providerSpec.")).collect()
}

/// The least class, with the value at a path such as `a[0].b` set.
fn class_with(path: &str, value: Value) -> Class {
    let mut spec = spec(json!({}));
    let parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
    *parts.fold(&mut spec, |at, part| match part.parse::<usize>() {
        Ok(index) => &mut at[index],
        Err(_) => &mut at[part],
    }) = value;
    class(spec)
}

#[test]
fn each_broken_rule_is_one_error_at_its_field_and_launches_nothing() {
    let cases = json!([
        ["ami", ""], ["machineType", null], ["machineType", 5], ["region", ""],
        ["region", "a.example/"], ["iam", {}], ["iam", {"name": "a", "arn": "b"}],
        ["tags", {CLUSTER: "1"}], ["tags", {ROLE: "1"}], ["blockDevices", []],
        ["blockDevices[0].ebs.volumeType", ""],
        ["blockDevices[0].ebs.volumeSize", 0], ["blockDevices[0].ebs.volumeSize", "20"],
        ["blockDevices[0].ebs.iops", -1], ["blockDevices[0].ebs.throughput", 0],
        ["networkInterfaces", []], ["networkInterfaces[0].subnetID", ""],
        ["networkInterfaces[0].securityGroupIDs", []], ["networkInterfaces[0].securityGroupIDs[0]", ""],
        ["networkInterfaces[0].deviceIndex", -1], ["networkInterfaces[0].networkCardIndex", -1],
        ["srcAndDstChecksEnabled", "no"],
        ["instanceMetadataOptions.httpPutResponseHopLimit", 65],
        ["cpuOptions", {"coreCount": 2}],
        ["capacityReservation", {"capacityReservationPreference": "open", "capacityReservationId": "x"}],
        ["instanceMarketOptions.marketType", null],
        ["placement.hostId", "h"],
        ["placement.partitionNumber", 0], ["blockDevices[0].ebs.encrytped", true], ["keyNme", "k"],
        ["blockDevices[0].noDevice", "x"], ["blockDevices[0].virtualName", "ephemeral0"],
        ["blockDevices[0].ebs", null],
    ]);
    for case in cases.as_array().unwrap() {
        let path = case[0].as_str().unwrap();
        let class = class_with(path, case[1].clone());
        assert_eq!(paths(&validate(&class).errors), [path], "{case}");
        let error = TestHost::new().launch(&class, &Machine::new("m")).unwrap_err();
        assert_eq!((error.code, error.nothing_done), (Code::InvalidArgument, true));
    }
}

#[test]
fn rules_that_span_fields() {
    let disks = |names: &[&str]| {
        let disk =
            |name| json!({"deviceName": name, "ebs": {"volumeType": "gp3", "volumeSize": 1}});
        json!({"blockDevices": names.iter().map(disk).collect::<Value>()})
    };
    let cases: [(Value, &[&str]); 7] = [
        (
            json!({"blockDevices": [{"ebs": {"volumeType": "gp3", "volumeSize": 4, "kmsKeyID": "k", "encrypted": false}}]}),
            &["blockDevices[0].ebs.encrypted"],
        ),
        (disks(&["/dev/sdb", "/root", "/dev/xvdc", "/dev/xvdba"]), &[]),
        (disks(&["/dev/sdb", "/dev/sdc"]), &["blockDevices"]),
        (disks(&["/root", "/root"]), &["blockDevices[1].deviceName"]),
        (disks(&["/root", "/dev/xvdd"]), &["blockDevices[1].deviceName"]),
        (
            json!({"blockDevices": [{"ebs": {"volumeType": "io1", "volumeSize": 4}}]}),
            &["blockDevices[0].ebs.iops"],
        ),
        (
            json!({"cpuOptions": {"coreCount": 2, "threadsPerCore": 3}}),
            &["cpuOptions.threadsPerCore"],
        ),
    ];
    for (changes, expected) in cases {
        assert_eq!(paths(&validate(&class(changes)).errors), expected);
    }
}

#[test]
fn unknown_and_inert_fields_are_only_warned_of() {
    let cases = json!([["networkInterfaces[0].primaryIpv6", true], ["keyPairToUse", "x"],]);
    for case in cases.as_array().unwrap() {
        let path = case[0].as_str().unwrap();
        let validation = validate(&class_with(path, case[1].clone()));
        assert_eq!((paths(&validation.errors), paths(&validation.warnings)), (vec![], vec![path]));
    }
}

#[test]
fn an_unknown_value_is_warned_of_and_left_to_ec2() {
    for path in [
        "blockDevices[0].ebs.volumeType",
        "networkInterfaces[0].interfaceType",
        "instanceMetadataOptions.httpEndpoint",
        "instanceMetadataOptions.httpTokens",
        "instanceMetadataOptions.httpProtocolIpv6",
        "cpuOptions.amdSevSnp",
        "instanceMarketOptions.marketType",
        "capacityReservation.capacityReservationPreference",
        "placement.tenancy",
        "placement.affinity",
    ] {
        let (host, class) = (TestHost::new(), class_with(path, json!("novel")));
        let validation = validate(&class);
        assert_eq!((paths(&validation.errors), paths(&validation.warnings)), (vec![], vec![path]));
        host.image().reply("RunInstances", &instance("i-1", "m", ""));
        host.launch(&class, &Machine::new("m")).unwrap();
        assert!(host.forms()[1].values().any(|value| value == "novel"), "{path}");
    }
}

#[test]
fn ec2s_newer_values_are_known() {
    let disk = |kind, iops| json!({"blockDevices": [{"ebs": {"volumeType": kind, "volumeSize": 4, "iops": iops}}]});
    let reservation = json!({"capacityReservationPreference": "capacity-reservations-only", "capacityReservationId": "cr-1"});
    for changes in [
        disk("gp3a", 0),
        disk("io2a", 100),
        json!({"instanceMarketOptions": {"marketType": "on-demand"}}),
        json!({"capacityReservation": reservation}),
    ] {
        let validation = validate(&class(changes));
        assert_eq!((validation.errors, validation.warnings), (vec![], vec![]));
    }
    assert_eq!(paths(&validate(&class(disk("io2a", 0))).errors), ["blockDevices[0].ebs.iops"]);
}

#[test]
fn user_data_is_required() {
    let bare = Class::new("class", spec(json!({})));
    assert_eq!(paths(&validate(&bare).errors), ["secret.userData"]);
}

#[test]
fn user_data_beyond_the_limit_is_refused_before_any_request() {
    let (context, launch) = (TestHost::new().context(), Launch::new(vec![0; 16_385]));
    let error = Aws::create(&context, &class(json!({})), &Machine::new("m"), &launch).unwrap_err();
    assert!(error.message.starts_with("secret.userData: is longer"), "{error}");
}

#[test]
fn scopes_join_only_classes_that_share_a_rate_or_a_listing() {
    let own = validate(&class(json!({})));
    let shares = |other: Class| {
        let other = validate(&other);
        (other.throttle_scope == own.throttle_scope, other.list_scope == own.list_scope)
    };
    assert_eq!(
        shares(class(json!({"ami": "", "tags": {CLUSTER: "2", ROLE: "", "a": "b"}}))),
        (true, true)
    );
    assert_eq!(
        shares(class(json!({"tags": {"kubernetes.io/cluster/d": "1", ROLE: "1"}}))),
        (true, false)
    );
    assert_eq!(shares(class(json!({"region": "us-east-1"}))), (false, false));
    assert_eq!(
        shares(class(json!({})).with_secret("providerAccessKeyId", "OTHER")),
        (false, false)
    );
    let scopes = own.throttle_scope + &own.list_scope;
    assert!(!scopes.contains("KEYID") && !scopes.contains("hush"), "{scopes}");
}
