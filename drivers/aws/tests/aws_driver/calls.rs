//! Which requests each call makes, and what it concludes.

use std::time::Duration;

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{
    Code, DeleteStep, Deletion, Driver, Launch, Machine, Operation, Progress, VmState,
    testing::TestHost,
};
use serde_json::{Value, json};

use crate::script::*;

const MODIFY: &str = "ModifyNetworkInterfaceAttribute";

fn deleted(ids: &[&str]) -> DeleteStep {
    DeleteStep::deleted(ids.iter().map(|id| format!("aws:///eu-west-1/{id}")).collect())
}

fn two_interfaces(prefixes: u32) -> Value {
    let interface = |device| {
        json!({"subnetID": "s", "securityGroupIDs": ["g"], "deviceIndex": device,
               "ipv6PrefixCount": prefixes})
    };
    json!({"srcAndDstChecksEnabled": false, "networkInterfaces": [interface(3), interface(0)]})
}

#[test]
fn once_the_image_is_known_an_instances_life_costs_three_requests() {
    let (host, class) = (TestHost::new(), class(json!({"srcAndDstChecksEnabled": false})));
    host.image();
    for _ in 0..2 {
        host.reply("RunInstances", &instance("i-1", "m", &interfaces(&[(0, true, 0)])));
        host.reply(MODIFY, "").reply("TerminateInstances", "");
        let step = host.launch(&class, &Machine::new("m")).unwrap();
        let vm = step.vm.unwrap();
        assert_eq!((step.progress, vm.node_name, vm.initialized), (Progress::Done, None, false));
        let machine = with_id("i-1").with_state(Operation::Create, step.state);
        assert_eq!(
            Aws::initialize(&host.context(), &class, &machine).unwrap().progress,
            Progress::Done
        );
        assert_eq!(Aws::delete(&host.context(), &class, &machine), Ok(deleted(&["i-1"])));
    }
    assert_eq!(host.requests().len(), 1 + 2 * 3);
}

#[test]
fn create_adopts_an_instance_of_that_name() {
    let host = TestHost::new();
    host.page(&[instance("i-1", "m", "<privateDnsName>ip-1</privateDnsName>")], "");
    let step =
        Aws::create(&host.context(), &class(json!({})), &Machine::new("m"), &Launch::new("x"));
    assert_eq!(step.unwrap().vm.unwrap().node_name.unwrap(), "ip-1");
}

#[test]
fn a_machine_with_an_id_is_never_launched_whatever_its_class_has_become() {
    let (host, class) = (TestHost::new(), class(json!({"ami": 7})));
    host.page(&[], "").page(&[instance("i-1", "m", "")], "");
    let progress = || host.launch(&class, &with_id("i-1")).unwrap().progress;
    assert!(matches!([progress(), progress()], [Progress::Again(_), Progress::Done]));
}

#[test]
fn prefixes_are_counted_afresh_and_only_the_shortfall_is_assigned() {
    let (host, class) = (TestHost::new(), class(two_interfaces(2)));
    host.image()
        .reply("RunInstances", &instance("i-1", "m", &interfaces(&[(0, true, 0), (3, true, 0)])));
    let state = host.launch(&class, &Machine::new("m")).unwrap().state;

    host.page(
        &[instance("i-1", "m", &interfaces(&[(0, false, 5), (3, false, 1), (7, true, 0)]))],
        "",
    );
    host.reply("AssignIpv6Addresses", "");
    let machine = with_id("i-1").with_state(Operation::Create, state);
    assert_eq!(
        Aws::initialize(&host.context(), &class, &machine).unwrap().progress,
        Progress::Done
    );
    let form = host.forms().pop().unwrap();
    assert_eq!((&*form["NetworkInterfaceId"], &*form["Ipv6PrefixCount"]), ("eni-3", "1"));
}

