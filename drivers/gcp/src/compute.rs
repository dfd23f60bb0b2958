//! Requests to Compute Engine.

use std::cell::Cell;

use rootstock_guest_sdk::clouds::gcp::Zone;
use rootstock_guest_sdk::json::text;
use rootstock_guest_sdk::{Code, Context, Error, Level, Method, Request, Result, all_pages};
use serde_json::Value;

use crate::refusal::{Refusal, Stage};

/// One zone, as one principal sees it. Paths are below the zone, and hold only checked names.
pub struct Compute<'a> {
    pub context: &'a Context,
    pub zone: Zone,
    may_have_changed: Cell<bool>,
}

impl<'a> Compute<'a> {
    pub fn new(context: &'a Context, zone: Zone) -> Self {
        Self { context, zone, may_have_changed: Cell::new(false) }
    }

    /// Every request names its `fields`, since a whole instance carries its user data.
    pub fn request(&self, method: Method, path: &str, fields: &str) -> Request {
        let request = Request::new(method, self.zone.url(self.context, path));
        request.with_query("fields", fields).with_query("prettyPrint", "false")
    }

    /// The outer error is for a request that got no readable answer.
    pub fn send(&self, request: &Request) -> Result<Result<Value, Refusal>> {
        let outcome = self.context.send(request);
        let is_refused = match &outcome {
            Ok(response) => (400..500).contains(&response.status) && response.status != 408,
            Err(error) => error.nothing_done,
        };
        if !is_refused && request.method != Method::Get {
            self.may_have_changed.set(true);
        }
        let response = outcome?;
        if !response.is_success() {
            return Ok(Err(Refusal::of_response(&response)));
        }
        let unreadable = |error| Error::internal(format!("unreadable reply: {error}"));
        serde_json::from_slice(&response.body).map(Ok).map_err(unreadable)
    }

    pub fn error(&self, refusal: &Refusal, stage: Stage) -> Error {
        refusal.error(stage, self.context.now())
    }

    /// `None` if the resource at `path` does not exist. `fields` must include `name`.
    pub fn get(&self, path: &str, fields: &str) -> Result<Option<Value>> {
        let read = || match self.send(&self.request(Method::Get, path, fields))? {
            Ok(found) if path.ends_with(&format!("/{}", text(&found, "/name"))) => Ok(Some(found)),
            Ok(_) => Err(Error::internal("the reply is about something else")),
            Err(refusal) if refusal.proves_absence_of(path) => Ok(None),
            Err(refusal) => Err(self.error(&refusal, Stage::Other)),
        };
        read().map_err(|error| error.context(format!("reading {path}")))
    }

    /// All pages. `fields` must include `name`.
    pub fn list(&self, collection: &str, filter: Option<&str>, fields: &str) -> Result<Vec<Value>> {
        let fields = format!("kind,nextPageToken,items({fields})");
        let listed: Result<_> = all_pages(|token| {
            let mut request = self.request(Method::Get, collection, &fields);
            for (name, value) in
                [("maxResults", Some("500")), ("filter", filter), ("pageToken", token)]
            {
                request = value.iter().fold(request, |request, it| request.with_query(name, it));
            }
            page(self.send(&request)?.map_err(|refusal| self.error(&refusal, Stage::Other))?)
        });
        listed.map_err(|error| error.context(format!("listing {collection}")))
    }

    /// Like [`list`](Self::list), for what credentials that were made for upstream may not read.
    pub fn list_if_permitted(
        &self,
        collection: &str,
        filter: &str,
        fields: &str,
    ) -> Result<Vec<Value>> {
        match self.list(collection, Some(filter), fields) {
            Err(error) if error.code == Code::PermissionDenied => {
                self.context.log(Level::Warn, error.message);
                Ok(Vec::new())
            }
            listed => listed,
        }
    }

    /// Says on an error whether any request of this call may have taken effect.
    pub fn account_for(&self, mut error: Error) -> Error {
        error.nothing_done = !self.may_have_changed.get();
        error
    }
}

/// An empty page has no `items`, so only its `kind` tells it from any other object.
fn page(mut page: Value) -> Result<(Vec<Value>, Option<String>)> {
    let unreadable = || Error::internal("the reply is no listing");
    if !text(&page, "/kind").ends_with("List") {
        return Err(unreadable());
    }
    let is_named = |item: &Value| !text(item, "/name").is_empty();
    let items = match page["items"].take() {
        Value::Null => Vec::new(),
        Value::Array(items) if items.iter().all(is_named) => items,
        _ => return Err(unreadable()),
    };
    match page["nextPageToken"].take() {
        Value::Null => Ok((items, None)),
        Value::String(token) => Ok((items, Some(token))),
        _ => Err(unreadable()),
    }
}
