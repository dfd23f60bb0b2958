//! The checker can object. Each test poses as a host that does wrong, next to what would be right.

use rootstock_lifecycle::{Part, Subject, Target};
use rootstock_simulation::prelude::*;

const NODE: &str = "ip-10-0-0-1";
const TRIGGER: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
const MARKED: &str = "machine.sapcloud.io/marked-for-deletion-time";

/// The host brings the object up, and leaves the rest to the test.
fn settled(object: Value) -> World {
    let mut world = World::new();
    world.apply(object);
    world.run(mins(2));
    world.stop_host();
    world
}

fn with_pods(machine: Value) -> World {
    let mut world = settled(machine);
    for name in ["first", "second"] {
        world.apply(pod(name, NODE));
    }
    world
}

fn pool(replicas: u32, strategy: Value) -> World {
    let mut pool = deployment("pool", replicas);
    pool["spec"]["strategy"] = strategy;
    settled(pool)
}

fn rolling(unavailable: impl Into<Value>) -> Value {
    let bounds = json!({"maxSurge": 1, "maxUnavailable": unavailable.into()});
    json!({"type": "RollingUpdate", "rollingUpdate": bounds})
}

fn in_place() -> Value {
    let bounds = json!({"maxSurge": 0, "maxUnavailable": 1, "orchestrationType": "Auto"});
    json!({"type": "InPlaceUpdate", "inPlaceUpdate": bounds})
}

fn of_machine() -> Subject {
    Subject::Machine("m".to_owned())
}

fn of_pool() -> Subject {
    Subject::Deployment("pool".to_owned())
}

trait Pose {
    fn act(&mut self, subject: Subject, action: Action);
    fn edit(&mut self, subject: Subject, kind: Kind, name: &str, patch: Value);
    fn remove(&mut self, subject: Subject, kind: Kind, name: &str);
    fn force_out(&mut self, pod: &str);
    fn set_phase(&mut self, phase: &str);
    fn call(&mut self, subject: Subject, request: driver::Request);
    fn resize(&mut self, size: u32);
    fn only_set(&self) -> String;
    /// The Machine `m` as the driver last got it.
    fn for_driver(&self) -> driver::Machine;
}

impl Pose for World {
    fn act(&mut self, subject: Subject, action: Action) {
        self.run(secs(1));
        self.pose_as_host(subject, action);
        self.run(secs(1));
    }

    fn edit(&mut self, subject: Subject, kind: Kind, name: &str, patch: Value) {
        let part = if patch["status"].is_null() { Part::Main } else { Part::Status };
        let target = Target::of(kind, self.meta(kind, name));
        self.act(subject, Action::Patch { target, part, patch });
    }

    fn remove(&mut self, subject: Subject, kind: Kind, name: &str) {
        let target = Target::of(kind, self.meta(kind, name));
        self.act(subject, Action::Delete { target, version: None, grace_seconds: Some(1) });
    }

    fn force_out(&mut self, pod: &str) {
        self.remove(of_machine(), Kind::Pod, pod);
    }

    fn set_phase(&mut self, phase: &str) {
        let patch = json!({"status": {"currentStatus": {"phase": phase}}});
        self.edit(of_machine(), Kind::Machine, "m", patch);
    }

    fn call(&mut self, subject: Subject, request: driver::Request) {
        let earlier = self.calls(Verb::CreateVm)[0].call().unwrap().clone();
        self.act(subject, Action::Driver(Box::new(driver::Call { request, ..earlier })));
    }

    fn resize(&mut self, size: u32) {
        self.edit(of_pool(), Kind::Set, &self.only_set(), json!({"spec": {"replicas": size}}));
    }

    fn only_set(&self) -> String {
        self.names(Kind::Set).remove(0)
    }

    fn for_driver(&self) -> driver::Machine {
        self.calls(Verb::InitializeVm)[0].machine().unwrap().clone()
    }
}

#[test]
#[should_panic(expected = "breaks bounded-rollout")]
fn a_breach_fails_a_scripted_test() {
    with_pods(machine("m")).force_out("first");
}

#[test]
#[should_panic(expected = "there was none")]
fn so_does_an_expected_breach_that_does_not_come() {
    World::new().expect_breach(Promise::OneVm, "live VMs");
}

#[test]
fn a_node_that_has_recovered_is_not_drained_by_force() {
    let mut world = with_pods(machine("m"));
    world.delete(Kind::Machine, "m");
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(5));
    world.force_out("first");
    world.set_condition(NODE, "Ready", "True");
    world.expect_breach(Promise::BoundedRollout, "second was deleted");
    world.force_out("second");
}

