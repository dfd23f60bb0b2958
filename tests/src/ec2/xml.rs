//! Replies, with the element names of EC2's API model.

use std::fmt::Display;

use rootstock_devcluster::simulator::Refusal;

use super::account::{Instance, Interface, ROOT_DEVICE};

pub fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

pub fn text(name: &str, value: impl Display) -> String {
    element(name, &value.to_string().replace('&', "&amp;").replace('<', "&lt;"))
}

pub fn list(name: &str, items: impl IntoIterator<Item = String>) -> String {
    element(name, &items.into_iter().map(|item| element("item", &item)).collect::<String>())
}

pub fn refusal(refusal: &Refusal, is_sts: bool) -> String {
    let error =
        element("Error", &(text("Code", &refusal.code) + &text("Message", &refusal.message)));
    match is_sts {
        true => element("ErrorResponse", &error),
        false => element("Response", &element("Errors", &error)),
    }
}

pub fn reservation(instance: &Instance) -> String {
    let tag = |(key, value)| text("key", key) + &text("value", value);
    let volume = |(id, device)| text("deviceName", device) + &element("ebs", &text("volumeId", id));
    let mut fields = vec![
        text("instanceId", &instance.id),
        element("instanceState", &text("name", instance.state)),
        text("launchTime", format!("{:.3}", instance.launch_time)),
        text("clientToken", instance.request.get("ClientToken").unwrap_or_default()),
        text("imageId", instance.request.get("ImageId").unwrap_or_default()),
        text("instanceType", instance.request.get("InstanceType").unwrap_or_default()),
        text("rootDeviceName", ROOT_DEVICE),
        list("blockDeviceMapping", instance.volumes.iter().map(volume)),
        list("tagSet", instance.tags.iter().map(tag)),
        list("networkInterfaceSet", instance.interfaces.iter().map(interface)),
    ];
    if instance.is_live() {
        fields.push(text("privateDnsName", instance.node_name()));
        fields.push(text("privateIpAddress", &instance.address));
    }
    if let Some(code) = instance.state_reason {
        let reason = text("code", code) + &text("message", format!("{code}: simulated"));
        fields.push(element("stateReason", &reason));
    }
    text("ownerId", &instance.owner) + &list("instancesSet", [fields.concat()])
}

fn interface(interface: &Interface) -> String {
    let place = text("deviceIndex", interface.device) + &text("networkCardIndex", interface.card);
    let prefix = |number| text("ipv6Prefix", format!("2001:db8:0:0:{number:x}::/80"));
    [
        text("networkInterfaceId", &interface.id),
        text("interfaceType", &interface.kind),
        text("sourceDestCheck", interface.source_dest_check),
        element("attachment", &place),
        list("ipv6PrefixSet", (1..=interface.ipv6_prefixes).map(prefix)),
    ]
    .concat()
}
