//! The question before anything is billed.

use std::io::{self, Write};

use anyhow::{Result, ensure};

use super::session::Session;
use crate::console::say_in_one_line;

pub fn obtain(session: &Session, given: bool) -> Result<()> {
    let description = session.driver.description();
    let hosts: Vec<String> = session.grants.hosts.iter().map(ToString::to_string).collect();
    let hosts = if hosts.is_empty() { "no host".into() } else { hosts.join(", ") };
    say_in_one_line(format!("Testing {} {}.", description.provider, description.version));
    say_in_one_line(format!(
        "It gets the Secrets of class {} and may reach {hosts}.",
        session.class.name
    ));
    say_in_one_line(format!(
        "It will make and delete three billable VMs, named {}-*.",
        session.prefix
    ));
    if given {
        return Ok(());
    }
    write!(io::stdout(), "Go on? [y/N] ")?;
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agreed, "nothing was made: answer y, or pass --yes");
    Ok(())
}
