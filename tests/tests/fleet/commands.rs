//! Running a command, and judging what it prints.

use rootstock_tests::harness::*;

pub async fn json_of(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&world.rootstock(&[arguments, &["-o", "json"]].concat()).await.success())
        .unwrap()
}

pub async fn error_of(world: &World, arguments: &[&str]) -> String {
    let output = world.rootstock(arguments).await;
    assert_eq!(
        (output.code, &*output.stdout, output.stderr.lines().count()),
        (Some(1), "", 1),
        "{output:?}"
    );
    output.stderr
}

#[track_caller]
pub fn assert_has(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "no {part:?} in:\n{page}");
    }
}

/// `line` is split at its spaces.
pub async fn said(world: &World, line: &str) -> String {
    world.rootstock(&Vec::from_iter(line.split(' '))).await.success()
}

pub async fn until_said(world: &World, line: &str, part: &str) -> String {
    until(&format!("`{line}` says {part:?}"), async || {
        let output = world.rootstock(&Vec::from_iter(line.split(' '))).await;
        if output.stdout.contains(part) { Ok(output.stdout) } else { Err(format!("{output:?}")) }
    })
    .await
}
