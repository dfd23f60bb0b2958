//! Requests and responses, whole and in memory.

use std::time::{Duration, SystemTime};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Code, Error, Result, encoding, json};

/// How much of a refusal's body is quoted in its error.
const QUOTED_CHARACTERS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

/// Sent with [`Context::send`](crate::Context::send).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    pub method: Method,
    /// Pass text from a class through [`encoding::escape`] before it goes in here.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new(Method::Get, url)
    }

    pub fn post(url: impl Into<String>) -> Self {
        Self::new(Method::Post, url)
    }

    pub fn put(url: impl Into<String>) -> Self {
        Self::new(Method::Put, url)
    }

    pub fn delete(url: impl Into<String>) -> Self {
        Self::new(Method::Delete, url)
    }

    /// Appends one escaped parameter to the URL.
    #[must_use]
    pub fn with_query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{}={}", encoding::escape(name), encoding::escape(value));
        self
    }

    /// Replaces any header of that name.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// For a driver that authenticates for itself. See [`Access`](crate::Access).
    #[must_use]
    pub fn with_bearer(self, token: &str) -> Self {
        self.with_header("authorization", format!("Bearer {token}"))
    }

    #[must_use]
    pub fn with_body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.with_header("content-type", content_type) }
    }

    /// # Panics
    /// If `body` has no JSON form, like a map whose keys are not strings.
    #[must_use]
    pub fn with_json(self, body: &impl Serialize) -> Self {
        self.with_body("application/json", serde_json::to_vec(body).expect("a body that is JSON"))
    }

    #[must_use]
    pub fn with_form<K: AsRef<str>, V: AsRef<str>>(
        self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.with_body("application/x-www-form-urlencoded", encoding::form(pairs))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub(crate) fn target(&self) -> Result<Target<'_>> {
        let refuse = |why| Error::new(Code::InvalidArgument, format!("a request's URL {why}"));
        let (secure, rest) = match self.url.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            _ => return Err(refuse("must start with https:// or http://")),
        };
        let (authority, path_and_query) =
            rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let path = path_and_query.split('?').next().unwrap_or_default();
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(refuse("must not have . or .. as a segment"));
        }
        if authority.is_empty() || rest.bytes().any(|b| !b.is_ascii_graphic() || b == b'#') {
            return Err(refuse("lacks a host or holds a character that is not escaped"));
        }
        Ok(Target { secure, authority, path_and_query })
    }
}

/// A URL in the parts that `wasi:http` wants.
#[cfg_attr(not(target_arch = "wasm32"), expect(dead_code))]
pub(crate) struct Target<'a> {
    pub secure: bool,
    pub authority: &'a str,
    pub path_and_query: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// When it arrived, which gives meaning to a `Retry-After` that is a date.
    pub(crate) received_at: SystemTime,
}

impl Response {
    /// For scripting a test. The body may be a string or a `serde_json::Value`.
    pub fn new(status: u16, body: impl ToString) -> Self {
        let body = body.to_string().into_bytes();
        Self { status, headers: Vec::new(), body, received_at: SystemTime::UNIX_EPOCH }
    }

    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Reads the body by the rules of [`json`]. A body that does not fit is `Internal`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let unreadable = |error: Error| Error::internal(format!("unreadable {}", error.message));
        json::read(&self.body, "reply").into_result().map_err(unreadable)
    }

    /// The wait that `Retry-After` asks for, given in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(self.received_at).unwrap_or_default())
    }

    /// Passes a success on, and turns anything else into its [`error`](Self::error).
    pub fn error_for_status(self) -> Result<Self> {
        if self.is_success() { Ok(self) } else { Err(self.error()) }
    }

    /// What the status usually means, with the start of the body as the message. No status is read
    /// as lack of capacity, or as proof that nothing was done: only the driver can know either.
    pub fn error(&self) -> Error {
        let quote: String = self.text().trim().chars().take(QUOTED_CHARACTERS).collect();
        let message = format!("HTTP {}: {quote}", self.status);
        let error = match self.status {
            400 | 422 => Error::new(Code::InvalidArgument, message),
            401 => Error::new(Code::Unauthenticated, message),
            403 => Error::new(Code::PermissionDenied, message),
            404 | 410 => Error::new(Code::NotFound, message),
            409 => Error::new(Code::Aborted, message),
            412 => Error::new(Code::FailedPrecondition, message),
            429 => Error::throttled(message),
            408 | 500..=599 => Error::unavailable(message),
            _ => Error::internal(message),
        };
        error.with_retry_after(self.retry_after())
    }
}

fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let (_, value) = headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
    Some(value)
}
