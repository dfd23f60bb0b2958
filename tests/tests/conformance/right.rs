use rootstock_tests::arm::Arm;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::{self, Ec2};
use rootstock_tests::gce::Gce;
use rootstock_tests::harness::{Fault, Operation, build_guest, component, json, secs};

use crate::{Trial, class, fake_cloud, rules};

#[tokio::test]
async fn the_fake_driver_passes_on_a_cloud_that_lags_and_loses_replies() {
    let cloud = fake_cloud().await;
    cloud.inject(Operation::List, Fault::Throttle { per_second: 4.0, burst: 4.0 });
    let bystander = cloud.plant("conformance-of-another-run", secs(3600));
    let spec = json!({"faults": {"lagSeconds": 2, "lostReplies": 1}});
    Trial::fake(&cloud, spec).arg("--yes").run().await.success();
    assert_eq!(cloud.vms().len(), 4);
    assert_eq!(cloud.live_vms().into_iter().map(|vm| vm.id).collect::<Vec<_>>(), [bystander.id]);
}

#[tokio::test]
async fn the_aws_driver_passes() {
    let ec2 = Ec2::start(None).await;
    let class = class("class", "AWS", ec2::provider_spec(json!({})), &ec2::STATIC_KEYS);
    Trial::new(component("aws"), &ec2.driver_settings(), &class).arg("-y").run().await.success();
    assert_eq!((ec2.instance_count(), ec2.audit.live_count()), (3, 0));
}

#[tokio::test]
async fn the_azure_driver_passes() {
    let arm = Arm::start(None).await;
    arm.inject(Operation::List, Fault::Lag(secs(3)));
    let class = class("class", "Azure", Arm::provider_spec("test"), &Arm::CREDENTIALS);
    Trial::new("azure", &arm.driver_settings(), &class).arg("--yes").run().await.success();
    assert_eq!((arm.launches().len(), arm.names().len()), (3, 0));
}

#[tokio::test]
async fn the_gcp_driver_passes() {
    let gce = Gce::start(None).await;
    gce.inject(Operation::List, Fault::Lag(secs(2)));
    let class = class("class", "GCP", Gce::provider_spec("test"), &gce.credentials());
    let report =
        Trial::new("gcp", &gce.driver_settings(), &class).arg("--yes").run().await.success();
    // Its notices come with a VM's status.
    assert_eq!(rules(&report, "n/a "), ["notices-are-readable"], "{report}");
    assert_eq!((gce.launches().len(), gce.paths().len()), (3, 0));
}

#[tokio::test]
async fn an_overlay_passes_over_its_built_in_driver_and_one_rule_can_run_alone() {
    let (ec2, overlay) =
        (Ec2::start(None).await, build_guest("examples/aws-overlay", &["--locked"]));
    ec2.set_page_size(2);
    let class = class("class", "AWS", ec2::provider_spec(json!({})), &ec2::STATIC_KEYS);
    let trial = Trial::new(overlay, &ec2.driver_settings(), &class)
        .arg("-y")
        .arg("--http")
        .arg("--page-size=2");
    let output =
        trial.arg("--rule=initialize-is-repeatable").arg("--rule=listing-is-complete").run().await;
    assert!(
        output.stderr.contains("Tag.1.Key=initialized-by")
            && output.stderr.contains("UserData=[redacted]"),
        "{output:#?}"
    );
    let report = output.success();
    assert_eq!(rules(&report, "pass").len(), 5, "{report}");
    assert_eq!((ec2.instance_count(), ec2.audit.live_count()), (3, 0));
}
