//! The fake cloud's HTTP front, and the faults that strike a call on its way.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};

use super::account::{Account, Reply, Request};
use super::model::{Call, Failure, Operation};
use crate::lock;

#[derive(Default)]
pub(super) struct Cloud {
    pub account: Account,
    pub troubles: BTreeMap<Operation, Trouble>,
    pub calls: Vec<Call>,
}

/// What is wrong with one operation.
#[derive(Default)]
pub(super) struct Trouble {
    pub request_delay: Duration,
    pub reply_delay: Duration,
    pub failure: Option<Failure>,
    pub replies_to_lose: u32,
    pub calls_per_second: Option<usize>,
}

pub(super) type Shared = Arc<Mutex<Cloud>>;

impl Cloud {
    pub fn trouble(&mut self, operation: Operation) -> &mut Trouble {
        self.troubles.entry(operation).or_default()
    }

    /// Records a call, and says why it is refused if it is.
    fn admit(&mut self, operation: Operation, request: &Request) -> Option<Failure> {
        let limit = self.trouble(operation).calls_per_second;
        let recent = self.calls.iter().rev().take_while(|call| call.at.elapsed().as_secs() == 0);
        let served = recent.filter(|call| call.operation == operation && !call.throttled).count();
        let throttled = limit.is_some_and(|limit| served >= limit);
        let machines = request.machines.iter().map(|target| target.name.clone()).collect();
        self.calls.push(Call { at: Instant::now(), operation, machines, throttled });
        if throttled {
            let refusal = Failure::refusal(Failure::UNAVAILABLE, "too many requests");
            return Some(Failure { throttled, ..refusal });
        }
        self.trouble(operation).failure.clone()
    }

    fn perform(&mut self, operation: Operation, request: &Request) -> Reply {
        let reply = self.account.perform(operation, request);
        let to_lose = &mut self.trouble(operation).replies_to_lose;
        if *to_lose > 0 {
            *to_lose -= 1;
            return Reply::Lost;
        }
        reply
    }
}

pub(super) fn router(cloud: Shared) -> Router {
    Router::new().route("/{operation}", post(answer)).with_state(cloud)
}

async fn answer(
    State(cloud): State<Shared>,
    Path(operation): Path<Operation>,
    Json(request): Json<Request>,
) -> Response {
    // In a task of its own, since a request takes effect even if its sender has gone.
    match tokio::spawn(handle(cloud, operation, request)).await {
        Ok(Reply::Answer(answer)) => Json(answer).into_response(),
        Ok(Reply::Failed(failure)) => (status_of(&failure), Json(failure)).into_response(),
        Ok(Reply::Lost) | Err(_) => {
            let broken = Err::<Vec<u8>, _>(io::Error::from(io::ErrorKind::ConnectionReset));
            Body::from_stream(futures::stream::iter([broken])).into_response()
        }
    }
}

async fn handle(cloud: Shared, operation: Operation, request: Request) -> Reply {
    let (refusal, request_delay, reply_delay) = {
        let mut cloud = lock(&cloud);
        let refusal = cloud.admit(operation, &request);
        let trouble = cloud.trouble(operation);
        (refusal, trouble.request_delay, trouble.reply_delay)
    };
    tokio::time::sleep(request_delay).await;
    let reply = refusal.map_or_else(|| lock(&cloud).perform(operation, &request), Reply::Failed);
    tokio::time::sleep(reply_delay).await;
    reply
}

fn status_of(failure: &Failure) -> StatusCode {
    match failure {
        Failure { throttled: true, .. } => StatusCode::TOO_MANY_REQUESTS,
        Failure { nothing_done: true, .. } => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