#[test]
fn the_drain_timeout_is_the_machines_own_and_counts_from_its_deletion_not_from_a_cordon() {
    let mut world = with_pods(machine("m").with(json!({"spec": {"drainTimeout": "10m"}})));
    world.patch(Kind::Node, NODE, json!({"spec": {"unschedulable": true}}));
    world.run(hours(3));
    world.delete(Kind::Machine, "m");
    world.run(mins(10) - secs(10));
    world.expect_breach(Promise::BoundedRollout, "first was deleted");
    world.force_out("first");
    world.run(secs(10));
    world.force_out("second");
}

#[test]
fn only_a_true_label_on_a_deleted_machine_forces_its_drain() {
    for (value, is_deleted) in [("false", true), ("true", false)] {
        let mut world = with_pods(machine("m").with(label(keys::FORCE_DELETION, value)));
        if is_deleted {
            world.delete(Kind::Machine, "m");
        }
        world.expect_breach(Promise::BoundedRollout, "first was deleted");
        world.force_out("first");
    }
}

#[test]
fn a_vm_is_not_deleted_under_a_pod_that_is_still_stopping() {
    let mut world = settled(machine("m"));
    world.apply(pod("slow", NODE).with(annotation("stops-in", "25")));
    world.delete(Kind::Machine, "m");
    world.delete(Kind::Pod, "slow");
    world.expect_breach(Promise::BoundedRollout, "under the pod slow");
    world.expect_breach(Promise::LivingNode, "never drained");
    world.call(of_machine(), driver::Request::Delete(world.for_driver()));
}

#[test]
fn a_machine_that_the_autoscaler_named_excuses_a_cut_of_one() {
    let mut world = pool(3, rolling(0));
    let named = world.names(Kind::Machine).remove(0);
    let now = format!("{:.0}", world.now());
    world.patch(Kind::Deployment, "pool", annotation(TRIGGER, format!("{named}~{now}")));
    let mark = annotation(MARKED, now).with(annotation(keys::PRIORITY, "1"));
    world.edit(of_pool(), Kind::Machine, &named, mark);
    world.resize(2);
    world.expect_breach(Promise::BoundedRollout, "to 1 leaves 1 available");
    world.resize(1);
}

#[test]
fn the_host_cannot_name_a_machine_by_itself() {
    let mut world = pool(1, rolling(0));
    let mark = annotation(MARKED, "2030-01-01T00:00:00Z").with(annotation(keys::PRIORITY, "1"));
    world.expect_breach(Promise::BoundedRollout, "had not named it");
    world.edit(of_pool(), Kind::Machine, &world.names(Kind::Machine)[0], mark);
}

#[test]
fn a_cut_keeps_to_a_percentage_rounded_down_and_to_the_bound_of_an_in_place_update() {
    for strategy in [rolling("50%"), in_place()] {
        let mut world = pool(3, strategy);
        world.resize(2);
        world.expect_breach(Promise::BoundedRollout, "leaves 1 available, and 2 must be");
        world.resize(1);
    }
}

#[test]
fn an_in_place_update_selects_no_more_nodes_than_may_be_unavailable() {
    let mut world = pool(3, in_place());
    let (nodes, select) = (world.names(Kind::Node), label(keys::SELECTED_FOR_UPDATE, "true"));
    world.edit(of_pool(), Kind::Node, &nodes[0], select.clone());
    world.expect_breach(Promise::BoundedRollout, "for an update leaves 1 available");
    world.edit(of_pool(), Kind::Node, &nodes[1], select);
}

#[test]
fn a_set_with_machines_in_service_is_not_deleted() {
    let mut world = pool(2, rolling(1));
    world.expect_breach(Promise::BoundedRollout, "to 0 leaves 0 available");
    world.remove(of_pool(), Kind::Set, &world.only_set());
}

#[test]
fn even_a_lone_set_gives_up_only_its_surplus() {
    let mut world = settled(set("pool", 3));
    let (names, subject) = (world.names(Kind::Machine), Subject::Set("pool".to_owned()));
    world.patch(Kind::Set, "pool", json!({"spec": {"replicas": 2}}));
    world.remove(subject.clone(), Kind::Machine, &names[0]);
    world.expect_breach(Promise::BoundedRollout, "leaves its set 1 available of 2");
    world.remove(subject, Kind::Machine, &names[1]);
}

