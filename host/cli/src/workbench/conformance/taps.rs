//! The ways in which the suite disturbs a driver's requests.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::future::ready;
use http::{Method, Request, Response, StatusCode};
use parking_lot::Mutex;
use rootstock_sandbox::{NoReply, Tap};
use serde_json::Value;

/// Ends the losses for a driver whose requests never repeat.
const MAX_LOSSES: usize = 12;
/// By which the clouds' APIs take the size of a page.
const PAGE_SIZES: [&str; 8] = [
    "limit",
    "per_page",
    "page_size",
    "pageSize",
    "maxResults",
    "MaxResults",
    "max_results",
    "$top",
];

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    /// Gives the new count.
    fn add(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }
}

pub fn unreachable() -> Tap {
    Arc::new(|_, _| Box::pin(ready(Err(NoReply::refused()))))
}

/// Answers the request with this number, and all later ones, in the cloud's place.
pub fn refusing(first: usize, status: StatusCode) -> Tap {
    let counter = Counter::default();
    Arc::new(move |request, next| {
        if counter.add() < first {
            return next(request);
        }
        let mut response = Response::new(Bytes::from_static(b"refused by the conformance suite"));
        *response.status_mut() = status;
        response.headers_mut().insert("retry-after", 1.into());
        Box::pin(ready(Ok(response)))
    })
}

pub fn counting(counter: &Counter) -> Tap {
    let counter = counter.clone();
    Arc::new(move |request, next| {
        counter.add();
        next(request)
    })
}

/// Each kind of request that may change something takes effect, and loses its first reply.
pub fn losing_replies(losses: &Counter) -> Tap {
    let (losses, seen) = (losses.clone(), Mutex::new(HashSet::new()));
    Arc::new(move |request, next| {
        let kind =
            (request.method().clone(), request.uri().path().to_owned(), request.body().len());
        if request.method().is_safe() || losses.get() == MAX_LOSSES || !seen.lock().insert(kind) {
            return next(request);
        }
        losses.add();
        Box::pin(async { next(request).await.and(Err(NoReply::lost())) })
    })
}

type Asked = (Method, String, Bytes);
type Exchange = (Asked, Response<Bytes>);

/// Replies, to be given again when they are stale, as a lagging cloud would.
#[derive(Clone, Default)]
pub struct Recording(Arc<Mutex<Vec<Exchange>>>);

impl Recording {
    pub fn recording(&self) -> Tap {
        let recording = self.clone();
        Arc::new(move |request, next| {
            let (recording, asked) = (recording.clone(), asked(&request));
            Box::pin(async move {
                next(request).await.inspect(|it| recording.0.lock().push((asked, it.clone())))
            })
        })
    }

    /// Each once.
    pub fn replaying(&self) -> Tap {
        let recording = self.clone();
        Arc::new(move |request, next| {
            let (mut replies, asked) = (recording.0.lock(), asked(&request));
            match replies.iter().rposition(|(recorded, _)| *recorded == asked) {
                Some(index) => Box::pin(ready(Ok(replies.remove(index).1))),
                None => next(request),
            }
        })
    }
}

fn asked(request: &Request<Bytes>) -> Asked {
    (request.method().clone(), request.uri().to_string(), request.body().clone())
}

/// Asks for pages of one entry, in each usual spelling if the driver uses none.
pub fn small_pages() -> Tap {
    Arc::new(|mut request, next| {
        if request.body().is_empty() {
            let query = shrink_form(request.uri().query().unwrap_or_default().as_bytes());
            let path = request.uri().to_string();
            if let Ok(uri) =
                format!("{}?{query}", path.split('?').next().unwrap_or_default()).parse()
            {
                *request.uri_mut() = uri;
            }
        } else if let Ok(mut json @ Value::Object(_)) = serde_json::from_slice(request.body()) {
            if !shrink_json(&mut json) {
                PAGE_SIZES.iter().for_each(|name| json[name] = 1.into());
            }
            *request.body_mut() = json.to_string().into();
        } else {
            *request.body_mut() = shrink_form(request.body()).into();
        }
        next(request)
    })
}

fn shrink_form(form: &[u8]) -> String {
    let (sizes, rest): (Vec<_>, Vec<_>) =
        form_urlencoded::parse(form).partition(|(name, _)| PAGE_SIZES.contains(&&**name));
    let names = PAGE_SIZES
        .iter()
        .filter(|name| sizes.is_empty() || sizes.iter().any(|(used, _)| used == *name));
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(rest)
        .extend_pairs(names.map(|name| (name, "1")))
        .finish()
}

/// Whether it had a size.
fn shrink_json(json: &mut Value) -> bool {
    let mut found = false;
    for (name, value) in json.as_object_mut().into_iter().flatten() {
        let is_size = PAGE_SIZES.contains(&&**name);
        if is_size {
            *value = 1.into();
        }
        found |= is_size || shrink_json(value);
    }
    found
}
