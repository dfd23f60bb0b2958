//! Filters and pages.

use std::time::Duration;

use regex::Regex;
use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::project::{Project, is_older, show};
use super::request::{Request, invalid};
use crate::harness::text;

const LONGEST_FILTER: usize = 4000;

/// Of the two kinds of filter, one comparison each.
enum Filter {
    Equals(String),
    Matches(Regex),
}

/// With a pointer to the field that it is about.
fn filter(expression: &str) -> Option<(String, Filter)> {
    let [field, operator, literal] = expression.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let literal = literal.strip_prefix('"')?.strip_suffix('"').filter(|it| !it.contains('"'))?;
    let filter = match operator {
        "=" => Filter::Equals(literal.to_owned()),
        "eq" => Filter::Matches(
            Regex::new(&format!("^(?-u:{})$", literal.replace(".*", "[[:ascii:]]*"))).ok()?,
        ),
        _ => return None,
    };
    (expression.len() <= LONGEST_FILTER).then(|| (format!("/{}", field.replace('.', "/")), filter))
}

/// A token holds the number of its page, and the name that the one before ended with.
pub(super) fn page_of(request: &Request) -> Option<(usize, &str)> {
    let Some(token) = request.query.get("pageToken") else { return Some((1, "")) };
    let (number, after) = token.split_once("+/=")?;
    Some((number.parse().ok()?, after))
}

impl Project {
    pub(super) fn list(&self, request: &Request, lag: Duration) -> Result<Value, Refusal> {
        let unreadable = || invalid("filter", "Invalid list filter expression.");
        let filter =
            request.query.get("filter").map(|it| filter(it).ok_or_else(unreadable)).transpose()?;
        let (number, after) =
            page_of(request).ok_or_else(|| invalid("pageToken", "It is unknown."))?;
        let size = request.parameter("maxResults").parse().unwrap_or(500);
        if size > 500 {
            return Err(invalid("maxResults", "It must be at most 500."));
        }
        let passes = |resource: &Value| {
            filter.as_ref().is_none_or(|(pointer, filter)| {
                match (resource.pointer(pointer), filter) {
                    (None, _) => false,
                    (Some(field), Filter::Equals(literal)) => field == literal,
                    (Some(field), Filter::Matches(pattern)) => pattern.is_match(text(field)),
                }
            })
        };
        let collection = request.collection();
        let mut found = self
            .within(&collection)
            .filter(|it| text(&it["name"]) > after && passes(it) && is_older(it, lag));
        let items =
            Vec::from_iter(found.by_ref().take(self.settings.page_size.min(size)).map(show));
        let kind = collection.trim_end_matches("s/").rsplit('/').next().unwrap_or_default();
        let mut page = json!({"kind": format!("compute#{kind}List")});
        if let Some(last) = items.last() {
            if found.next().is_some() {
                page["nextPageToken"] = json!(format!("{}+/={}", number + 1, text(&last["name"])));
            }
            page["items"] = items.into();
        }
        Ok(page)
    }
}