#[test]
fn state_about_another_instance_is_not_used() {
    let (host, class) = (TestHost::new(), class(json!({"srcAndDstChecksEnabled": false})));
    host.image().reply("RunInstances", &instance("i-1", "m", &interfaces(&[(0, false, 0)])));
    let state = host.launch(&class, &Machine::new("m")).unwrap().state;
    let machine = with_id("i-2").with_state(Operation::Create, state);
    let step = Aws::initialize(&host.page(&[], "").context(), &class, &machine).unwrap();
    assert!(matches!(step.progress, Progress::Again(_)));
}

#[test]
fn a_missing_interface_is_awaited_only_while_the_instance_is_young() {
    let (host, class) = (TestHost::new(), class(two_interfaces(0)));
    let is_done = |interfaces: String| {
        let page = [instance("i-1", "m", &interfaces)];
        let context = host.page(&page, "").page(&page, "").context();
        let step = Aws::initialize(&context, &class, &with_id("i-1")).unwrap();
        let vm = Aws::status(&context, &class, &with_id("i-1")).unwrap().unwrap();
        assert_eq!(vm.initialized, step.progress == Progress::Done);
        vm.initialized
    };
    assert!(!is_done(interfaces(&[(0, false, 0)])));
    host.advance(Duration::from_mins(6));
    assert!(!is_done(interfaces(&[])));
    assert!(is_done(interfaces(&[(0, false, 0)])));
}

#[test]
fn an_interface_that_is_not_visible_yet_is_tried_again() {
    let (host, class) = (TestHost::new(), class(json!({"srcAndDstChecksEnabled": false})));
    host.page(&[instance("i-1", "m", &interfaces(&[(0, true, 0)]))], "");
    host.refuse(400, "InvalidNetworkInterfaceID.NotFound");
    let step = Aws::initialize(&host.context(), &class, &with_id("i-1")).unwrap();
    assert!(matches!(step.progress, Progress::Again(_)));
}

#[test]
fn only_shutting_down_and_terminated_are_terminal() {
    for (name, expected) in [
        ("pending", VmState::Starting),
        ("running", VmState::Running),
        ("something-new", VmState::Running),
        ("stopping", VmState::Stopped),
        ("stopped", VmState::Stopped),
        ("shutting-down", VmState::Terminal),
        ("terminated", VmState::Terminal),
    ] {
        let host = TestHost::new();
        let state = format!("<instanceState><name>{name}</name></instanceState>");
        let context = host.page(&[instance("i-1", "m", &state)], "").context();
        let vm = Aws::status(&context, &class(json!({})), &with_id("i-1")).unwrap();
        assert_eq!(vm.unwrap().state, expected);
    }
}

#[test]
fn each_machine_of_a_batch_gets_its_own_answer() {
    let host = TestHost::new();
    host.page(&[instance("i-1", "x", "")], "");
    host.page(
        &[instance("i-2", "twin", ""), instance("i-3", "twin", ""), instance("i-4", "a", "")],
        "",
    );
    let malformed = Machine::new("m").with_provider_id("i-1");
    let named = ["twin", "a", "gone"].map(Machine::new);
    let machines = [&[with_id("i-9"), with_id("i-1"), malformed], &named[..]].concat();
    let answers = Aws::statuses(&host.context(), &class(json!({})), &machines).unwrap();

    assert_eq!(answers[3].as_ref().unwrap_err().provider_ids.len(), 2);
    let brief = answers.into_iter().map(|answer| match answer {
        Ok(vm) => Ok(vm.map(|vm| vm.provider_id.replace("aws:///eu-west-1/", ""))),
        Err(error) => Err(error.code),
    });
    let found = |id: &str| Ok(Some(id.to_owned()));
    let expected = [
        Ok(None),
        found("i-1"),
        Err(Code::InvalidArgument),
        Err(Code::OutOfRange),
        found("i-4"),
        Ok(None),
    ];
    assert_eq!(brief.collect::<Vec<_>>(), expected);
}