#[test]
fn a_creation_that_landed_late_does_not_widen_the_surge_for_ever() {
    let mut world = World::new();
    world.on(Verb::Create).kind(Kind::Machine).times(1).land_late(secs(1));
    world.apply(deployment("pool", 2));
    world.run(mins(2));
    world.stop_host();
    let set = world.set(&world.only_set());
    let create = |world: &mut World, name: &str| {
        let labels = json!({"metadata": {"labels": set.spec.template.metadata.labels}});
        let target = Target::named(Kind::Machine, "default", name);
        let body = rootstock_lifecycle::Body(machine(name).with(labels));
        world.act(Subject::Set(set.name().to_owned()), Action::Create { target, body });
    };
    create(&mut world, "third");
    world.expect_breach(Promise::BoundedRollout, "one of 4 Machines");
    create(&mut world, "fourth");
}

#[test]
fn an_event_about_an_earlier_wait_does_not_explain_this_one() {
    let mut world = World::new();
    world.cloud.boot_time = mins(3);
    world.apply(machine("m"));
    world.run(mins(5));
    assert!(world.events().iter().any(|event| event.about.name == "m"));
    world.lose_reports();
    world.set_condition(NODE, "DiskPressure", "True");
    world.expect_breach(Promise::NoSilentStall, "no Event says why");
    world.run(mins(3));
}

#[test]
fn a_machine_whose_node_has_recovered_does_not_time_out() {
    let mut world = settled(machine("m"));
    world.set_condition(NODE, "DiskPressure", "True");
    world.set_phase("Unknown");
    world.run(mins(11));
    world.set_condition(NODE, "DiskPressure", "False");
    world.expect_breach(Promise::TwoWitnesses, "neither a timeout nor two witnesses");
    world.set_phase("Failed");
}

#[test]
fn a_vm_that_was_once_called_terminal_is_not_so_for_ever() {
    let mut world = settled(machine("m"));
    for life in [Life::Dead, Life::Stopped] {
        world.cloud.vm_mut("m").life = life;
        world.run(mins(1));
        world.call(of_machine(), driver::Request::Status(world.for_driver()));
    }
    world.expect_breach(Promise::TwoWitnesses, "neither a timeout nor two witnesses");
    world.set_phase("Failed");
}

#[test]
fn no_machine_fails_while_a_watch_is_broken() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.apply(machine("m"));
    world.run(mins(1));
    world.break_watch(Kind::Node);
    world.run(mins(30));
    world.expect_breach(Promise::TwoWitnesses, "while a watch was broken");
    world.set_phase("Failed");
}

#[test]
fn the_initialization_of_a_namesakes_vm_does_not_count() {
    let mut world = settled(machine("m"));
    world.erase(Kind::Machine, "m");
    let vm = world.cloud.add_vm(Flavour::Aws, "m");
    vm.initialized = false;
    let identity = json!({"spec": {"providerID": vm.provider_id}});
    world.apply(machine("m").with(identity));
    world.expect_breach(Promise::InitializedFirst, "never initialized");
    world.set_phase("Pending");
}

#[test]
fn a_machine_is_not_let_go_early_behind_anothers_finalizer() {
    let finalizers = json!({"metadata": {"finalizers": ["theirs"]}});
    let mut world = settled(machine("m").with(finalizers.clone()));
    world.delete(Kind::Machine, "m");
    world.expect_breach(Promise::AlwaysDeletable, "without the driver's last word");
    world.expect_breach(Promise::LivingNode, "was let go");
    world.edit(of_machine(), Kind::Machine, "m", finalizers);
}

#[test]
fn a_repair_lasts_until_the_successor_runs() {
    let member = |name| machine(name).with(label(keys::POOL_LABEL, "pool"));
    let mut world = World::new();
    world.apply(member("first"));
    world.apply(member("m"));
    world.run(mins(2));
    world.cloud.vm_mut("first").cut_off = true;
    world.run(mins(1));
    world.cloud.vm_mut("m").cut_off = true;
    world.run_until(mins(12), |world| world.count(Phase::Failed) == 1);
    world.cloud.launching = Launching::NeverJoins;
    world.apply(member("successor"));
    world.delete(Kind::Machine, "first");
    world.run(mins(2));
    world.expect_breach(Promise::TwoWitnesses, "still waited for successor");
    world.set_phase("Failed");
}

