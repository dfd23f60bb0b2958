//! Merges status questions about one class into few calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rootstock_lifecycle::driver::{Class, Code, Error, Machine};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::caller::{Caller, Reply};
use super::pacer::Lane;
use crate::interface::largest_batch;

/// A batch goes when no question has come for this long, or its first has waited `WINDOW`.
const LULL: Duration = Duration::from_millis(30);
const WINDOW: Duration = Duration::from_secs(1);
/// A large fleet's questions come as a trickle with many lulls, so batches keep a distance that
/// grows with the number of recent questions.
const DISTANCE_PER_QUESTION: Duration = Duration::from_millis(10);
const MAX_DISTANCE: Duration = Duration::from_secs(2);
const RECENT: Duration = Duration::from_secs(20);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    lane: Lane,
    class: String,
    /// Questions by name precede launches, which should not wait for a fleet's health checks.
    by_id: bool,
}

struct Question {
    class: Arc<Class>,
    machine: Machine,
    reply: oneshot::Sender<Reply>,
}

/// One queue, served by one task, for each class that has been asked about lately.
pub struct Batches {
    caller: Arc<Caller>,
    stop: CancellationToken,
    queues: Mutex<HashMap<Key, mpsc::UnboundedSender<Question>>>,
}

impl Batches {
    pub fn new(caller: Arc<Caller>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self { caller, stop, queues: Mutex::default() })
    }

    pub async fn ask(self: &Arc<Self>, lane: Lane, class: Arc<Class>, machine: Machine) -> Reply {
        let key = Key { lane, class: class.name.clone(), by_id: machine.provider_id.is_some() };
        let (reply, answer) = oneshot::channel();
        let open = |key: &Key| {
            let (queue, questions) = mpsc::unbounded_channel();
            tokio::spawn(self.clone().serve(key.clone(), questions));
            queue
        };
        // Should this fail, the question is dropped and the answer below says so.
        let question = Question { class, machine, reply };
        drop(self.queues.lock().entry(key).or_insert_with_key(open).send(question));
        answer.await.unwrap_or_else(|_| Err(Error::new(Code::Aborted, "the host is stopping")))
    }

    async fn serve(self: Arc<Self>, key: Key, mut questions: mpsc::UnboundedReceiver<Question>) {
        let (mut recent, mut last_sent) = (0.0, Instant::now());
        loop {
            let Ok(Some(first)) = timeout(RECENT, questions.recv()).await else {
                let mut queues = self.queues.lock();
                if questions.is_empty() {
                    queues.remove(&key);
                    return;
                }
                continue;
            };
            let largest = match self.caller.admission.ready(&key.lane.provider, &key.class).await {
                Ok(ready) => largest_batch(&ready.stack.driver),
                Err(error) => {
                    let waiting = std::iter::from_fn(|| questions.try_recv().ok());
                    for question in [first].into_iter().chain(waiting) {
                        drop(question.reply.send(Err(error.clone())));
                    }
                    continue;
                }
            };
            let distance = DISTANCE_PER_QUESTION.mul_f64(recent).min(MAX_DISTANCE);
            let batch = gather(first, &mut questions, largest, last_sent + distance).await;
            if key.by_id {
                recent *= (-last_sent.elapsed().div_duration_f64(RECENT)).exp();
                recent += batch.len() as f64;
            }
            last_sent = Instant::now();
            self.send(&key.lane, batch);
        }
    }

    /// A class may have been edited between two questions; each is asked with its own version.
    fn send(&self, lane: &Lane, mut batch: Vec<Question>) {
        batch.retain(|question| !question.reply.is_closed());
        while let Some(class) = batch.first().map(|question| question.class.clone()) {
            let same = |it: &mut Question| Arc::ptr_eq(&it.class, &class) || it.class == class;
            let (machines, replies): (Vec<_>, Vec<_>) = batch
                .extract_if(.., same)
                .map(|question| (question.machine, question.reply))
                .unzip();
            let (caller, lane) = (self.caller.clone(), lane.clone());
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
                let results = caller.statuses(&lane, &class, &machines).await;
                for (reply, result) in replies.into_iter().zip(results) {
                    drop(reply.send(result));
                }
            }));
        }
    }
}

async fn gather(
    first: Question,
    questions: &mut mpsc::UnboundedReceiver<Question>,
    largest: usize,
    not_before: Instant,
) -> Vec<Question> {
    let closes = Instant::now() + WINDOW;
    let mut batch = vec![first];
    while batch.len() < largest {
        let deadline = (Instant::now() + LULL).min(closes).max(not_before);
        match timeout_at(deadline, questions.recv()).await {
            Ok(Some(question)) => batch.push(question),
            _ => break,
        }
    }
    batch
}
