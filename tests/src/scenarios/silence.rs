//! What it costs to ask the cloud about a large fleet whose kubelets are all silent.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;

use super::setup::{install, unhurried};
use crate::cloud::Cloud;
use crate::harness::*;

const SIZE: usize = 1000;
const MOST_CALLS: usize = 25;
/// The default of `--machine-witness-period`.
const PERIOD_MS: u64 = 15_000;
/// Ends the line that the host logs for each answer about such a Machine.
const ANSWERED: &str = ": its kubelet is silent";

/// Takes over a thousand Machines without Nodes, and gives the cloud's calls for a thousand
/// answers, which must be at most 25. `plant` adds an initialized VM of the class of variant 0 with
/// that name and no kubelet, and gives its provider ID.
pub async fn calls_in_a_silent_round(
    world: &World,
    cloud: &dyn Cloud,
    plant: impl Fn(&str) -> String,
) -> usize {
    install(world, cloud, &["silent"]).await;
    let adopt = async |number| {
        let name = format!("{}-{number:05}", world.unique("pool"));
        let mut machine = manifests::machine(&name, "silent");
        machine["spec"]["providerID"] = plant(&name).into();
        world.apply(machine).await;
    };
    futures::stream::iter(0..SIZE).for_each_concurrent(16, adopt).await;
    let host = unhurried(world).flag("v", 5).start().await;
    until_within(PATIENCE * 3, "all wait for their Nodes", async || {
        tokio::time::sleep(secs(5)).await;
        world.list(Kind::Machine).await.iter().all(|machine| phase(machine) == "Pending")
    })
    .await;

    let count_between_rounds = async || {
        // Rounds begin at multiples of the period, so few calls are unanswered just before one.
        let soon = Timestamp::now().as_millisecond().unsigned_abs() + 500;
        tokio::time::sleep(Duration::from_millis(PERIOD_MS - soon % PERIOD_MS)).await;
        (cloud.calls().len(), host.log().matches(ANSWERED).count())
    };
    let first = count_between_rounds().await;
    let last = until("a round has been answered", async || {
        Some(count_between_rounds().await).filter(|last| last.1 >= first.1 + SIZE)
    })
    .await;
    let calls = ((last.0 - first.0) * SIZE).div_ceil(last.1 - first.1);
    assert!(calls <= MOST_CALLS, "{calls} calls a round: {:?}", &cloud.calls()[first.0..]);
    assert_eq!((cloud.audit.live_count(), cloud.launched().len()), (SIZE, 0));
    calls
}
