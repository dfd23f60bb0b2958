//! One call's requests to the services of a class's region.

use std::{
    cell::Cell,
    time::{Duration, SystemTime},
};

pub use rootstock_guest_sdk::clouds::openstack::Service;
use rootstock_guest_sdk::{
    Class, Context, Error, Method, Request, Result, all_pages,
    clouds::openstack::REGION_PATH,
    encoding::escape,
    json::{items, text},
};
use serde_json::Value;

use crate::{ownership::Owner, refusal::Failure, spec::Spec};

/// The most that Nova and Cinder give by default.
const PAGE_SIZE: &str = "1000";
pub const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Api<'a> {
    pub context: &'a Context,
    pub class: &'a Class,
    pub spec: Spec,
    pub owner: Owner,
    /// Whether anything that this call has sent may have had a lasting effect.
    pub has_changed: Cell<bool>,
}

impl<'a> Api<'a> {
    /// Sees to it that an error tells truly whether anything was done.
    pub fn run<T>(
        context: &'a Context,
        class: &'a Class,
        call: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let spec = Spec::lenient(class);
        // The host would have chosen the endpoints of any region.
        if spec.region.is_empty() {
            return Err(Error::invalid(REGION_PATH, "is required"));
        }
        let owner = Owner::of(class, &spec);
        let api = Self { context, class, spec, owner, has_changed: Cell::new(false) };
        call(&api).map_err(|mut error| {
            error.nothing_done = !api.has_changed.get();
            error
        })
    }

    pub fn offers(&self, service: Service) -> bool {
        service.url(self.class).is_ok()
    }

    pub fn request(&self, method: Method, service: Service, segments: &[&str]) -> Result<Request> {
        let mut url = service.url(self.class)?;
        for segment in segments {
            url = format!("{url}/{}", escape(segment));
        }
        Ok(Request::new(method, url).with_header("accept", "application/json"))
    }

    /// Gives the reply's JSON, or null if it has none.
    pub fn send(&self, doing: &str, request: &Request) -> Result<Value, Failure> {
        let outcome = match self.context.send(request) {
            Ok(reply) if reply.is_success() => {
                Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
            }
            Ok(reply) => Err(Failure::of(&reply)),
            Err(error) => Err(error.into()),
        };
        let had_no_effect = request.method == Method::Get
            || outcome.as_ref().is_err_and(|it| it.is_definite() || it.error.nothing_done);
        self.has_changed.set(self.has_changed.get() || !had_no_effect);
        outcome.map_err(|failure| Failure { error: failure.error.context(doing), ..failure })
    }

    /// `None` if the service says that there is no such thing.
    pub fn send_if_present(
        &self,
        doing: &str,
        request: &Request,
    ) -> Result<Option<Value>, Failure> {
        match self.send(doing, request) {
            Err(failure) if failure.is_absence() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Every page of `collection`, or an error. `read` keeps what is needed of each item.
    pub fn all<T>(
        &self,
        collection: &str,
        request: &Request,
        read: impl Fn(&Value) -> T,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.visit(collection, request, &mut |item| all.push(read(item)))?;
        Ok(all)
    }

    fn visit(&self, collection: &str, first: &Request, see: &mut dyn FnMut(&Value)) -> Result<()> {
        let doing = format!("listing {collection}");
        let outcome = all_pages::<(), Error>(|marker| {
            let mut request = first.clone().with_query("limit", PAGE_SIZE);
            request.url.extend(marker.map(|marker| format!("&marker={marker}")));
            // A marker that has gone meanwhile is refused as if the class were wrong.
            let page = self.send(&doing, &request).map_err(|failure| match failure.status {
                400 | 404 if marker.is_some() => Error::unavailable(failure.error.message),
                _ => failure.error,
            })?;
            let found = page[collection].as_array().ok_or_else(|| unreadable(&doing))?;
            found.iter().for_each(&mut *see);
            let marker = |link| marker_in(link).ok_or_else(|| unreadable(&doing));
            Ok((Vec::new(), next_link(&page, collection).map(marker).transpose()?))
        });
        outcome.map(drop)
    }

    /// How long ago this process first asked so about `subject`.
    pub fn waited(&self, subject: &str) -> Duration {
        let now = self.context.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let first = || Ok(Value::from(now.as_secs()));
        let since =
            self.context.cached(&format!("since/{subject}"), Duration::from_hours(6), first);
        let since = since.ok().and_then(|since| since.as_u64()).unwrap_or(now.as_secs());
        now.saturating_sub(Duration::from_secs(since))
    }

    /// Until the next look at `subject`. What has taken long is looked at less often.
    pub fn pause(&self, subject: &str) -> Duration {
        (self.waited(subject) / 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

pub fn unreadable(doing: &str) -> Error {
    Error::internal(format!("{doing}: the reply is not the service's"))
}

/// Glance has `next`, and the others a list of links.
fn next_link<'a>(page: &'a Value, collection: &str) -> Option<&'a str> {
    let links = items(page, &format!("/{collection}_links"));
    let next = links.iter().find(|link| link["rel"] == "next");
    next.map(|link| text(link, "/href")).or(page["next"].as_str())
}

/// Still escaped. The rest of a link is not used, as it may name an internal host.
fn marker_in(link: &str) -> Option<String> {
    let mut parameters = link.split_once('?')?.1.split('&');
    let marker = parameters.find_map(|parameter| parameter.strip_prefix("marker="))?;
    (!marker.is_empty()).then(|| marker.to_owned())
}
