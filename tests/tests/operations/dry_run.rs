//! `rootstock run --dry-run`.

use rootstock_tests::harness::*;

use crate::leases::{FLEET, set_holder};
use crate::requests::until_quiet;

#[tokio::test]
async fn a_dry_run_is_silent_on_a_settled_fleet_and_reports_each_action_once_without_taking_it() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let proxy = world.proxy().await;
    let mut real = world.host().through(&proxy).start().await;
    let machines = world.until_running(2).await;
    until_quiet(&proxy).await;
    real.terminate().await;

    set_holder(&world, FLEET, "upstream").await;
    let (proxy, earlier_calls) = (world.proxy().await, world.cloud.calls().len());
    let host = (world.host().through(&proxy).without_flag("leader-elect").arg("--dry-run"))
        .flag("machine-safety-orphan-vms-period", "1s");
    let host = host.start().await;
    let reports = || {
        let log = host.log();
        let reports = log.lines().filter_map(|line| line.split_once(": would "));
        reports.map(|(_, report)| report.to_owned()).collect::<Vec<_>>()
    };
    until("it has swept twice", async || world.cloud.calls().len() >= earlier_calls + 2).await;
    assert_eq!(reports(), [""; 0]);

    world.scale("pool", 3).await;
    world.delete(Kind::Machine, name(&machines[0])).await;
    world.cloud.plant("orphan", secs(3600));
    for expected in ["MachineSet pool-", name(&machines[0]), "delete the VM of orphan: "] {
        let is_reported = async || reports().iter().any(|report| report.contains(expected));
        until(&format!("it reports on {expected}"), is_reported).await;
    }
    world
        .patch(Kind::MachineDeployment, "pool", json!({"metadata": {"labels": {"wake": "up"}}}))
        .await;
    holds("no report is repeated", secs(3), async || {
        reports().iter().filter(|report| report.contains("orphan: ")).count() == 1
    })
    .await;

    assert_eq!(proxy.count(|request| request.is_write() || request.resource() == "leases"), 0);
    let reads = [Operation::List, Operation::Describe];
    assert!(
        world.cloud.calls()[earlier_calls..].iter().all(|call| reads.contains(&call.operation))
    );
    assert_eq!(world.cloud.live_vms().len(), 3);
}
