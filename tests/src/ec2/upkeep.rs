//! Scheduled events, host checks, spot reclaims, and the tags of what runs.

use rootstock_devcluster::simulator::Refusal;

use super::account::{Account, Omen};
use super::query::{Query, bad_request};
use super::xml::{element, list, text};

pub fn statuses(account: &Account, query: &Query) -> Result<String, Refusal> {
    let known = ["event.code", "system-status.status"];
    items(account, query, "instanceStatusSet", &known, |omen| match omen {
        Omen::Event { code, description, not_before } => {
            let event = [("code", code), ("description", description)].map(|(at, it)| text(at, it));
            Some((
                known[0],
                code,
                list("eventsSet", [event.concat() + &text("notBefore", not_before)]),
            ))
        }
        Omen::Impaired { since } => {
            let check = text("name", "reachability") + &text("impairedSince", since);
            let status = text("status", "impaired") + &list("details", [check]);
            Some((known[1], "impaired", element("systemStatus", &status)))
        }
        Omen::SpotReclaim { .. } => None,
    })
}

pub fn spot_requests(account: &Account, query: &Query) -> Result<String, Refusal> {
    items(account, query, "spotInstanceRequestSet", &["status-code"], |omen| {
        let Omen::SpotReclaim { marked } = omen else { return None };
        let code = "marked-for-termination";
        Some((
            "status-code",
            code,
            element("status", &(text("code", code) + &text("updateTime", marked))),
        ))
    })
}

/// `show` gives the filter and the value that find an omen, and its elements.
fn items(
    account: &Account,
    query: &Query,
    set: &str,
    known: &[&str],
    show: impl Fn(&Omen) -> Option<(&str, &str, String)>,
) -> Result<String, Refusal> {
    let (filter, values) = (query.required("Filter.1.Name")?, query.values("Filter.1.Value"));
    if !known.contains(&filter) {
        return Err(bad_request("InvalidParameterValue", format!("no filter {filter}")));
    }
    let items = account.instances.values().filter(|it| it.is_live()).filter_map(|instance| {
        let (name, value, elements) = show(instance.omen.as_ref()?)?;
        (name == filter && values.contains(&value))
            .then(|| text("instanceId", &instance.id) + &elements)
    });
    Ok(list(set, items))
}

/// The ID of a volume or an interface holds that of its instance.
pub fn change_tags(account: &mut Account, query: &Query, adds: bool) -> Result<String, Refusal> {
    for id in query.values("ResourceId") {
        let owner = format!("i-{}", id.split('-').nth(1).unwrap_or_default());
        let instance =
            account.instances.get_mut(&owner).ok_or_else(|| bad_request("InvalidID", id))?;
        let tags = match id == owner {
            true => &mut instance.tags,
            false => instance.part_tags.entry(id.to_owned()).or_default(),
        };
        let changes = query.members("Tag");
        if changes.is_empty() && !adds {
            tags.clear();
        }
        for tag in changes {
            let key = tag.required("Key")?;
            match adds {
                true => tags.insert(key.into(), tag.get("Value").unwrap_or_default().into()),
                false => tags.remove(key),
            };
        }
    }
    Ok(text("return", true))
}
