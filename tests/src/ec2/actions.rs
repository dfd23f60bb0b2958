//! What each action does. It answers with the content of its reply's root element.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use rootstock_devcluster::simulator::{Change, Refusal};

use super::account::{Account, Instance, Interface, ROLE_ARN, ROOT_DEVICE, WEB_IDENTITY_TOKEN};
use super::query::{Query, bad_request};
use super::{describe, upkeep, xml};

pub const ASSUME_ROLE: &str = "AssumeRoleWithWebIdentity";

type Outcome = Result<String, Refusal>;

pub fn perform(
    account: &mut Account,
    action: &str,
    query: &Query,
    lag: Result<Duration, Refusal>,
) -> Outcome {
    let lag = match lag {
        Err(shortage) if shortage.code == no_capacity().code => {
            return run(account, query, Some(shortage));
        }
        other => other?,
    };
    match action {
        ASSUME_ROLE => assume_role(account, query),
        "GetCallerIdentity" => {
            Ok(xml::element("GetCallerIdentityResult", &xml::text("Account", &account.id)))
        }
        "DescribeImages" => describe_images(query),
        "DescribeInstances" => describe::instances(account, query, lag),
        "DescribeInstanceStatus" => upkeep::statuses(account, query),
        "DescribeSpotInstanceRequests" => upkeep::spot_requests(account, query),
        "CreateTags" | "DeleteTags" => upkeep::change_tags(account, query, action == "CreateTags"),
        "RunInstances" => run(account, query, None),
        "TerminateInstances" => terminate(account, query, lag),
        "ModifyNetworkInterfaceAttribute" => {
            let enabled = query.required("SourceDestCheck.Value")? == "true";
            interface(account, query, lag)?.source_dest_check = enabled;
            Ok(xml::text("return", true))
        }
        "AssignIpv6Addresses" => {
            let count = query.number("Ipv6PrefixCount")?.unwrap_or(0);
            let interface = interface(account, query, lag)?;
            interface.ipv6_prefixes += count;
            Ok(xml::text("networkInterfaceId", &interface.id))
        }
        _ => Err(bad_request("InvalidAction", action)),
    }
}

fn assume_role(account: &mut Account, query: &Query) -> Outcome {
    query.required("RoleSessionName")?;
    if query.required("WebIdentityToken")? != WEB_IDENTITY_TOKEN {
        return Err(bad_request("InvalidIdentityToken", "an unknown token"));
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
        return Err(bad_request("InvalidAMIID.Malformed", id));
    }
    let image = xml::text("imageId", id) + &xml::text("rootDeviceName", ROOT_DEVICE);
    Ok(xml::list("imagesSet", [image]))
}

/// Even a launch that meets a `shortage` binds its client token to its parameters.
fn run(account: &mut Account, query: &Query, shortage: Option<Refusal>) -> Outcome {
    let token = query.get("ClientToken");
    if token.is_some_and(|token| token.len() > 64) {
        return Err(bad_request("InvalidParameterValue", "ClientToken is too long"));
    }
    if let Some(id) = token.and_then(|token| account.tokens.get(token)) {
        return replay(&account.instances[id], query);
    }
    if token.and_then(|token| account.refused.get(token)).is_some_and(|earlier| earlier != query) {
        return Err(mismatch());
    }
    if let Some(shortage) = shortage {
        account.refused.extend(token.map(|token| (token.to_owned(), query.clone())));
        return Err(shortage);
    }
    let instance = Instance { owner: account.id.clone(), ..requested(query)? };
    account.tokens.extend(token.map(|token| (token.to_owned(), instance.id.clone())));
    let reply = xml::reservation(&Instance { state: "pending", ..instance.clone() });
    account.launch(instance, Change::Launched);
    Ok(reply)
}

pub fn no_capacity() -> Refusal {
    Refusal::new(500, "InsufficientInstanceCapacity", "none of this type is left")
}

fn mismatch() -> Refusal {
    bad_request("IdempotentParameterMismatch", "the token came with other parameters")
}

fn replay(earlier: &Instance, query: &Query) -> Outcome {
    if earlier.request != *query {
        Err(mismatch())
    } else if !earlier.is_live() {
        Err(bad_request("IdempotentInstanceTerminated", "the token's instance is terminated"))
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
        .map_err(|_| bad_request("InvalidParameterValue", "UserData is not base64"))?;
    instance.request = query.clone();
    Ok(instance)
}

fn terminate(account: &mut Account, query: &Query, lag: Duration) -> Outcome {
    let ids = query.values("InstanceId");
    for id in &ids {
        match account.instances.get(*id).filter(|each| each.launched.elapsed() >= lag) {
            None => return Err(bad_request("InvalidInstanceID.NotFound", *id)),
            Some(instance) if instance.protected => {
                let message = format!("{id} has disableApiTermination set");
                return Err(bad_request("OperationNotPermitted", message));
            }
            Some(_) => {}
        }
    }
    ids.iter()
        .for_each(|id| account.terminate(id, "Client.UserInitiatedShutdown", Change::Terminated));
    Ok(xml::list("instancesSet", ids.iter().map(|id| xml::text("instanceId", id))))
}

/// An interface's ID holds that of its instance.
fn interface<'a>(
    account: &'a mut Account,
    query: &Query,
    lag: Duration,
) -> Result<&'a mut Interface, Refusal> {
    let id = query.required("NetworkInterfaceId")?;
    let owner = format!("i-{}", id.split('-').nth(1).unwrap_or_default());
    let instance = account.instances.get_mut(&owner).filter(|each| each.launched.elapsed() >= lag);
    let found = instance.and_then(|each| each.interfaces.iter_mut().find(|each| each.id == id));
    found.ok_or_else(|| bad_request("InvalidNetworkInterfaceID.NotFound", id))
}
