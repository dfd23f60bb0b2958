//! What each action does. It answers with the content of its reply's root element.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};

use super::account::{Account, Instance, Interface};
use super::query::{Query, Refusal};
use super::{ROLE_ARN, WEB_IDENTITY_TOKEN, describe, xml};

pub const ASSUME_ROLE: &str = "AssumeRoleWithWebIdentity";

type Outcome = Result<String, Refusal>;

pub fn perform(account: &mut Account, action: &str, query: &Query) -> Outcome {
    match action {
        ASSUME_ROLE => assume_role(account, query),
        "DescribeImages" => describe_images(query),
        "DescribeInstances" => describe::instances(account, query),
        "RunInstances" => run(account, query),
        "TerminateInstances" => terminate(account, query),
        "ModifyNetworkInterfaceAttribute" => {
            let enabled = query.required("SourceDestCheck.Value")? == "true";
            interface(account, query)?.source_dest_check = enabled;
            Ok(xml::text("return", true))
        }
        "AssignIpv6Addresses" => {
            let count = query.number("Ipv6PrefixCount")?.unwrap_or(0);
            let interface = interface(account, query)?;
            interface.ipv6_prefixes += count;
            Ok(xml::text("networkInterfaceId", &interface.id))
        }
        _ => Err(Refusal::client("InvalidAction", action)),
    }
}

fn assume_role(account: &mut Account, query: &Query) -> Outcome {
    query.required("RoleSessionName")?;
    if query.required("WebIdentityToken")? != WEB_IDENTITY_TOKEN {
        return Err(Refusal::client("InvalidIdentityToken", "an unknown token"));
    }
    if query.required("RoleArn")? != ROLE_ARN {
        return Err(Refusal::new(403, "AccessDenied", "an unknown role"));
    }
    let [key_id, token] = ["key", "token"].map(|kind| format!("{kind}-{:x}", fastrand::u64(..)));
    let credentials = [
        xml::text("AccessKeyId", &key_id),
        xml::text("SecretAccessKey", "simulated-session-secret"),
        xml::text("SessionToken", &token),
        xml::text("Expiration", Timestamp::now() + SignedDuration::from_hours(1)),
    ];
    account.sessions.insert(key_id, token);
    let credentials = xml::element("Credentials", &credentials.concat());
    Ok(xml::element(&format!("{ASSUME_ROLE}Result"), &credentials))
}

fn describe_images(query: &Query) -> Outcome {
    let id = query.required("ImageId.1")?;
    if !id.starts_with("ami-") {
        return Err(Refusal::client("InvalidAMIID.Malformed", id));
    }
    let image = xml::text("imageId", id) + &xml::text("rootDeviceName", "/dev/xvda");
    Ok(xml::list("imagesSet", [image]))
}

fn run(account: &mut Account, query: &Query) -> Outcome {
    let token = query.get("ClientToken");
    if token.is_some_and(|token| token.len() > 64) {
        return Err(Refusal::client("InvalidParameterValue", "ClientToken is too long"));
    }
    if let Some(id) = token.and_then(|token| account.tokens.get(token)) {
        return replay(&account.instances[id], query);
    }
    if account.faults.no_capacity {
        return Err(Refusal::new(500, "InsufficientInstanceCapacity", "none of this type is left"));
    }
    let instance = requested(query)?;
    account.tokens.extend(token.map(|token| (token.to_owned(), instance.id.clone())));
    let reply = xml::reservation(&Instance { state: "pending", ..instance.clone() });
    account.launch(instance);
    Ok(reply)
}

fn replay(earlier: &Instance, query: &Query) -> Outcome {
    if earlier.request != *query {
        Err(Refusal::client("IdempotentParameterMismatch", "the token came with other parameters"))
    } else if !earlier.is_live() {
        Err(Refusal::client("IdempotentInstanceTerminated", "the token's instance is terminated"))
    } else {
        Ok(xml::reservation(earlier))
    }
}

fn requested(query: &Query) -> Result<Instance, Refusal> {
    for name in ["ImageId", "MinCount", "MaxCount", "NetworkInterface.1.SubnetId"] {
        query.required(name)?;
    }
    let mut instance = Instance::new(Default::default());
    let specifications = query.members("TagSpecification");
    let own = specifications.iter().filter(|each| each.get("ResourceType") == Some("instance"));
    for tag in own.flat_map(|specification| specification.members("Tag")) {
        instance.tags.insert(tag.required("Key")?.into(), tag.required("Value")?.into());
    }
    instance.interfaces.clear();
    for wanted in query.members("NetworkInterface") {
        let card = wanted.number("NetworkCardIndex")?.unwrap_or(0);
        let device = wanted.number("DeviceIndex")?.unwrap_or(0);
        instance.attach(card, device, wanted.get("InterfaceType").unwrap_or("interface"));
    }
    instance.user_data = BASE64_STANDARD
        .decode(query.get("UserData").unwrap_or_default())
        .map_err(|_| Refusal::client("InvalidParameterValue", "UserData is not base64"))?;
    instance.request = query.clone();
    Ok(instance)
}

fn terminate(account: &mut Account, query: &Query) -> Outcome {
    let ids = query.values("InstanceId");
    for id in &ids {
        let lag = account.faults.lag;
        match account.instances.get(*id).filter(|each| each.launched.elapsed() >= lag) {
            None => return Err(Refusal::client("InvalidInstanceID.NotFound", *id)),
            Some(instance) if instance.protected => {
                let message = format!("{id} has disableApiTermination set");
                return Err(Refusal::client("OperationNotPermitted", message));
            }
            Some(_) => {}
        }
    }
    ids.iter().for_each(|id| account.terminate(id, "Client.UserInitiatedShutdown"));
    Ok(xml::list("instancesSet", ids.iter().map(|id| xml::text("instanceId", id))))
}

/// An interface's ID holds that of its instance.
fn interface<'a>(account: &'a mut Account, query: &Query) -> Result<&'a mut Interface, Refusal> {
    let id = query.required("NetworkInterfaceId")?;
    let owner = format!("i-{}", id.split('-').nth(1).unwrap_or_default());
    let lag = account.faults.lag;
    let instance = account.instances.get_mut(&owner).filter(|each| each.launched.elapsed() >= lag);
    let found = instance.and_then(|each| each.interfaces.iter_mut().find(|each| each.id == id));
    found.ok_or_else(|| Refusal::client("InvalidNetworkInterfaceID.NotFound", id))
}
