//! Notices, drift and the tags of live instances.

use jiff::Timestamp;
use rootstock_devcluster::simulator::Refusal;
use rootstock_sandbox::types::Progress;
use rootstock_tests::ec2::{Ec2, Omen, STATIC_KEYS, provider_spec};
use rootstock_tests::harness::*;

use crate::subject::{Subject, machine, with_id};

async fn subject(ec2: &Ec2, changes: Value) -> Subject {
    Subject::new(&ec2.url(), provider_spec(changes), &STATIC_KEYS).await
}

fn denied() -> Fault {
    Fault::Refuse(Refusal::new(403, "UnauthorizedOperation", "not you"))
}

#[tokio::test]
async fn only_what_is_ahead_is_a_notice_and_only_an_end_has_a_deadline() {
    let ec2 = Ec2::start(None).await;
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    let event = |code, description| Omen::Event { code, description, not_before: now + secs(9000) };
    let cases = [
        (event("instance-retirement", "degraded hardware"), Some(Some(9000))),
        (event("system-reboot", "an update"), Some(None)),
        (event("instance-stop", "[Completed] degraded hardware"), None),
        (event("instance-stop", "[Canceled] degraded hardware"), None),
        (Omen::Impaired { since: now - secs(600) }, Some(None)),
        (Omen::Impaired { since: now + secs(600) }, None),
        (Omen::SpotReclaim { marked: now }, Some(Some(120))),
    ];
    let aws = subject(&ec2, json!({"spotPrice": ""})).await;
    for (number, (omen, expected)) in cases.into_iter().enumerate() {
        let instance = ec2.plant(&format!("m-{number}"));
        ec2.change(&instance.id, |it| it.omen = Some(omen.clone()));
        let notices = aws.call().list_notices(&aws.class).await.unwrap().notices;
        let notice = notices.iter().find(|it| it.provider_id == instance.provider_id());
        let ahead = notice.map(|it| it.deadline.map(|time| time as i64 - now.as_second()));
        assert_eq!(ahead, expected, "{omen:?}");
    }

    ec2.inject("DescribeInstanceStatus", denied());
    let listing = aws.call().list_notices(&aws.class).await.unwrap();
    assert_eq!(listing.notices.len(), 1);
    assert_eq!(listing.refusals[0].message, "the right ec2:DescribeInstanceStatus is missing");
}

#[tokio::test]
async fn tags_reach_the_parts_that_the_class_made_and_spare_those_of_ownership_and_of_others() {
    let ec2 = Ec2::start(None).await;
    let mut spec = provider_spec(json!({}));
    spec["tags"]["old"] = json!("1");
    let id =
        subject(&ec2, spec.clone()).await.create(&machine("m"), "boot").await.unwrap().provider_id;
    let before = ec2.live().remove(0);
    ec2.change(&before.id, |instance| {
        instance.tags.insert("backup".into(), "theirs".into());
        instance.volumes.insert(format!("vol-{}-1", &before.id[2..]), "/dev/xvdaa".into());
        instance.attach(0, 1, "interface");
    });

    spec["tags"].as_object_mut().unwrap().remove("old");
    spec["tags"]["new"] = json!("a & b");
    spec["tags"]["kubernetes.io/cluster/another"] = json!("1");
    let (aws, dropped) =
        (subject(&ec2, spec).await, ["old", "Name", "kubernetes.io/role/node"].map(String::from));
    let progress = aws.call().set_tags(&aws.class, &with_id("m", &id), &dropped).await.unwrap();
    let (after, mut expected) = (ec2.instance(&before.id), before.tags);
    expected.remove("old");
    expected.extend([("new".into(), "a & b".into()), ("backup".into(), "theirs".into())]);
    assert_eq!((progress, after.tags), (Progress::Done, expected));
    let own = [&before.interfaces[0].id, before.volumes.keys().next().unwrap()];
    assert_eq!(Vec::from_iter(after.part_tags.keys()), own);
    assert!(after.part_tags.values().all(|tags| tags["new"] == "a & b"));
}

#[tokio::test]
async fn drift_is_named_by_field_and_a_moving_image_name_is_none() {
    let ec2 = Ec2::start(None).await;
    let id =
        subject(&ec2, json!({})).await.create(&machine("m"), "boot").await.unwrap().provider_id;
    let cases = [
        (json!({}), vec![]),
        (json!({"ami": "resolve:ssm:/images/latest"}), vec![]),
        (json!({"ami": "ami-00000002", "machineType": "m6.large"}), vec!["ami", "machineType"]),
    ];
    for (changes, expected) in cases {
        let vm = subject(&ec2, changes).await.status(&with_id("m", &id)).await.unwrap();
        let drift = vm.extensions.iter().filter(|(key, _)| key == "drift").map(|(_, it)| it);
        assert_eq!(Vec::from_iter(drift), expected);
    }
}

#[tokio::test]
async fn a_missing_right_gets_one_warning_and_a_retirement_a_successor() {
    let world = World::new().await;
    let ec2 = Ec2::for_world(&world).await;
    ec2.class(&world, "small", json!({"spotPrice": ""})).await;
    ec2.inject("DescribeSpotInstanceRequests", denied());
    world.deployment("pool", "small", 1).await;
    let _host = world.host().flag("cloud-check-period", "1s").start().await;
    world.until_running(1).await;
    until("it is asked again", async || ec2.count("DescribeSpotInstanceRequests") > 2).await;

    let (old, not_before) = (ec2.live().remove(0), Timestamp::now() + secs(86_400));
    let omen = Omen::Event { code: "instance-retirement", description: "degraded", not_before };
    ec2.change(&old.id, |instance| instance.omen = Some(omen));
    world.until_gone(Kind::Machine, old.name()).await;
    assert_eq!(phase(&world.list(Kind::Machine).await[0]), "Running");
    let [warning] = &world.events("small").await[..] else { panic!("not one Event") };
    assert!(text(&warning["message"]).contains("ec2:DescribeSpotInstanceRequests"));
    assert_eq!(warning["count"], 1);
}
