//! `DescribeInstances`: filters, wildcards and pages.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use rootstock_devcluster::simulator::Refusal;

use super::account::{Account, Instance};
use super::query::{Query, bad_request};
use super::xml;

const MAX_FILTER_VALUES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Literal(char),
    AnyOne,
    AnyRun,
}

struct Filter {
    name: String,
    exact: HashSet<String>,
    patterns: Vec<Vec<Symbol>>,
}

pub fn instances(account: &Account, query: &Query, lag: Duration) -> Result<String, Refusal> {
    let filters = filters(query)?;
    let asked = query.number("MaxResults")?.unwrap_or(1000) as usize;
    if !(5..=1000).contains(&asked) || query.get("InstanceId.1").is_some() {
        let message = "MaxResults runs from 5 to 1000, and IDs are simulated only as a filter";
        return Err(bad_request("InvalidParameterValue", message));
    }
    let (page, after) = position(query);
    let mut matches = candidates(account, &filters).into_iter().filter(|instance| {
        instance.id.as_str() > after
            && filters.iter().all(|filter| filter.passes(instance))
            && instance.launched.elapsed() >= lag
    });
    let shown: Vec<_> = matches.by_ref().take(asked.min(account.page_size)).collect();
    let mut body = xml::list("reservationSet", shown.iter().map(|each| xml::reservation(each)));
    if let (Some(last), Some(_)) = (shown.last(), matches.next()) {
        body += &xml::text("nextToken", format!("{}/{}", page + 1, last.id));
    }
    Ok(body)
}

/// A token holds the number of its page and the last ID before it.
pub fn position(query: &Query) -> (usize, &str) {
    let token = query.get("NextToken").and_then(|token| token.split_once('/'));
    token.and_then(|(page, after)| Some((page.parse().ok()?, after))).unwrap_or((1, ""))
}

/// In the order of their IDs. Large accounts are not searched for what an index can find.
fn candidates<'a>(account: &'a Account, filters: &[Filter]) -> Vec<&'a Instance> {
    let indexed = |filter: &Filter| -> Option<BTreeSet<String>> {
        let values = filter.patterns.is_empty().then_some(filter.exact.iter())?;
        let lookup = |key: &String| match filter.name.as_str() {
            "instance-id" => Some(vec![key.clone()]),
            "client-token" => Some(account.tokens.get(key).into_iter().cloned().collect()),
            "tag:Name" => Some(account.by_name.get(key).cloned().unwrap_or_default()),
            _ => None,
        };
        Some(values.map(lookup).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    };
    match filters.iter().find_map(indexed) {
        Some(ids) => ids.iter().filter_map(|id| account.instances.get(id)).collect(),
        None => account.instances.values().collect(),
    }
}

fn filters(query: &Query) -> Result<Vec<Filter>, Refusal> {
    let members = query.members("Filter");
    if members.iter().map(|member| member.values("Value").len()).sum::<usize>() > MAX_FILTER_VALUES
    {
        return Err(bad_request("FilterLimitExceeded", "more than 200 filter values"));
    }
    members.iter().map(Filter::new).collect()
}

impl Filter {
    fn new(member: &Query) -> Result<Self, Refusal> {
        let name = member.required("Name")?;
        let known = ["instance-id", "client-token", "instance-state-name", "tag-key"];
        if !known.contains(&name) && !name.starts_with("tag:") {
            return Err(bad_request("InvalidParameterValue", format!("no filter {name}")));
        }
        let (patterns, exact): (Vec<_>, Vec<_>) =
            member.values("Value").into_iter().partition(|value| value.contains(['*', '?', '\\']));
        Ok(Self {
            name: name.into(),
            exact: exact.into_iter().map(String::from).collect(),
            patterns: patterns.into_iter().map(pattern).collect(),
        })
    }

    fn passes(&self, instance: &Instance) -> bool {
        let accepts = |text: &str| {
            let fits = |pattern: &Vec<Symbol>| fits(pattern, &text.chars().collect::<Vec<_>>());
            self.exact.contains(text) || self.patterns.iter().any(fits)
        };
        match self.name.as_str() {
            "instance-id" => accepts(&instance.id),
            "client-token" => instance.request.get("ClientToken").is_some_and(accepts),
            "instance-state-name" => accepts(instance.state),
            "tag-key" => instance.tags.keys().any(|key| accepts(key)),
            tag => instance.tags.get(&tag["tag:".len()..]).is_some_and(|value| accepts(value)),
        }
    }
}

fn pattern(value: &str) -> Vec<Symbol> {
    let mut characters = value.chars();
    let next = || match characters.next()? {
        '*' => Some(Symbol::AnyRun),
        '?' => Some(Symbol::AnyOne),
        '\\' => characters.next().map(Symbol::Literal),
        other => Some(Symbol::Literal(other)),
    };
    std::iter::from_fn(next).collect()
}

fn fits(pattern: &[Symbol], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        ([Symbol::AnyRun, rest @ ..], _) => (0..=text.len()).any(|skip| fits(rest, &text[skip..])),
        ([symbol, rest @ ..], [first, tail @ ..]) => {
            [Symbol::AnyOne, Symbol::Literal(*first)].contains(symbol) && fits(rest, tail)
        }
        (_, []) => false,
    }
}
