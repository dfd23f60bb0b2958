//! What has happened to an object, from its Events.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use rootstock_lifecycle::outlook::plain;
use serde::Serialize;

#[derive(Serialize)]
pub struct Entry {
    pub time: Timestamp,
    pub warning: bool,
    pub text: String,
}

/// The oldest first.
pub fn history(events: &[Event], milestones: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut history: Vec<_> = events.iter().filter_map(entry).chain(milestones).collect();
    history.sort_by_key(|entry| entry.time);
    history
}

/// Whether its message has `name` as a word of its own.
pub fn mentions(event: &Event, name: &str) -> bool {
    let words = event.message.iter().flat_map(|text| text.split([' ', ',', ':', '"']));
    words.map(|word| word.trim_end_matches('.')).any(|word| word == name)
}

fn entry(event: &Event) -> Option<Entry> {
    let time = event.first_timestamp.as_ref().or(event.metadata.creation_timestamp.as_ref())?.0;
    let repeats = match (event.count, &event.last_timestamp) {
        (Some(count @ 2..), Some(last)) => format!(" ({count} times, last at {})", last.0),
        _ => String::new(),
    };
    let [reason, message] =
        [&event.reason, &event.message].map(|text| text.as_deref().unwrap_or_default());
    let warning = event.type_.as_deref() == Some("Warning");
    Some(Entry { time, warning, text: format!("{reason}: {}{repeats}", plain(message)) })
}
