use std::path::Path;

use futures::{StreamExt, stream};
use rootstock_tests::harness::{Output, build_guest, json, repository};

use crate::{Trial, class, fake_cloud, rules};

/// The driver breaks the rule that its class is named after.
async fn trial(driver: &Path, rule: &str) -> Output {
    let cloud = fake_cloud().await;
    let trial = Trial::new(driver, &cloud.driver_settings(), &class(rule, "fake", json!({}), &[]));
    let output = trial.arg("--yes").arg("--timeout=10s").run().await;
    assert!(cloud.live_vms().is_empty(), "{rule} left a VM: {output:#?}");
    assert!(output.stdout.contains("Nothing was left behind."), "{rule}: {output:#?}");
    output
}

#[tokio::test]
async fn for_each_rule_a_wrong_driver_fails_it_alone_and_is_cleaned_up_after() {
    let driver = &build_guest("tests/guests/wrong", &[]);
    let report = trial(driver, "none").await.success();
    let all = rules(&report, "pass");
    assert!(report.contains(&format!("{} passed, 0 failed, 0 skipped", all.len())), "{report}");
    let manual = std::fs::read_to_string(repository("docs/conformance.md")).unwrap();
    assert!(
        all.iter().all(|rule| manual.contains(&format!("| `{rule}` |"))),
        "one is not documented"
    );
    let check = async |rule| {
        let output = trial(driver, rule).await;
        assert_eq!(
            (output.code, rules(&output.stdout, "FAIL")),
            (Some(1), vec![rule]),
            "{output:#?}"
        );
    };
    stream::iter(all).for_each_concurrent(4, check).await;
}

#[tokio::test]
async fn an_answer_that_the_controller_would_refuse_fails_the_rule_that_meets_it() {
    let output = trial(&build_guest("tests/guests/wrong", &[]), "control-character").await;
    let failure = "FAIL  create-gives-a-vm: create-machine: the driver's answer is invalid";
    assert!(output.code == Some(1) && output.stdout.contains(failure), "{output:#?}");
}