#[test]
fn one_refusal_long_ago_spends_no_retries() {
    let mut world = with_pods(machine("m").with(json!({"spec": {"maxEvictRetries": 2}})));
    world.apply(budget("closed", "first", 0));
    world.delete(Kind::Machine, "m");
    let target = Target::of(Kind::Pod, world.meta(Kind::Pod, "first"));
    world.act(of_machine(), Action::Evict(target));
    world.run(mins(5));
    world.expect_breach(Promise::BoundedRollout, "first was deleted");
    world.force_out("first");
}

#[test]
fn a_drain_that_the_sweep_gave_up_does_not_shorten_its_next() {
    let mut world = with_pods(machine("m"));
    let cordon = |world: &mut World, on: bool| {
        world.edit(Subject::Sweep, Kind::Node, NODE, json!({"spec": {"unschedulable": on}}));
    };
    cordon(&mut world, true);
    world.run(hours(2));
    world.remove(Subject::Sweep, Kind::Pod, "first");
    cordon(&mut world, false);
    cordon(&mut world, true);
    world.expect_breach(Promise::BoundedRollout, "second was deleted");
    world.remove(Subject::Sweep, Kind::Pod, "second");
}

/// Adds old strays, and lists all VMs.
fn list_with(world: &mut World, more: usize) {
    for _ in 0..more {
        let vm = world.cloud.add_vm(Flavour::Aws, &format!("stray-{}", world.cloud.vms.len()));
        (vm.life, vm.launched) = (Life::Stopped, vm.launched - hours(1));
    }
    world.call(Subject::Sweep, driver::Request::List);
}

fn sweep(world: &mut World, name: &str) {
    let provider_id = Some(world.cloud.vm(name).provider_id.clone());
    let stub = driver::Machine { name: name.to_owned(), provider_id, ..Default::default() };
    world.call(Subject::Sweep, driver::Request::Delete(stub));
}

#[test]
fn two_listings_in_a_row_condemn_no_orphan() {
    let mut world = settled(machine("m"));
    list_with(&mut world, 1);
    list_with(&mut world, 0);
    world.expect_breach(Promise::CarefulSweep, "less than a minute apart");
    sweep(&mut world, "stray-1");
}

#[test]
fn the_latest_listing_and_the_number_allowed_decide_whether_orphans_are_few() {
    let mut world = settled(machine("m"));
    world.patch(Kind::Class, "small", annotation(keys::ALLOW_ORPHAN_DELETION, "3"));
    list_with(&mut world, 2);
    world.run(mins(1));
    list_with(&mut world, 1);
    sweep(&mut world, "stray-1");
    list_with(&mut world, 2);
    world.expect_breach(Promise::CarefulSweep, "as one of too many");
    sweep(&mut world, "stray-2");
}

#[test]
fn not_even_a_forced_drain_frees_a_pod_while_its_vm_runs() {
    let mut world = with_pods(machine("m").with(label(keys::FORCE_DELETION, "true")));
    world.delete(Kind::Machine, "m");
    let target = Target::of(Kind::Pod, world.meta(Kind::Pod, "first"));
    world.expect_breach(Promise::LivingNode, "was freed");
    world.act(of_machine(), Action::Delete { target, version: None, grace_seconds: Some(0) });
}

#[test]
fn nothing_under_a_hold_is_deleted() {
    for (kind, holder) in
        [(Kind::Class, Some("small")), (Kind::Node, Some(NODE)), (Kind::Machine, None)]
    {
        let mut world = settled(set("pool", 1));
        let name = world.names(Kind::Machine).remove(0);
        world.patch(kind, holder.unwrap_or(&name), annotation(keys::HOLD, "an incident"));
        world.patch(Kind::Set, "pool", json!({"spec": {"replicas": 0}}));
        world.expect_breach(Promise::Hold, "was deleted under a hold");
        world.remove(Subject::Set("pool".to_owned()), Kind::Machine, &name);
    }
}

#[test]
fn a_requested_machine_goes_only_after_its_successor_has_joined() {
    let mut world = pool(2, rolling(0));
    let name = world.names(Kind::Machine).remove(0);
    world.patch(Kind::Machine, &name, annotation(keys::REPLACE, "a noisy fan"));
    world.expect_breach(Promise::SuccessorFirst, "while only 1 others had joined");
    world.remove(of_pool(), Kind::Machine, &name);
}

#[test]
fn a_set_is_cut_only_within_the_window() {
    let mut world = pool(3, rolling(2));
    world.patch(Kind::Deployment, "pool", annotation(keys::WINDOW, "00:00-00:10"));
    world.resize(2);
    world.run(mins(10));
    world.expect_breach(Promise::Window, "outside the window");
    world.resize(1);
}
