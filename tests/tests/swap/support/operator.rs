//! What an operator does to the fake provider's driver, and sees of it.

use rootstock_sandbox::digest;
use rootstock_tests::harness::*;

/// Applies `driver-fake` with a component that may reach the world's cloud.
pub async fn swap(world: &World, component: &[u8]) {
    world.driver("fake", world.cloud.driver_settings(), Some(component)).await;
}

pub async fn install(world: &World, component: &[u8], flags: &[&str]) -> Output {
    world.write("driver.wasm", component);
    world.rootstock(&[&["driver", "install", "driver.wasm"], flags].concat()).await
}

/// Applies an overlay's ConfigMap under this name.
pub async fn apply_overlay(
    world: &World,
    name: &str,
    provider: &str,
    settings: Value,
    component: &[u8],
) {
    let mut map = manifests::driver_config_map(provider, &settings, Some(component));
    map["metadata"] = json!({"name": name, "labels": {"rootstock.dev/overlay": provider}});
    world.apply(map).await;
}

/// What a new Machine of this class records of its driver.
pub async fn launched_by(world: &World, name: &str, class: &str) -> String {
    let machine = world.machine(name, class).await;
    let machine =
        world.until_object(Kind::Machine, &machine, "runs", |it| phase(it) == "Running").await;
    text(&machine["metadata"]["annotations"]["rootstock.dev/launched-by"]).to_owned()
}

/// The settings that lead to the world's cloud, and `more`.
pub fn settings(world: &World, more: Value) -> Value {
    let mut settings = world.cloud.driver_settings();
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    settings
}

/// The fake provider's line of `rootstock driver list`.
pub async fn listed(world: &World) -> Value {
    let rows = world.rootstock(&["driver", "list", "-o", "json"]).await.success();
    let rows: Value = serde_json::from_str(&rows).unwrap();
    items(&rows).iter().find(|row| row["provider"] == "fake").unwrap().clone()
}

pub async fn until_listed(world: &World, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
    until(&format!("the driver is listed as {what}"), async || {
        let row = listed(world).await;
        if is_so(&row) { Ok(row) } else { Err(row) }
    })
    .await
}

/// By the running host's own word.
pub async fn until_serves(host: &Host, component: &[u8]) {
    let digest = digest(component);
    let serves = async || host.metric("rootstock_driver_info", &[("digest", &digest)]).await;
    until(&format!("{digest} serves"), serves).await;
}

pub async fn until_warned(world: &World, config_map: &str, reason: &str, part: &str) {
    until(&format!("{config_map} has a Warning {reason} with {part:?}"), async || {
        let events = world.events(config_map).await;
        let fits = |event: &Value| {
            event["type"] == "Warning"
                && event["reason"] == reason
                && text(&event["message"]).contains(part)
        };
        let messages = || Value::from_iter(events.iter().map(|event| event["message"].clone()));
        if events.iter().any(fits) { Ok(()) } else { Err(messages()) }
    })
    .await;
}

pub async fn until_refused(world: &World, cause: &str) {
    until_warned(world, "driver-fake", "DriverRefused", cause).await;
}

/// Waits until a Machine's status says `part`.
pub async fn until_says(world: &World, machine: &str, part: &str) -> Value {
    let says = |machine: &Value| machine["status"].to_string().contains(part);
    world.until_object(Kind::Machine, machine, &format!("says {part:?}"), says).await
}

/// Waits until the host has stored its verdict, so that a restart finds it.
pub async fn until_kept(world: &World, component: &[u8]) {
    let digest = digest(component);
    until_listed(world, "serving", |row| row["digest"] == digest && row["state"] == "Serving")
        .await;
}

#[track_caller]
pub fn assert_fails(output: Output, part: &str) {
    assert_eq!(output.code, Some(1), "{output:?}");
    super::assert_has(&output.stderr, part);
}
