//! Keeps users' text as text in URLs and forms, and reads the clouds' timestamps.

use std::time::{Duration, SystemTime};

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Escapes one segment of a URL's path, or one value of its query.
///
/// No escape protects a whole segment of `.` or `..`, so a request with one is refused.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Encodes pairs as `application/x-www-form-urlencoded`. `*` and `~` are spelt as in the clouds' own
/// SDKs and not as in browsers, since some servers encode a form anew to check its signature.
pub fn form<K: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (K, V)>) -> String {
    let mut form = String::new();
    for (key, value) in pairs {
        for (separator, text) in [("&", key.as_ref()), ("=", value.as_ref())] {
            form += separator;
            form.extend(
                utf8_percent_encode(text, RESERVED).map(|it| if it == "%20" { "+" } else { it }),
            );
        }
    }
    form.split_off(form.len().min(1))
}

/// Standard base64, with padding.
pub fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

/// Reads an RFC 3339 timestamp, to the second.
pub fn parse_timestamp(text: &str) -> Option<SystemTime> {
    let seconds = OffsetDateTime::parse(text, &Rfc3339).ok()?.unix_timestamp();
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.try_into().ok()?))
}
