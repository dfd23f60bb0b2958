//! The component against the simulator, without a host to make up for its faults.

use std::io::Write;

use futures::StreamExt;
use rootstock_devcluster::simulator::{Call, Refusal};
use rootstock_sandbox::types::{Deletion, MachineStatus, Progress, StepState, VmState};
use rootstock_tests::ec2::{self, Ec2, Instance, STATIC_KEYS, provider_spec};
use rootstock_tests::harness::*;

use crate::subject::{Subject, machine, refusal, with_id};

const RESOURCE_EXHAUSTED: u32 = 8;
const UNAVAILABLE: u32 = 14;

async fn start(changes: Value) -> (Ec2, Subject) {
    let ec2 = Ec2::start(None).await;
    let aws = Subject::new(&ec2.url(), provider_spec(changes), &STATIC_KEYS).await;
    (ec2, aws)
}

#[test]
fn the_component_fits_a_config_map_and_kubectl_apply() {
    let component = component_bytes("aws");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(&component).unwrap();
    let encoded = gzip.finish().unwrap().len().div_ceil(3) * 4;
    assert!(component.len() <= 1 << 20, "{} bytes", component.len());
    // The rest of the manifest shares the annotation's 256 KiB.
    assert!(encoded + 2048 <= 256 << 10, "{encoded} bytes, gzipped and encoded");
}

#[tokio::test]
async fn a_lost_reply_and_lagging_tags_make_no_second_instance() {
    let (ec2, aws) = start(json!({})).await;
    ec2.inject(Operation::List, Fault::Lag(secs(3600)));
    ec2.inject_times(1, Operation::Launch, Fault::LoseReply);
    let lost = refusal(aws.create(&machine("m"), "first").await);
    assert_eq!((lost.code, lost.nothing_done), (UNAVAILABLE, false));
    let id = ec2.live()[0].provider_id();
    assert_eq!(aws.create(&machine("m"), "first").await.unwrap().provider_id, id);

    let hidden = refusal(aws.create(&machine("m"), "other user data").await);
    assert_eq!((hidden.code, hidden.nothing_done), (UNAVAILABLE, false));
    ec2.mend();
    assert_eq!(aws.create(&machine("m"), "other user data").await.unwrap().provider_id, id);
    assert_eq!(ec2.instance_count(), 1);
}

#[tokio::test]
async fn a_mended_class_whose_launch_is_lost_makes_one_instance_whatever_state_is_left() {
    let (ec2, mut aws) = start(json!({})).await;
    ec2.inject_times(1, Operation::Launch, Fault::Refuse(ec2::no_capacity()));
    let with_state = |data: Option<String>| {
        let mut machine = machine("m");
        machine.state =
            data.map(|data| StepState { operation: "create".into(), data, extensions: Vec::new() });
        machine
    };
    let refused = refusal(aws.create(&machine("m"), "data").await).state;

    aws.class.provider_spec = provider_spec(json!({"machineType": "m6i.large"})).to_string();
    ec2.inject(Operation::List, Fault::Lag(secs(3600)));
    // The instance is made, but the host never hears of that.
    let id = aws.create(&with_state(refused.clone()), "data").await.unwrap().provider_id;
    assert_eq!(aws.create(&with_state(refused.clone()), "data").await.unwrap().provider_id, id);
    for (state, user_data) in [(refused, "other data"), (None, "data"), (None, "other data")] {
        assert!(!refusal(aws.create(&with_state(state), user_data).await).nothing_done);
    }
    assert_eq!(ec2.instance_count(), 1);

    ec2.mend();
    let tags = json!({"kubernetes.io/cluster/renamed": "1", "kubernetes.io/role/node": "1"});
    aws.class.provider_spec = provider_spec(json!({"tags": tags})).to_string();
    assert_eq!(aws.delete(&machine("m")).await, Deletion::Deleted(vec![id]));
}

#[tokio::test]
async fn a_launch_that_died_for_lack_of_capacity_is_reported_and_never_repeated() {
    let (ec2, aws) = start(json!({})).await;
    aws.create(&machine("m"), "data").await.unwrap();
    ec2.terminate(&ec2.live()[0].id, "Server.InsufficientInstanceCapacity");
    let vm = aws.create(&machine("m"), "data").await.unwrap();
    assert_eq!((vm.state, vm.reason_code), (VmState::Terminal, Some(RESOURCE_EXHAUSTED)));
    assert_eq!(ec2.instance_count(), 1);
}

#[tokio::test]
async fn initialization_waits_for_an_invisible_instance_and_then_settles() {
    let interface = |kind, card, prefixes| {
        json!({"subnetID": "subnet-1", "securityGroupIDs": ["sg-1"], "interfaceType": kind,
               "deviceIndex": 0, "networkCardIndex": card, "ipv6PrefixCount": prefixes})
    };
    let interfaces = [interface("efa", 1, 0), interface("interface", 0, 2)];
    let (ec2, aws) = start(json!({"networkInterfaces": interfaces})).await;
    ec2.inject(|_: &_| true, Fault::Lag(secs(3600)));
    let machine = with_id("m", &aws.create(&machine("m"), "data").await.unwrap().provider_id);
    assert!(matches!(aws.initialize(&machine).await, Progress::Again(_)));

    ec2.mend();
    assert!(!aws.status(&machine).await.unwrap().initialized);
    for _ in 0..2 {
        assert_eq!(aws.initialize(&machine).await, Progress::Done);
    }
    let interfaces = ec2.live().remove(0).interfaces;
    let facts: Vec<_> = interfaces.iter().map(|i| (i.source_dest_check, i.ipv6_prefixes)).collect();
    assert_eq!(facts, [(true, 0), (false, 2)]);
    assert!(aws.status(&machine).await.unwrap().initialized);
}

