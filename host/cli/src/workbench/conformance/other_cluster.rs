//! A second cluster in the same account, to which this run's VMs are foreign.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rootstock_lifecycle::driver::Machine;
use serde_json::Value;

use super::session::Session;
use crate::validate::report::Report;
use crate::validate::{classes, objects};

const SUFFIX: &str = "-other";

/// The `providerSpec` of the one class in `file`.
pub fn read(file: PathBuf) -> Result<String> {
    let mut report = Report::default();
    let mut classes = classes::read(&objects::read(&[file], &mut report), &mut report);
    report.stop_at_error()?;
    ensure!(classes.len() == 1, "--other-class must hold one MachineClass, not {}", classes.len());
    Ok(classes.remove(0).class.provider_spec)
}

/// `machine` has been seen in its own cluster's listing.
pub async fn other_cluster_is_left_alone(
    session: &Session,
    machine: &Machine,
    spec: Option<&str>,
) -> Result<()> {
    let other = match spec {
        Some(spec) => session.with_spec(spec),
        None => derived(session)
            .await
            .context("no field of the class is seen to name its cluster; give --other-class")?,
    };
    let is_shown =
        other.list().await?.iter().any(|it| machine.provider_id.as_ref() == Some(&it.provider_id));
    ensure!(!is_shown, "another cluster's class lists the VM, so its sweep would delete it");
    Ok(())
}

async fn derived(session: &Session) -> Option<Session> {
    let own: Value = serde_json::from_str(&session.class.provider_spec).ok()?;
    let mut spec = renamed(own.clone());
    if spec == own {
        spec.as_object_mut()?.insert("cluster".into(), SUFFIX[1..].into());
    }
    let other = session.with_spec(&spec.to_string());
    let (usual, found) =
        (session.call().validate().await.ok()?, other.call().validate().await.ok()?);
    (found.errors.is_empty() && found.warnings.len() <= usual.warnings.len()).then_some(other)
}

/// A cluster's name follows the word in a tag, or is the value of a field that has the word.
fn renamed(value: Value) -> Value {
    let has_name =
        |text: &str| ["cluster/", "cluster-"].iter().any(|word| text.to_lowercase().contains(word));
    let member = |(key, value): (String, Value)| match value {
        Value::String(text)
            if key.to_lowercase().contains("cluster") && !key.starts_with("kubernetes") =>
        {
            (key, format!("{text}{SUFFIX}").into())
        }
        value if has_name(&key) => (key + SUFFIX, value),
        value => (key, renamed(value)),
    };
    let item = |item: Value| match item {
        Value::String(text) if has_name(&text) && text.starts_with("kubernetes") => {
            format!("{text}{SUFFIX}").into()
        }
        item => renamed(item),
    };
    match value {
        Value::Object(members) => members.into_iter().map(member).collect(),
        Value::Array(items) => items.into_iter().map(item).collect(),
        other => other,
    }
}
