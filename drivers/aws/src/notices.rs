//! Scheduled events, failed host checks and spot reclaims. EC2 cannot filter them by tag, so these
//! are the region's.

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Code, Context, Error, Notice, NoticeListing, Result, encoding::parse_timestamp,
};

use crate::{
    ec2::{Ec2, Element, Filter, credentials},
    spec::Spec,
};

const STATUS: (&str, &str) = ("DescribeInstanceStatus", "instanceStatusSet");
const SPOT: (&str, &str) = ("DescribeSpotInstanceRequests", "spotInstanceRequestSet");
/// An instance does not come back from these.
const ENDINGS: [&str; 2] = ["instance-retirement", "instance-stop"];
const PAUSES: [&str; 3] = ["instance-reboot", "system-reboot", "system-maintenance"];
const RECLAIMS: [&str; 2] = ["marked-for-termination", "marked-for-stop"];
const SPOT_WARNING: Duration = Duration::from_mins(2);
/// A host's check often passes again by itself.
const IMPAIRMENT_PATIENCE: Duration = Duration::from_mins(2);

pub fn scope(class: &Class, spec: &Spec) -> String {
    format!("{}/{}/{}", spec.region, credentials::fingerprint(class), spec.is_spot())
}

pub fn all(context: &Context, class: &Class) -> Result<NoticeListing> {
    let (ec2, mut listing) = (Ec2::new(context, class)?, NoticeListing::default());
    let (notices, refusals) = (&mut listing.notices, &mut listing.refusals);
    let mut read = |source, filter, find: &dyn Fn(&Element) -> Option<Notice>| {
        read(&ec2, source, filter, &mut |item| notices.extend(find(item)))
    };
    let events = ("event.code", [&ENDINGS[..], &PAUSES].concat());
    let impaired = ("system-status.status", vec!["impaired"]);
    let statuses = read(STATUS, events, &|item| event(&ec2, item))
        .and_then(|()| read(STATUS, impaired, &|item| impairment(&ec2, item)));
    let is_spot = class.spec().is_ok_and(|spec: Spec| spec.is_spot());
    let reclaims = is_spot
        .then(|| read(SPOT, ("status-code", RECLAIMS.to_vec()), &|item| reclaim(&ec2, item)));
    match (statuses, reclaims) {
        (Err(error), None) => return Err(error),
        (Err(first), Some(Err(second))) => return Err(second.context(first.message)),
        (statuses, reclaims) => refusals.extend(statuses.err().or(reclaims.and_then(Result::err))),
    }
    Ok(listing)
}

fn read(
    ec2: &Ec2,
    (action, list): (&str, &str),
    filter: Filter,
    take: &mut dyn FnMut(&Element),
) -> Result<()> {
    let pages = ec2.pages(action, &[filter], &mut |page| {
        page.items(list).iter().for_each(&mut *take);
        Ok(())
    });
    pages.map_err(|failure| match Error::from(failure) {
        error if error.code == Code::PermissionDenied => {
            Error::new(error.code, format!("the right ec2:{action} is missing")).nothing_done()
        }
        error => error,
    })
}

fn notice(ec2: &Ec2, item: &Element, reason: &str) -> Notice {
    Notice::new(ec2.provider_id(item.text("instanceId").trim()), reason)
}

/// An event lingers for days after it is over, with a mark before its description.
fn event(ec2: &Ec2, item: &Element) -> Option<Notice> {
    let is_open = |event: &&Element| {
        !["[Completed]", "[Cancel"].iter().any(|mark| event.text("description").starts_with(mark))
    };
    let open = item.items("eventsSet").iter().filter(is_open);
    let ends = |event: &&Element| ENDINGS.contains(&event.text("code"));
    let event = open.clone().find(ends).or_else(|| open.clone().next())?;
    let reason = format!("{}: {}", event.text("code"), event.text("description"));
    let deadline = parse_timestamp(event.text("notBefore")).filter(|_| ends(&event));
    Some(notice(ec2, item, &reason).with_deadline(deadline))
}

fn impairment(ec2: &Ec2, item: &Element) -> Option<Notice> {
    let details = item.items("systemStatus/details").iter();
    let since = details.filter_map(|check| parse_timestamp(check.text("impairedSince"))).min()?;
    let has_lasted = since + IMPAIRMENT_PATIENCE <= ec2.context.now();
    (item.text("systemStatus/status") == "impaired" && has_lasted)
        .then(|| notice(ec2, item, "its host fails EC2's checks"))
}

fn reclaim(ec2: &Ec2, item: &Element) -> Option<Notice> {
    let marked = parse_timestamp(item.text("status/updateTime")).unwrap_or(ec2.context.now());
    RECLAIMS.contains(&item.text("status/code")).then(|| {
        notice(ec2, item, "EC2 reclaims this spot instance").with_deadline(marked + SPOT_WARNING)
    })
}
