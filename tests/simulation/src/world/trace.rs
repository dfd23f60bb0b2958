//! What happened, in short, for people.

use super::state::World;
use crate::request::Verb;
use crate::time::clock;

impl World {
    /// The last `lines` things that happened and that `keep` accepts. Repeats are merged, and the
    /// host's periodic questions left out.
    pub fn trace(&self, lines: usize, keep: impl Fn(&str) -> bool) -> String {
        let notes = self
            .journal
            .notes
            .iter()
            .map(|(after, at, text)| (2 * after, *at, format!("* {text}")));
        let requests = self.journal.requests.iter().enumerate().filter(|(_, request)| {
            !matches!(request.verb, Verb::Probe | Verb::Survey | Verb::Notices)
        });
        let requests =
            requests.map(|(index, request)| (2 * index + 1, request.at, format!("  {request}")));
        let mut entries: Vec<_> = notes.chain(requests).filter(|(_, _, text)| keep(text)).collect();
        entries.sort_by_key(|(order, ..)| *order);
        let merged: Vec<String> = (entries.chunk_by(|a, b| a.2 == b.2))
            .map(|run| match run {
                [(_, first, text), .., (_, last, _)] => {
                    format!("{} {text} (x{} until {})", clock(*first), run.len(), clock(*last))
                }
                _ => format!("{} {}", clock(run[0].1), run[0].2),
            })
            .collect();
        format!(
            "{}\n{} now",
            merged[merged.len().saturating_sub(lines)..].join("\n"),
            clock(self.now())
        )
    }
}
