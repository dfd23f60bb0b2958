//! The HTTP side: who is asking, and what becomes of the reply.

use std::net::SocketAddr;
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::account::{Account, Call};
use super::actions::{self, ASSUME_ROLE};
use super::query::{Query, Refusal};
use super::{ACCESS_KEY_ID, REGION, Shared, lock, xml};

pub async fn answer(
    State(account): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let query = Query::parse(&body);
    let action = query.get("Action").unwrap_or_default();
    let (outcome, is_lost, latency) = {
        let account = &mut *lock(&account);
        account.peers.insert(peer);
        let outcome = authenticate(account, action, &headers)
            .and_then(|()| account.faults.refusal(action).map_or(Ok(()), Err))
            .and_then(|()| actions::perform(account, action, &query));
        let error = outcome.as_ref().err().map(|refusal| refusal.code.clone());
        let asks_about = query.values("Filter.1.Value").len();
        account.calls.push(Call { at: Instant::now(), action: action.into(), error, asks_about });
        let is_lost = outcome.is_ok() && account.faults.takes_reply(action);
        (outcome, is_lost, account.faults.latency)
    };
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    match outcome {
        Ok(_) if is_lost => {
            let reset = Err::<Bytes, _>(std::io::Error::other("the reply is lost"));
            Body::from_stream(futures::stream::iter([reset])).into_response()
        }
        Ok(content) => xml::element(&format!("{action}Response"), &content).into_response(),
        Err(refusal) => {
            let status = StatusCode::from_u16(refusal.status).expect("an HTTP status");
            (status, xml::refusal(&refusal, action == ASSUME_ROLE)).into_response()
        }
    }
}

/// Checks the key, its scope and its session. The signature itself is checked against moto.
fn authenticate(account: &Account, action: &str, headers: &HeaderMap) -> Result<(), Refusal> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let credential = header("authorization").and_then(|value| value.split(['=', ',']).nth(1));
    let is_known = match credential.map(|text| text.split('/').collect::<Vec<_>>()).as_deref() {
        None => action == ASSUME_ROLE,
        Some([key_id, _, REGION, "ec2", "aws4_request"]) => match header("x-amz-security-token") {
            None => *key_id == ACCESS_KEY_ID,
            Some(token) => account.sessions.get(*key_id).is_some_and(|known| known == token),
        },
        Some(_) => false,
    };
    is_known.then_some(()).ok_or_else(|| Refusal::new(401, "AuthFailure", "unknown credentials"))
}
