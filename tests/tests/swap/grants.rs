//! A driver sees what it was granted, and no secret leaves in what it says.

use std::fs;
use std::os::unix::fs::symlink;

use rootstock_sandbox::types::{Machine, StepState};
use rootstock_sandbox::{CallError, Grants};

use crate::support::*;

const KEY: &str = "very-secret-key";

#[tokio::test]
async fn the_environment_holds_only_what_is_granted() {
    let grants = Grants { env: [("A".into(), "b".into())].into(), ..Grants::default() };
    assert_eq!(said(&grants, &acting("environment", "")).await, r#"[("A", "b")]"#);
}

#[tokio::test]
async fn the_file_system_is_closed_even_in_a_granted_folder() {
    let folder = Scratch::new().unwrap();
    let file = folder.write("token", "content").unwrap();
    let grants = Grants { read_dirs: vec![folder.path().into()], ..Grants::default() };
    let message = said(&grants, &acting("read-file", file.to_str().unwrap())).await;
    assert!(message.starts_with("Err("), "{message}");
}

#[tokio::test]
async fn a_token_file_is_read_only_below_a_granted_folder() {
    let folder = Scratch::new().unwrap();
    let (granted, outside) =
        (folder.path().join("granted"), folder.write("granted-not", KEY).unwrap());
    fs::create_dir_all(granted.join("..data")).unwrap();
    fs::write(granted.join("..data/token"), KEY).unwrap();
    fs::write(granted.join("large"), vec![b'x'; 100_000]).unwrap();
    symlink("..data/token", granted.join("token")).unwrap();
    symlink(&outside, granted.join("link")).unwrap();
    let grants = Grants { read_dirs: vec![granted.clone()], ..Grants::default() };
    for (path, expected) in [
        (granted.join("token"), "15 bytes: [redacted]"),
        (outside, "--driver-read-dir"),
        (granted.join("../granted-not"), "outside"),
        (granted.join("link"), "outside"),
        (granted.join("..data"), "not a regular file"),
        (granted.join("large"), "64 KiB"),
    ] {
        let spec = json!({"act": "read-token", "target": "file"});
        assert_has(
            &said(&grants, &class(spec, &[("file", path.to_str().unwrap())])).await,
            expected,
        );
    }
    let by_path = acting("read-token", granted.join("token").to_str().unwrap());
    assert_has(&said(&grants, &by_path).await, "no such key");
}

#[tokio::test]
async fn the_cache_is_private_to_one_set_of_credentials_and_expires() {
    let remember = async |value: &str, ttl: u64, secret: &[(&str, &str)]| {
        let spec = json!({"act": "remember", "target": value, "ttl": ttl});
        said(&Grants::default(), &class(spec, secret)).await
    };
    assert_eq!(remember("one", u64::MAX, &[("key", "a")]).await, "None");
    assert_eq!(remember("two", u64::MAX, &[("key", "b")]).await, "None");
    assert_has(&remember("three", 0, &[("key", "a"), ("userData", "x")]).await, "one");
    assert_eq!(remember("four", 0, &[("key", "a")]).await, "None");
}

#[tokio::test]
async fn secrets_are_redacted_when_quoted_and_when_the_cut_splits_them() {
    let secret = [("key", KEY), ("userData", "#!/bin/sh\njoin --password=very-private\n")];
    for pad in [0].into_iter().chain(2020..2050) {
        let message =
            said(&Grants::default(), &class(json!({"act": "echo", "pad": pad}), &secret)).await;
        assert!(!message.contains("ver") && !message.contains("join"), "{message}");
        assert!(pad > 0 || message.starts_with("echo [redacted] [redacted]"), "{message}");
    }
}

#[tokio::test]
async fn step_state_is_stored_without_its_secret_and_comes_back_whole() {
    let (driver, grants) = (driver().await, Grants::default());
    let state =
        report(driver, &grants, &class(json!({"act": "echo"}), &[("key", KEY)])).await.state;
    let data = state.unwrap();
    assert!(!data.contains(KEY), "{data}");

    let state = Some(StepState { operation: "create".into(), data, extensions: Vec::new() });
    let machine = Machine { state, ..Machine::default() };
    let quoting = class(json!({"act": "quote-state"}), &[("key", KEY)]);
    let Err(CallError::Driver(quoted)) =
        driver.call(&grants).initialize_machine(&quoting, &machine).await
    else {
        panic!("the state was not quoted");
    };
    assert_has(&quoted.message.chars().rev().collect::<String>(), &format!("url/{KEY}/end"));
}
