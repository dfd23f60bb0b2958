//! The binary's command line. No case names a cluster, so each ends in a refusal.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rootstock_tests::harness::binary;

use crate::dice::*;

const PROGRAMS: [&str; 3] = ["rootstock", "/machine-controller-manager", "./machine-controller"];
const FLAGS: [(&str, &str); 5] = [
    ("machine-health-timeout", "10m"),
    ("machine-safety-orphan-vms-period", "1h30m"),
    ("kube-api-qps", "20.5"),
    ("node-conditions", "A_b,C=d"),
    ("namespace", "run"),
];

/// The message, which must be one line that goes with status 1.
fn refusal(program: &str, arguments: &[OsString]) -> String {
    let output = Command::new(binary()).arg0(program).args(arguments).env_clear().output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{arguments:?}: {said}");
    let message = said.lines().last().unwrap_or_default();
    assert!(message.starts_with("rootstock: "), "{arguments:?}: {said}");
    message.into()
}

fn spelt(random: &mut Rng, name: &str, value: &str) -> Vec<OsString> {
    let name: String =
        name.chars().map(|c| if c == '-' { pick(random, &['-', '_']) } else { c }).collect();
    match random.bool() {
        true => vec![format!("--{name}={value}").into()],
        false => vec![format!("--{name}").into(), value.into()],
    }
}

fn any_spelling(random: &mut Rng, kubeconfig: &str) -> Vec<OsString> {
    let mut flags = FLAGS[random.usize(..FLAGS.len())..].to_vec();
    flags.push(("target-kubeconfig", kubeconfig));
    random.shuffle(&mut flags);
    let mut groups: Vec<_> = flags.iter().map(|(name, value)| spelt(random, name, value)).collect();
    if random.bool() {
        groups.insert(random.usize(..=groups.len()), vec!["run".into()]);
    }
    groups.concat()
}

#[test]
fn every_spelling_of_a_command_line_hands_on_its_values_unchanged() {
    cases(60, |random| {
        let path = format!("/missing/{}_-_={}", word(random, 3), word(random, 3));
        let (program, arguments) = (pick(random, &PROGRAMS), any_spelling(random, &path));
        let message = refusal(program, &arguments);
        assert!(
            message.contains(&path) && !message.contains("argument"),
            "{arguments:?}: {message}"
        );
    });
}

#[test]
fn a_damaged_command_line_ends_in_one_line_of_refusal() {
    cases(120, |random| {
        let mut arguments = any_spelling(random, "/missing/kubeconfig");
        let victim = random.usize(..arguments.len());
        let mut damaged = damage_bytes(random, arguments[victim].as_encoded_bytes());
        damaged.retain(|byte| *byte != 0);
        arguments[victim] = OsString::from_vec(damaged);
        // The last one counts, so no damage can name a file that exists.
        arguments.push("--target-kubeconfig=/missing/kubeconfig".into());
        refusal(pick(random, &PROGRAMS), &arguments);
    });
}