#[test]
fn a_zones_outage_leaves_only_its_own_instances_and_names_in_doubt() {
    let (host, class) = (TestHost::new(), class(json!({})));
    let [a, c] = ["i-1", "i-3"].map(|id| [instance(id, "m", "")]);
    host.refuse(503, "Unavailable").refuse(400, "InvalidInstanceID.NotFound").page(&a, "");
    host.refuse(400, "InvalidInstanceID.NotFound").refuse(400, "InvalidInstanceID.NotFound");
    host.page(&c, "").refuse(503, "Unavailable");
    let machines = [with_id("i-1"), with_id("i-2"), with_id("i-3"), Machine::new("new")];
    let answers = Aws::statuses(&host.context(), &class, &machines).unwrap();
    let brief: Vec<_> = answers
        .into_iter()
        .map(|it| it.map(|vm| vm.is_some()).map_err(|error| error.code))
        .collect();
    assert_eq!(brief, [Ok(true), Ok(false), Ok(true), Err(Code::Unavailable)]);
    let asked = |form: &std::collections::BTreeMap<String, String>| {
        assert_eq!(form.get("MaxResults"), None);
        form.values().filter(|value| value.starts_with("i-")).cloned().collect::<String>()
    };
    assert_eq!(
        host.forms()[1..6].iter().map(asked).collect::<Vec<_>>(),
        ["i-1i-2i-3", "i-1", "i-2i-3", "i-2", "i-3"]
    );

    host.refuse(503, "Unavailable").refuse(503, "Unavailable").refuse(503, "RequestLimitExceeded");
    let status = || Aws::status(&host.context(), &class, &with_id("i-4")).unwrap_err();
    assert_eq!([status().throttled, status().throttled], [false, true]);
}

#[test]
fn status_and_delete_by_id_need_only_region_and_credentials() {
    let host = TestHost::new();
    let mut class = class(json!({})).with_secret("userData", "");
    class.provider_spec =
        json!({"region": "eu-west-1", "tags": 7, "networkInterfaces": 7}).to_string();
    host.page(&[instance("i-1", "m", "")], "").reply("TerminateInstances", "");
    assert!(Aws::status(&host.context(), &class, &with_id("i-1")).unwrap().is_some());
    assert_eq!(Aws::delete(&host.context(), &class, &with_id("i-1")), Ok(deleted(&["i-1"])));
}

#[test]
fn an_instance_of_another_region_is_never_taken_for_gone() {
    for (place, is_elsewhere) in
        [("us-east-1/", true), ("us-east-1a/", true), ("eu-west-1b/", false), ("", false)]
    {
        let (host, class) = (TestHost::new(), class(json!({})));
        let machine = Machine::new("m").with_provider_id(format!("aws:///{place}i-1"));
        host.page(&[], "").refuse(400, "InvalidInstanceID.NotFound");
        let status = Aws::status(&host.context(), &class, &machine);
        let deletion = Aws::delete(&host.context(), &class, &machine);
        if is_elsewhere {
            for error in [status.unwrap_err(), deletion.unwrap_err()] {
                assert_eq!(error.code, Code::InvalidArgument);
                assert!(error.message.contains("providerSpec.region"), "{error:?}");
            }
        } else {
            assert!(status.unwrap().is_none());
            assert_eq!(deletion, Ok(DeleteStep::nothing_found()));
        }
    }
}

