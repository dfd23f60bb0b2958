//! Faults that befall the host's requests.

use std::time::Duration;

use rootstock_lifecycle::driver::{Answer, Code, Error};
use rootstock_lifecycle::{Kind, Outcome};

use crate::World;
use crate::api::refusal;
use crate::request::{Fault, Request, Verb};

type Filter = Box<dyn FnMut(&Request) -> bool>;

/// Narrows down which requests are meant, and ends with what befalls them.
#[must_use = "a rule counts only once it says what happens"]
pub struct RuleBuilder<'a> {
    world: &'a mut World,
    filters: Vec<Filter>,
    skip: usize,
    times: usize,
}

impl World {
    /// Begins a rule, which outranks older ones and holds until [`World::clear_rules`].
    pub fn on(&mut self, verb: Verb) -> RuleBuilder<'_> {
        self.on_any().when(move |request| request.verb == verb)
    }

    pub fn on_any(&mut self) -> RuleBuilder<'_> {
        RuleBuilder { world: self, filters: Vec::new(), skip: 0, times: usize::MAX }
    }

    pub fn clear_rules(&mut self) {
        self.rules.clear();
    }

    pub(crate) fn fault_for(&mut self, request: &Request) -> Option<Fault> {
        self.rules.iter_mut().rev().find_map(|rule| rule(request))
    }
}

impl RuleBuilder<'_> {
    pub fn when(mut self, filter: impl FnMut(&Request) -> bool + 'static) -> Self {
        self.filters.push(Box::new(filter));
        self
    }

    pub fn kind(self, kind: Kind) -> Self {
        self.when(move |request| request.kind() == Some(kind))
    }

    /// See [`Request::name`].
    pub fn named(self, name: &str) -> Self {
        let name = name.to_owned();
        self.when(move |request| request.name() == name)
    }

    /// Spares the first few.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// The API server answers with this status and does nothing.
    pub fn refuse(self, status: u16, message: &str) {
        self.meets(Fault::Answer(Box::new(Outcome::Failed(refusal(status, message)))));
    }

    /// The API server's own throttling.
    pub fn ask_to_wait(self, wait: Duration) {
        let mut error = refusal(429, "too many requests");
        error.retry_after = Some(wait);
        self.meets(Fault::Answer(Box::new(Outcome::Failed(error))));
    }

    /// The driver answers with this error, and says that the cloud did nothing.
    pub fn fail(self, code: Code, message: &str) {
        self.fail_with(Error { nothing_done: true, ..Error::new(code, message) });
    }

    pub fn throttle(self) {
        let error = Error::new(Code::Unavailable, "request limit exceeded");
        self.fail_with(Error { throttled: true, nothing_done: true, ..error });
    }

    pub fn fail_with(self, error: Error) {
        self.meets(Fault::Answer(Box::new(Outcome::Driver(Err(error)))));
    }

    /// The driver answers so without asking the cloud.
    pub fn answer(self, answer: Answer) {
        self.meets(Fault::Answer(Box::new(Outcome::Driver(Ok(answer)))));
    }

    /// A dry run leaves it undone.
    pub fn withhold(self) {
        self.meets(Fault::Answer(Box::new(Outcome::Withheld)));
    }

    /// It takes effect, and the host sees a timeout.
    pub fn lose_reply(self) {
        self.meets(Fault::LoseReply);
    }

    /// It takes effect, and is answered, so much later.
    pub fn delay(self, wait: Duration) {
        self.meets(Fault::Delay(wait));
    }

    /// It takes effect at once, and is answered so much later.
    pub fn slow_reply(self, wait: Duration) {
        self.meets(Fault::SlowReply(wait));
    }

    /// The host sees a timeout at once, and it takes effect so much later.
    pub fn land_late(self, wait: Duration) {
        self.meets(Fault::LandLate(wait));
    }

    /// It takes effect, and the host is restarted before the reply.
    pub fn crash(self) {
        self.meets(Fault::Crash(Duration::ZERO));
    }

    fn meets(self, fault: Fault) {
        let Self { world, mut filters, skip, times } = self;
        let mut seen = 0;
        world.rules.push(Box::new(move |request| {
            if !filters.iter_mut().all(|filter| filter(request)) {
                return None;
            }
            seen += 1;
            (seen > skip && seen - skip <= times).then(|| fault.clone())
        }));
    }
}
