//! The HTTP side: who is asking, and what becomes of the reply.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use rootstock_devcluster::simulator::{Call, Operation, Refusal, Simulator};

use super::account::{ACCESS_KEY_ID, Account, REGION};
use super::actions::{self, ASSUME_ROLE};
use super::query::Query;
use super::{describe, xml};

pub async fn answer(
    State((simulator, account)): State<(Simulator, Arc<Mutex<Account>>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let query = Query::parse(&body);
    let call = classify(&query);
    let (action, is_sts) = (call.name.clone(), call.name == ASSUME_ROLE);
    let perform = move |lag| {
        let account = &mut *account.lock();
        account.peers.insert(peer);
        authenticate(account, &action, &headers)?;
        let content = actions::perform(account, &action, &query, lag)?;
        Ok(xml::element(&format!("{action}Response"), &content).into_response())
    };
    let refuse = |refusal: Refusal| {
        let status = StatusCode::from_u16(refusal.status).expect("an HTTP status");
        (status, xml::refusal(&refusal, is_sts)).into_response()
    };
    simulator.serve(call, perform, refuse).await
}

fn classify(query: &Query) -> Call {
    let action = query.get("Action").unwrap_or_default();
    let by_id = query.members("Filter").iter().any(|it| it.get("Name") == Some("instance-id"));
    let operation = match action {
        ASSUME_ROLE | "GetCallerIdentity" => Operation::SignIn,
        "RunInstances" => Operation::Launch,
        "TerminateInstances" => Operation::Terminate,
        "DescribeInstances" if !by_id => Operation::List,
        "DescribeInstances" | "DescribeImages" => Operation::Describe,
        "DescribeInstanceStatus" | "DescribeSpotInstanceRequests" => Operation::Notices,
        "CreateTags" | "DeleteTags" => Operation::Tag,
        _ => Operation::Initialize,
    };
    let (page, machines) = (describe::position(query).0, query.values("Filter.1.Value").len());
    Call { page, machines, ..Call::new(operation, action) }
}

/// Checks the key, its scope and its session. The signature itself is checked against moto.
fn authenticate(account: &Account, action: &str, headers: &HeaderMap) -> Result<(), Refusal> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let credential = header("authorization").and_then(|value| value.split(['=', ',']).nth(1));
    let is_known = match credential.map(|text| text.split('/').collect::<Vec<_>>()).as_deref() {
        None => action == ASSUME_ROLE,
        Some([key_id, _, REGION, "ec2" | "sts", "aws4_request"]) => {
            match header("x-amz-security-token") {
                None => key_id.starts_with(ACCESS_KEY_ID),
                Some(token) => account.sessions.get(*key_id).is_some_and(|known| known == token),
            }
        }
        Some(_) => false,
    };
    is_known.then_some(()).ok_or_else(|| Refusal::new(401, "AuthFailure", "unknown credentials"))
}
