//! A driver that runs wild fails its own call and no other.

use std::time::Duration;

use rootstock_sandbox::{FaultKind, Grants, Limits};

use crate::support::*;

fn impatient(grants: Grants) -> Grants {
    Grants { limits: Limits { timeout: Duration::from_secs(1), ..grants.limits }, ..grants }
}

#[tokio::test]
async fn each_excess_ends_its_call_and_is_named() {
    for (act, kind, words) in [
        ("trap", FaultKind::Trap, "deliberate panic"),
        ("exit", FaultKind::Trap, "exit"),
        ("recurse", FaultKind::Trap, "trapped"),
        ("hoard", FaultKind::Trap, "resource table"),
        ("devour", FaultKind::OutOfMemory, "64 MiB"),
        ("flood-log", FaultKind::Flood, "flooded its log"),
        ("flood-output", FaultKind::Flood, "flooded its log"),
        ("answer-hugely", FaultKind::Flood, "16 MiB"),
    ] {
        let fault = fault(&Grants::default(), &acting(act, "")).await;
        assert_eq!((fault.kind, fault.request_sent), (kind, false), "{act}: {fault}");
        assert_has(&fault.message.to_lowercase(), &words.to_lowercase());
    }
}

/// On one thread, so the calls also show that they give way to each other.
#[tokio::test]
async fn spinning_sleeping_and_waiting_end_at_the_deadline() {
    let server = Server::start().await;
    let grants = impatient(granting(&server.url("")));
    let classes = [acting("spin", ""), acting("sleep", ""), acting("get", &server.url("/silent"))];
    let faults = futures::future::join_all(classes.iter().map(|it| fault(&grants, it))).await;
    let ends: Vec<_> = faults.iter().map(|fault| (fault.kind, fault.request_sent)).collect();
    assert_eq!(ends, [false, false, true].map(|sent| (FaultKind::Timeout, sent)));
}

#[tokio::test]
async fn a_trap_after_a_request_leaves_the_outcome_unknown() {
    let server = Server::start().await;
    let fault = fault(&granting(&server.url("")), &acting("get-then-trap", &server.url("/"))).await;
    assert!(fault.request_sent);
    assert_has(&fault.message, "status 200");
}

#[tokio::test]
async fn a_talkative_driver_still_finishes() {
    let listed =
        driver().await.call(&Grants::default()).list_machines(&acting("chatter", "")).await;
    assert_eq!(listed, Ok(Vec::new()));
}

#[tokio::test]
async fn a_long_message_is_cut() {
    let message = said(&Grants::default(), &acting("answer-at-length", "")).await;
    assert_eq!(message, "é".repeat(1024) + "...");
}

#[tokio::test]
async fn an_endless_response_is_cut_off() {
    let server = Server::start().await;
    let message = said(&granting(&server.url("")), &acting("get", &server.url("/endless"))).await;
    assert_has(&message, "body size");
}

#[tokio::test]
async fn the_cache_is_bounded() {
    // Its own component, since this pushes out what other tests have cached.
    let sandbox = rootstock_sandbox::Sandbox::new().unwrap();
    let driver = sandbox.load(version("1")).await.unwrap();
    let kept = report(&driver, &Grants::default(), &acting("overfill-cache", "")).await.message;
    assert_eq!(kept.parse(), Ok((4 << 20) / 60_003));
}
