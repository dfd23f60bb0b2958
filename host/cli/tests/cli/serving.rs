//! Ports and signals, while the API server does not answer.

use std::process::Command;

use crate::site::{Site, until};

/// Whether the port serves the metrics of the fleet half, and of the machine half.
fn halves(site: &Site, port: u16) -> Option<(bool, bool)> {
    let page = site.get(port, "/metrics")?;
    Some((
        page.contains("mcm_machine_stale_machines_total"),
        page.contains("mcm_machine_controller_frozen"),
    ))
}

#[test]
fn each_way_of_calling_it_opens_upstreams_ports_with_the_matching_metrics() {
    let (fleet, machines, both) = (Some((true, false)), Some((false, true)), Some((true, true)));
    for (line, port, expected) in [
        ("rootstock run", 10259, [fleet, machines]),
        ("rootstock run --provider-port=0", 10258, [both, None]),
        ("./machine-controller-manager", 10258, [fleet, None]),
        ("/rootstock --v=3", 10259, [None, machines]),
        ("./machine-controller", 10259, [None, machines]),
    ] {
        let site = Site::new();
        let _host = site.serve(line, port);
        assert_eq!([halves(&site, 10258), halves(&site, 10259)], expected, "{line}");
        assert_eq!(site.get(port, "/healthz").unwrap(), "OK");
        assert_eq!(site.get(port, "/configz").unwrap(), "{}");
    }
}

#[test]
fn a_signal_stops_it_cleanly_even_if_the_api_server_hangs() {
    for (signal, flag) in [("TERM", "--leader-elect=true"), ("INT", "--leader-elect=false")] {
        let site = Site::new();
        let mut host = site.serve(&format!("rootstock run {flag}"), 10258);
        until(|| site.get(10259, "/metrics"));
        let kill = format!("kill -{signal} {}", host.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(host.output().status.code(), Some(0));
    }
}
