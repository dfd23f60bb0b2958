//! What was done to the system and when, and the order in which troubles come.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;

#[derive(Default)]
pub struct Diary(RefCell<BTreeMap<String, usize>>);

impl Diary {
    /// With the time as the replicas' logs have it.
    pub fn note(&self, text: &str) {
        println!("{:.3} {text}", Timestamp::now());
    }

    pub fn count(&self, kind: &str, detail: &str) {
        *self.0.borrow_mut().entry(kind.into()).or_default() += 1;
        self.note(&format!("{kind}: {detail}"));
    }

    pub fn totals(&self) -> String {
        self.0.borrow().iter().map(|(kind, count)| format!("{count:5} × {kind}\n")).collect()
    }
}

/// Deals its cards in random order and then again, so that even a short run sees every kind.
pub struct Deck<T: 'static> {
    cards: &'static [T],
    left: Vec<T>,
    pause_millis: Range<u64>,
    end: Instant,
}

impl<T: Copy> Deck<T> {
    pub fn new(cards: &'static [T], pause_millis: Range<u64>, end: Instant) -> Self {
        Self { cards, left: Vec::new(), pause_millis, end }
    }

    /// After a pause; none once the time is up. Each card has dice of its own, so that what one
    /// trouble meets does not change the next.
    pub async fn deal(&mut self, random: &mut Rng) -> Option<(T, Rng)> {
        tokio::time::sleep(Duration::from_millis(random.u64(self.pause_millis.clone()))).await;
        if self.left.is_empty() {
            self.left = self.cards.to_vec();
            random.shuffle(&mut self.left);
        }
        let card = self.left.pop().filter(|_| Instant::now() < self.end)?;
        Some((card, random.fork()))
    }
}
