//! What a driver is given: its settings, as far as the host's flags permit.

use rootstock_api::duration;
use rootstock_sandbox::{Grants, HostPattern, Limits};

use super::DriverSettings;
use crate::options::DriverOptions;

/// The grants, and a note for each setting that was cut.
pub fn grant(
    provider: &str,
    settings: &DriverSettings,
    built_in_hosts: &[HostPattern],
    options: &DriverOptions,
) -> anyhow::Result<(Grants, Vec<String>)> {
    let mut notes = Vec::new();
    let mut grants = Grants {
        hosts: settings.hosts()?.unwrap_or_else(|| built_in_hosts.to_vec()),
        env: settings.env.clone(),
        read_dirs: options.read_dirs.clone(),
        pod: options.pod.clone(),
        limits: limits(settings, options, &mut notes)?,
    };
    // Hosts and variables are not signed, yet could point a signed driver at a thief.
    if options.public_key.is_some() {
        let permitted = || built_in_hosts.iter().chain(&options.permitted_hosts);
        for host in grants.hosts.extract_if(.., |host| !permitted().any(|it| it.covers(host))) {
            notes.push(format!("allowHosts: {host} is ignored without --driver-permit-host"));
        }
        let permits = |name: &str, value: &str| {
            (options.permitted_env.iter())
                .any(|rule| rule == name || rule.split_once('=') == Some((name, value)))
        };
        for (name, _) in grants.env.extract_if(.., |name, value| !permits(name, value)) {
            notes.push(format!("env: {name} is ignored without --driver-permit-env"));
        }
    }
    for (name, value) in options.default_env.get(provider).into_iter().flatten() {
        if grants.env.entry(name.clone()).or_insert_with(|| value.clone()) == value
            && settings.allow_hosts.is_none()
        {
            grants.hosts.extend(value.split('/').take(3).collect::<Vec<_>>().join("/").parse());
        }
    }
    Ok((grants, notes))
}

fn limits(
    settings: &DriverSettings,
    options: &DriverOptions,
    notes: &mut Vec<String>,
) -> anyhow::Result<Limits> {
    let (memory, timeout) = (settings.memory()?, settings.timeout()?);
    if memory > Some(options.max_memory) {
        let cap = options.max_memory >> 20;
        notes.push(format!("limits.memory is cut to {cap}Mi by --driver-max-memory"));
    }
    if timeout > Some(options.max_timeout) {
        let cap = duration::format(options.max_timeout);
        notes.push(format!("limits.timeout is cut to {cap} by --driver-max-timeout"));
    }
    Ok(Limits {
        memory: memory.unwrap_or(Limits::default().memory).min(options.max_memory),
        timeout: timeout.unwrap_or(Limits::default().timeout).min(options.max_timeout),
    })
}
