//! Classes, and EC2's replies.

use std::collections::BTreeMap;

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::testing::{TestHost, form_of};
use rootstock_guest_sdk::{Class, CreateStep, Driver, Launch, Machine, Method, Response, Result};
use serde_json::{Value, json};

pub const CLUSTER: &str = "kubernetes.io/cluster/c";
pub const ROLE: &str = "kubernetes.io/role/node";

/// A least valid spec, with the fields of `changes` in place of its own.
pub fn spec(changes: Value) -> Value {
    let mut spec = json!({
        "ami": "ami-1",
        "region": "eu-west-1",
        "machineType": "m5.large",
        "iam": {"name": "workers"},
        "blockDevices": [{"ebs": {"volumeSize": 20, "volumeType": "gp3"}}],
        "networkInterfaces": [{"subnetID": "subnet-1", "securityGroupIDs": ["sg-1"]}],
        "tags": {CLUSTER: "1", ROLE: "1"},
    });
    for (name, value) in changes.as_object().unwrap() {
        spec[name] = value.clone();
    }
    spec
}

pub fn class(changes: Value) -> Class {
    Class::new("class", spec(changes))
        .with_secret("providerAccessKeyId", "KEYID")
        .with_secret("providerSecretAccessKey", "hush")
        .with_secret("userData", "data")
}

pub fn with_id(id: &str) -> Machine {
    Machine::new("m").with_provider_id(format!("aws:///eu-west-1/{id}"))
}

/// An instance of the cluster. Elements in `more` come first, and so win.
pub fn instance(id: &str, name: &str, more: &str) -> String {
    let tag = |(key, value)| format!("<item><key>{key}</key><value>{value}</value></item>");
    let tags = [(CLUSTER, "1"), (ROLE, "1"), ("Name", name)].map(tag).concat();
    format!(
        "<instancesSet><item>{more}<instanceId>{id}</instanceId><tagSet>{tags}</tagSet>\
         <instanceState><name>running</name></instanceState>\
         <launchTime>2030-01-01T00:00:00.000Z</launchTime></item></instancesSet>"
    )
}

/// Interfaces by device index, source/destination check and number of prefixes.
pub fn interfaces(each: &[(u32, bool, usize)]) -> String {
    let item = |(device, checked, prefixes): &(u32, bool, usize)| {
        format!(
            "<item><networkInterfaceId>eni-{device}</networkInterfaceId>\
             <attachment><deviceIndex>{device}</deviceIndex></attachment>\
             <sourceDestCheck>{checked}</sourceDestCheck><ipv6PrefixSet>{}</ipv6PrefixSet></item>",
            "<item/>".repeat(*prefixes)
        )
    };
    format!(
        "<networkInterfaceSet>{}</networkInterfaceSet>",
        each.iter().map(item).collect::<String>()
    )
}

pub trait Script {
    fn reply(&self, action: &str, content: &str) -> &Self;
    fn refuse(&self, status: u16, code: &str) -> &Self;
    fn page(&self, instances: &[String], next_token: &str) -> &Self;
    fn image(&self) -> &Self;
    fn forms(&self) -> Vec<BTreeMap<String, String>>;
    fn actions(&self) -> Vec<String>;
    /// A create right after an absent status.
    fn launch(&self, class: &Class, machine: &Machine) -> Result<CreateStep>;
}

impl Script for TestHost {
    fn reply(&self, action: &str, content: &str) -> &Self {
        let body =
            format!("<?xml version=\"1.0\"?>\n<{action}Response>{content}</{action}Response>");
        self.expect(Method::Post, "", Response::new(200, body))
    }

    fn refuse(&self, status: u16, code: &str) -> &Self {
        let error = format!("<Error><Code>{code}</Code><Message>it&apos;s so</Message></Error>");
        let body = format!("<Response><Errors>{error}</Errors></Response>");
        self.expect(Method::Post, "", Response::new(status, body))
    }

    fn page(&self, instances: &[String], next_token: &str) -> &Self {
        let items: String = instances.iter().map(|each| format!("<item>{each}</item>")).collect();
        let page =
            format!("<reservationSet>{items}</reservationSet><nextToken>{next_token}</nextToken>");
        self.reply("DescribeInstances", &page)
    }

    fn image(&self) -> &Self {
        let image =
            "<imagesSet><item><rootDeviceName>/dev/xvda</rootDeviceName></item></imagesSet>";
        self.reply("DescribeImages", image)
    }

    fn forms(&self) -> Vec<BTreeMap<String, String>> {
        self.requests().iter().map(form_of).collect()
    }

    fn actions(&self) -> Vec<String> {
        self.forms().iter().map(|form| form["Action"].clone()).collect()
    }

    fn launch(&self, class: &Class, machine: &Machine) -> Result<CreateStep> {
        Aws::create(&self.context(), class, machine, &Launch::new("data").known_absent())
    }
}
