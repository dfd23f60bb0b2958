//! What an overlay adds to the CPU time of a call of the AWS driver.

use std::fmt::Write;
use std::time::Duration;

use rootstock_sandbox::types::{Class, Launch, Machine, MachineStatus};
use rootstock_sandbox::{Driver, Grants, Sandbox};
use rootstock_tests::ec2::{Ec2, STATIC_KEYS, provider_spec};
use rootstock_tests::harness::{build_guest, component_bytes, json};
use rustix::time::{ClockId, clock_gettime};

const CALLS: usize = 900;
const BATCH: usize = 50;
const FUNCTIONS: [&str; 4] = ["create", "status of 1", "status of 50", "list of 50"];

/// The simulator has threads of its own, so this one's time is the host's alone.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("no negative time")
}

struct Account {
    _ec2: Ec2,
    grants: Grants,
    class: Class,
    machines: Vec<Machine>,
}

impl Account {
    async fn new() -> Self {
        let ec2 = Ec2::start(None).await;
        let env = [("AWS_ENDPOINT_URL".into(), ec2.url())].into();
        let grants =
            Grants { hosts: vec![ec2.url().parse().expect("an origin")], env, ..Grants::default() };
        let secret = STATIC_KEYS.map(|(key, value)| (key.into(), value.into())).into();
        let class = Class {
            provider_spec: provider_spec(json!({})).to_string(),
            secret,
            ..Class::default()
        };
        let machine = |name: String| Machine {
            provider_id: Some(ec2.plant(&name).provider_id()),
            name,
            ..Machine::default()
        };
        Self {
            machines: (0..BATCH).map(|number| machine(format!("m{number}"))).collect(),
            _ec2: ec2,
            grants,
            class,
        }
    }

    async fn time(&self, driver: &Driver, function: &str) -> Duration {
        let (class, call, before) = (&self.class, driver.call(&self.grants), cpu_time());
        let all_found = |statuses: Vec<MachineStatus>| {
            assert!(statuses.iter().all(|it| matches!(it, MachineStatus::Found(_))));
        };
        let outcome = match function {
            "create" => {
                let key = format!("{:064x}", fastrand::u128(..));
                let machine =
                    Machine { name: key[40..].into(), idempotency_key: key, ..Machine::default() };
                let launch =
                    Launch { user_data: vec![b'x'; 4096], known_absent: true, ..Launch::default() };
                call.create_machine(class, &machine, &launch).await.map(drop)
            }
            "status of 1" => {
                call.get_machine_status(class, &self.machines[..1]).await.map(all_found)
            }
            "status of 50" => call.get_machine_status(class, &self.machines).await.map(all_found),
            _ => call.list_machines(class).await.map(drop),
        };
        outcome.expect("an answer");
        cpu_time() - before
    }
}

/// Calls with and without the example take turns, and each side's median counts.
pub async fn run() -> anyhow::Result<String> {
    let sandbox = Sandbox::new()?;
    let alone = sandbox.load(component_bytes("aws")).await?;
    let example = std::fs::read(build_guest("examples/aws-overlay", &["--locked"]))?;
    let drivers = [alone.clone(), alone.under(&sandbox.load(example).await?)?];
    let mut table = format!("{:14}{:>10}{:>10}{:>8}", "CPU of a call", "alone", "overlaid", "more");
    for function in FUNCTIONS {
        let (account, mut times) = (Account::new().await, [Vec::new(), Vec::new()]);
        for _ in 0..CALLS {
            for (driver, times) in drivers.iter().zip(&mut times) {
                times.push(account.time(driver, function).await);
            }
        }
        let [alone, overlaid] = times.map(|mut times| *times.select_nth_unstable(CALLS / 2).1);
        let more = 100.0 * (overlaid.div_duration_f64(alone) - 1.0);
        write!(
            table,
            "\n{function:14}{:>7} µs{:>7} µs{more:>7.1}%",
            alone.as_micros(),
            overlaid.as_micros()
        )?;
    }
    Ok(table)
}
