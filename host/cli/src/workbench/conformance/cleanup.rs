//! Removes all that the rules may have made, by every way that a faulty driver may leave open.

use std::time::Duration;

use anyhow::{Context, Result};
use rootstock_lifecycle::driver::Machine;

use super::session::{Session, Trace};
use crate::console::say_in_one_line;

/// Whether nothing is left.
pub async fn run(session: &Session) -> bool {
    // A listing shows VMs whose IDs create never gave. It may well fail; the rest does not need it.
    for entry in session.list().await.unwrap_or_default() {
        if let Some(trace) = session.traces.borrow_mut().get_mut(&entry.machine_name) {
            trace.provider_ids.insert(entry.provider_id);
        }
    }
    let traces = session.traces.borrow().clone();
    let mut clean = true;
    for (name, trace) in traces {
        if let Err(why) = remove(session, &name, &trace).await {
            say_in_one_line(format!("Something of {name} may be left; delete it by hand: {why:#}"));
            clean = false;
        }
    }
    if clean {
        say_in_one_line("Nothing was left behind.");
    }
    clean
}

async fn remove(session: &Session, name: &str, trace: &Trace) -> Result<()> {
    let by_name = Machine { name: name.into(), state: trace.state.clone(), ..Machine::default() };
    let by_id = |id: &String| Machine { provider_id: Some(id.clone()), ..by_name.clone() };
    let ways: Vec<Machine> =
        trace.provider_ids.iter().map(by_id).chain([by_name.clone()]).collect();
    let window = Duration::from_millis(session.driver.description().deletion_window);
    let may_be_hidden = || trace.unaccounted.is_some_and(|since| since.elapsed() < window);

    if !delete_each(session, &ways).await? && may_be_hidden() {
        say_in_one_line(format!(
            "A VM of {name} may yet appear; looking for it for up to {window:?}."
        ));
        let mut wait = session.wait("a VM that may have been launched");
        while may_be_hidden() {
            wait.back_off().await?;
            if delete_each(session, &ways).await? {
                break;
            }
        }
    }
    for machine in &ways {
        let gone = async || Ok(session.live_vm(machine).await?.is_none().then_some(()));
        let subject = machine.provider_id.as_deref().unwrap_or(name).to_owned();
        session.eventually("status to show it gone", gone).await.context(subject)?;
    }
    Ok(())
}

/// Whether anything was deleted. Fails only if every way did.
async fn delete_each(session: &Session, ways: &[Machine]) -> Result<bool> {
    let mut best = Ok(false);
    for (index, machine) in ways.iter().enumerate() {
        best = match (session.delete(machine).await, best) {
            (Ok(deleted), earlier) => Ok(deleted.is_some() || earlier.unwrap_or(false)),
            (Err(error), _) if index == 0 => Err(error),
            (Err(_), earlier) => earlier,
        };
    }
    best
}
