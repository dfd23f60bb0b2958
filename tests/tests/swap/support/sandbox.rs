//! Calling the hostile driver in the sandbox, with no cluster.

use rootstock_sandbox::types::{Class, Error};
use rootstock_sandbox::{CallError, Driver, Fault, Grants, Sandbox};
use rootstock_tests::harness::{Value, in_background, json};
use tokio::sync::OnceCell;

use super::hostile;

pub async fn driver() -> &'static Driver {
    static DRIVER: OnceCell<Driver> = OnceCell::const_new();
    let load = async { Sandbox::new().unwrap().load(hostile(json!({}))).await.unwrap() };
    DRIVER.get_or_init(|| in_background(load)).await
}

pub fn class(spec: Value, secret: &[(&str, &str)]) -> Class {
    let secret = secret.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec()));
    Class { provider_spec: spec.to_string(), secret: secret.collect(), ..Class::default() }
}

pub fn acting(act: &str, target: &str) -> Class {
    class(json!({"act": act, "target": target}), &[])
}

pub fn granting(origin: &str) -> Grants {
    Grants { hosts: vec![origin.parse().unwrap()], ..Grants::default() }
}

/// What the driver reports of an act that it survives.
pub async fn report(driver: &Driver, grants: &Grants, class: &Class) -> Error {
    match driver.call(grants).list_machines(class).await {
        Err(CallError::Driver(error)) => error,
        other => panic!("the driver gave no report: {other:?}"),
    }
}

pub async fn said(grants: &Grants, class: &Class) -> String {
    report(driver().await, grants, class).await.message
}

/// The fault that ends an act. The next call must work as if nothing had happened.
pub async fn fault(grants: &Grants, class: &Class) -> Fault {
    let driver = driver().await;
    let ended = driver.call(grants).list_machines(class).await;
    assert_eq!(driver.call(&Grants::default()).list_machines(&Class::default()).await, Ok(vec![]));
    match ended {
        Err(CallError::Fault(fault)) => fault,
        other => panic!("the call was not ended: {other:?}"),
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