#[tokio::test]
async fn a_thousand_machines_with_or_without_ids_cost_few_calls() {
    let (ec2, aws) = start(json!({})).await;
    let planted: Vec<_> = (0..1000).map(|number| ec2.plant(&format!("m{number}"))).collect();
    for (every_nth_has_id, calls) in [(1, 5), (2, 6), (usize::MAX, 7)] {
        let ask = |(index, instance): (usize, &Instance)| match index % every_nth_has_id {
            0 => with_id(instance.name(), &instance.provider_id()),
            _ => machine(instance.name()),
        };
        let machines: Vec<_> = planted.iter().enumerate().map(ask).collect();
        let before = ec2.calls().len();
        let answers = aws.call().get_machine_status(&aws.class, &machines).await.unwrap();
        assert_eq!(ec2.calls().len() - before, calls);
        for (answer, instance) in answers.iter().zip(&planted) {
            let is_right = matches!(answer, MachineStatus::Found(vm) if vm.provider_id == instance.provider_id());
            assert!(is_right, "{answer:?}");
        }
    }
}

#[tokio::test]
async fn wildcards_in_tags_and_names_match_only_themselves() {
    let tags = json!({"kubernetes.io/cluster/*\\": "<&>", "kubernetes.io/role/nod?": "1"});
    let (ec2, aws) = start(json!({"tags": tags})).await;
    ec2.plant("a-neighbour");
    let id = aws.create(&machine("a*"), "data").await.unwrap().provider_id;
    aws.create(&machine("ab"), "data").await.unwrap();
    assert_eq!(aws.names().await.unwrap(), ["a*", "ab"]);
    assert_eq!(aws.delete(&machine("a*")).await, Deletion::Deleted(vec![id]));
    assert_eq!(ec2.audit.live_count(), 2);
}

#[tokio::test]
async fn a_listing_is_complete_or_an_error() {
    let (ec2, aws) = start(json!({})).await;
    let names: Vec<_> = (0..18).map(|number| format!("m{number}")).collect();
    for name in &names {
        ec2.plant(name);
    }
    ec2.set_page_size(5);
    assert_eq!(aws.names().await.unwrap(), names);
    ec2.inject(|call: &Call| call.page == 3, Fault::Refuse(Refusal::new(500, "InternalError", "")));
    assert_eq!(refusal(aws.names().await).code, UNAVAILABLE);
}

#[tokio::test]
async fn workload_identity_is_exchanged_once_and_again_after_a_refusal() {
    let (ec2, folder) = (Ec2::start(None).await, Scratch::new().unwrap());
    let token = folder.write("token", ec2::WEB_IDENTITY_TOKEN).unwrap();
    let secret =
        [("workloadIdentityTokenFile", token.to_str().unwrap()), ("roleARN", ec2::ROLE_ARN)];
    let mut aws = Subject::new(&ec2.url(), provider_spec(json!({})), &secret).await;
    let ungranted = refusal(aws.names().await);
    assert!(ungranted.message.contains("workloadIdentityTokenFile"), "{}", ungranted.message);

    aws.grants.read_dirs = vec![folder.path().into()];
    aws.create(&machine("m"), "data").await.unwrap();
    assert_eq!(aws.names().await.unwrap(), ["m"]);
    assert_eq!(ec2.count("AssumeRoleWithWebIdentity"), 1);

    ec2.revoke_sessions();
    assert_eq!(aws.names().await.unwrap(), ["m"]);
    assert_eq!(ec2.count("AssumeRoleWithWebIdentity"), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn five_thousand_calls_share_a_small_pool_of_connections() {
    let (ec2, aws) = start(json!({})).await;
    let machine = with_id("m", &ec2.plant("m").provider_id());
    let ask = async |_| assert!(aws.status(&machine).await.is_some());
    futures::stream::iter(0..5000).for_each_concurrent(16, ask).await;
    assert_eq!(ec2.count("DescribeInstances"), 5000);
    assert!(ec2.connections() <= 64, "{} connections", ec2.connections());
}

#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn upstreams_sample_class_validates_and_launches() {
    let text = std::fs::read_to_string(upstream().join("examples/aws/machine-class.yaml")).unwrap();
    let mut spec = serde_saphyr::from_str::<Value>(&text).unwrap()["providerSpec"].take();
    spec["region"] = ec2::REGION.into();
    let ec2 = Ec2::start(None).await;
    let secret = [STATIC_KEYS[0], STATIC_KEYS[1], ("userData", "data")];
    let aws = Subject::new(&ec2.url(), spec, &secret).await;
    let validation = aws.call().validate_class(&aws.class).await.unwrap();
    assert_eq!((validation.errors, validation.warnings), (vec![], vec![]));
    aws.create(&machine("m"), "data").await.unwrap();
    assert_eq!(ec2.live()[0].name(), "m");
}