#[test]
fn a_refused_termination_stands_only_if_a_lookup_does_not_show_the_instance_gone() {
    let (host, class) = (TestHost::new(), class(json!({})));
    let deny = || host.refuse(403, "UnauthorizedOperation");
    let delete =
        || Aws::delete(&host.context(), &class, &with_id("i-1")).map_err(|error| error.code);
    deny().page(&[], "");
    assert_eq!(delete(), Ok(DeleteStep::nothing_found()));
    deny().page(
        &[instance("i-1", "m", "<instanceState><name>terminated</name></instanceState>")],
        "",
    );
    assert_eq!(delete(), Ok(deleted(&["i-1"])));
    deny().page(&[instance("i-1", "m", "")], "");
    assert_eq!(delete(), Err(Code::PermissionDenied));
    deny().refuse(403, "UnauthorizedOperation");
    assert_eq!(delete(), Err(Code::PermissionDenied));
    host.refuse(503, "RequestLimitExceeded");
    assert_eq!(delete(), Err(Code::Unavailable));
}

#[test]
fn delete_without_an_id_ends_every_instance_of_the_name_or_else_of_the_token() {
    let (host, machine) = (TestHost::new(), Machine::new("m"));
    let class = class(json!({"tags": {CLUSTER: 1, ROLE: true}}));
    let delete = || Aws::delete(&host.context(), &class, &machine).unwrap();
    host.page(
        &[instance("i-1", "m", ""), instance("i-2", "m", ""), instance("i-3", "other", "")],
        "",
    );
    host.reply("TerminateInstances", "").reply("TerminateInstances", "");
    assert_eq!(delete(), deleted(&["i-1", "i-2"]));

    let tokened =
        [instance("i-4", "", &format!("<clientToken>{}</clientToken>", machine.idempotency_key))];
    host.page(&[], "").page(&tokened, "").refuse(400, "InvalidInstanceID.NotFound");
    assert!(matches!(delete().progress, Deletion::Again(_)));
    host.page(&[], "").page(&tokened, "").reply("TerminateInstances", "");
    assert_eq!(delete(), deleted(&["i-4"]));
    host.page(&[], "").page(&[], "");
    assert_eq!(delete(), DeleteStep::nothing_found());
}

#[test]
fn a_listing_passes_empty_pages_and_leaves_out_repeated_nameless_and_foreign_instances() {
    let host = TestHost::new();
    let foreign = instance("i-3", "f", "").replace(CLUSTER, "kubernetes.io/cluster/c2");
    host.page(&[instance("i-1", "a", "")], "1").page(&[], "2");
    host.page(
        &[
            instance("i-1", "a", ""),
            instance("i-2", "", ""),
            foreign,
            instance("i-4", "b&amp;&#99;", ""),
        ],
        "",
    );
    let listed = Aws::list(&host.context(), &class(json!({}))).unwrap();
    assert_eq!(listed.iter().map(|each| &each.machine_name).collect::<Vec<_>>(), ["a", "b&c"]);
    assert_eq!(listed[0].created_at, Some(host.context().now()));
    assert_eq!(host.forms()[2]["NextToken"], "2");
}

#[test]
fn a_listing_that_goes_in_circles_fails() {
    let host = TestHost::new();
    host.page(&[], "1").page(&[], "2").page(&[], "1");
    assert!(Aws::list(&host.context(), &class(json!({}))).is_err());
    assert_eq!(host.actions(), ["DescribeInstances"; 3]);
}

#[test]
fn volume_ids() {
    let in_tree = |id| json!({"awsElasticBlockStore": {"volumeID": id}});
    let csi = |driver, handle| json!({"csi": {"driver": driver, "volumeHandle": handle}});
    let id = |spec| Aws::volume_id(&class(json!({})), &spec);
    for spec in ["vol-1", "aws://eu-west-1a/vol-1", "aws:///vol-1"].map(in_tree) {
        assert_eq!(id(spec).unwrap(), "vol-1");
    }
    assert_eq!(id(csi("ebs.csi.aws.com", "vol-2")).unwrap(), "vol-2");
    let others = [csi("ebs.csi.aws.com", ""), csi("efs.csi.aws.com", "fs-1"), json!(7)];
    for spec in others.into_iter().chain(["aws:///disk-1", "aws://z/vol-1/x"].map(in_tree)) {
        assert_eq!(id(spec), None);
    }
}
