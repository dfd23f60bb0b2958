//! Every world is judged after every step, and a broken promise fails the test.

use super::state::{Expected, World};
use crate::checker::{Breach, Promise, Truth, Verdict};

const TRACE_ON_FAILURE: usize = 40;

impl World {
    /// For a test that breaks a promise on purpose. From now on the checker may object with these
    /// words, and the test fails unless it does.
    pub fn expect_breach(&mut self, promise: Promise, words: &str) {
        self.expected.push(Expected { promise, words: words.to_owned(), has_happened: false });
    }

    /// Judges all that has happened since the last call.
    pub(crate) fn judge(&mut self) -> Verdict {
        let (api, cloud, journal) = (&self.api, &self.cloud, &self.journal);
        let truth = Truth { api, cloud, journal, settings: &self.host.settings };
        let breaches = self.checker.judge(truth);
        breaches.into_iter().find(|breach| !self.was_expected(breach)).map_or(Ok(()), Err)
    }

    fn was_expected(&mut self, breach: &Breach) -> bool {
        let mut expected = self.expected.iter_mut();
        let found =
            expected.rfind(|it| it.promise == breach.promise && breach.what.contains(&it.words));
        found.map(|it| it.has_happened = true).is_some()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let missed = self.expected.iter().find(|expected| !expected.has_happened);
        if std::thread::panicking() || missed.is_some() {
            eprintln!("{}", self.trace(TRACE_ON_FAILURE, |_| true));
        }
        if let Some(Expected { promise, words, .. }) = missed.filter(|_| !std::thread::panicking())
        {
            panic!("expected a breach of {} with {words:?}, and there was none", promise.name());
        }
    }
}
