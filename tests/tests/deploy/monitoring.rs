//! The alerts and the dashboard, judged by promtool and against a live host.

use std::collections::BTreeSet;
use std::fs;

use rootstock_tests::harness::*;

const ALERTS: &str = "deploy/chart/monitoring/alerts.yaml";

pub fn alerts() -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository(ALERTS)).unwrap()).unwrap()
}

pub fn dashboard() -> Value {
    let path = repository("deploy/chart/monitoring/dashboard.json");
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every string under `key`, at any depth.
fn collect<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
    let children = value.as_object().into_iter().flat_map(|fields| fields.values());
    let deeper = children.chain(items(value)).flat_map(|child| collect(child, key));
    value[key].as_str().into_iter().chain(deeper).collect()
}

/// The names of the metrics and labels in a query, but for those that Prometheus adds.
fn names_in(query: &str) -> BTreeSet<&str> {
    const NO_NAMES: &[&str] = &[
        "and",
        "or",
        "unless",
        "bool",
        "by",
        "on",
        "without",
        "offset",
        "instance",
        "namespace",
        "pod",
    ];
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
    let unquoted = query.split('"').step_by(2);
    unquoted
        .flat_map(|part| part.split_inclusive(|letter| !is_name(letter)))
        .filter(|word| !word.ends_with('('))
        .map(|word| word.trim_end_matches(|letter| !is_name(letter)))
        .filter(|word| word.starts_with(|letter: char| letter.is_ascii_lowercase()))
        .filter(|word| !NO_NAMES.contains(word) && !["sum", "max", "min", "count"].contains(word))
        .collect()
}

fn names_served(metrics: &str) -> BTreeSet<&str> {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    samples
        .flat_map(|line| line.split('"').step_by(2))
        .flat_map(|part| part.split(['{', '}', ',', '=', ' ']))
        .collect()
}

#[tokio::test]
async fn promtool_accepts_every_query_and_the_alerts_fire_when_they_should() {
    let world = World::new().await;
    let dashboard = dashboard();
    let as_rule =
        |query: &str| json!({"record": "panel", "expr": query.replace("$__rate_interval", "5m")});
    let rules: Vec<_> = collect(&dashboard, "expr").into_iter().map(as_rule).collect();
    world.write("panels.yaml", json!({"groups": [{"name": "panels", "rules": rules}]}).to_string());
    let (alerts_file, cases) =
        (repository(ALERTS), repository("tests/tests/deploy/alerts.test.yaml"));
    world
        .tool("promtool", &["check", "rules", "panels.yaml", alerts_file.to_str().unwrap()])
        .await
        .success();
    world.tool("promtool", &["test", "rules", cases.to_str().unwrap()]).await.success();

    let (cases, manual) = (
        fs::read_to_string(cases).unwrap(),
        fs::read_to_string(repository("docs/operating.md")).unwrap(),
    );
    for alert in collect(&alerts(), "alert") {
        assert!(cases.contains(alert), "no test makes {alert} fire");
        assert!(manual.contains(alert), "docs/operating.md does not say what to do about {alert}");
    }
}

#[tokio::test]
async fn a_troubled_fleet_serves_every_metric_and_label_that_is_queried() {
    let world = World::new().await;
    world.fake_class("small", json!({"faults": {"failedInitializations": 1}})).await;
    world.deployment("pool", "small", 1).await;
    world.cloud.inject(Operation::Launch, Fault::Throttle { per_second: 0.0, burst: 0.0 });
    let host = world.start_host().await;
    until("a launch is throttled", async || world.cloud.count(Operation::Launch) > 0).await;
    world.cloud.mend();
    let victim = world.until_running(1).await.remove(0);
    world.cloud.terminate(name(&victim));

    let (alerts, dashboard) = (alerts(), dashboard());
    let queries = [collect(&alerts, "expr"), collect(&dashboard, "expr")].concat();
    let queried: BTreeSet<_> = queries.into_iter().flat_map(names_in).collect();
    assert!(queried.contains("rootstock_leader") && queried.contains("provider"));
    let metrics = until("all that is queried is served", async || {
        let metrics = host.metrics().await;
        let missing: Vec<_> =
            queried.difference(&names_served(&metrics)).map(|name| name.to_string()).collect();
        if missing.is_empty() { Ok(metrics) } else { Err(format!("missing {missing:?}")) }
    })
    .await;

    world.write("metrics", metrics);
    let promtool = tool("promtool");
    let check = ["-c", r#""$0" check metrics <metrics"#, promtool.to_str().unwrap()];
    let checked = run(world.command("sh", &check)).await;
    // Status 3 is for matters of style, and upstream's names must stay as they are.
    assert!(matches!(checked.code, Some(0 | 3)), "{checked:?}");
    assert!(checked.stderr.lines().all(|line| line.starts_with("mcm_")), "{}", checked.stderr);
}
