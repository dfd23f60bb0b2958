use crate::deletion::assert_upstream_could_go_on;
use crate::scenes::*;

/// Its pod `guarded` is under a budget that allows nothing while `sibling` is not running.
fn blocked(machine: Value) -> World {
    let mut world = running(machine);
    world.apply(pod("guarded", NODE));
    world.apply(pod("sibling", "elsewhere").with(label("app", "guarded")));
    world.apply(budget("quorum", "guarded", 1));
    world
}

fn forced_deletions(world: &World) -> Vec<&str> {
    let is_forced = |request: &&Request| {
        matches!(request.action, Action::Delete { grace_seconds: Some(0), .. })
    };
    world
        .requests_on(Verb::Delete, Kind::Pod)
        .into_iter()
        .filter(is_forced)
        .map(Request::name)
        .collect()
}

#[test]
fn pods_are_evicted_side_by_side_after_the_cordon_and_awaited() {
    let mut world = one_running();
    for name in ["a", "b", "c"] {
        world.apply(pod(name, NODE).with(annotation("stops-in", "20")));
    }
    world.delete(Kind::Machine, "m");
    world.run_until(secs(1), |world| !world.calls(Verb::Evict).is_empty());
    assert!(world.node(NODE).spec.unschedulable);
    assert_about(world.run_until(secs(30), |world| world.cloud.is_empty()), secs(20));
    assert_eq!((world.calls(Verb::Evict).len(), forced_deletions(&world).len()), (3, 0));
}

#[test]
fn daemon_mirror_and_finished_pods_stay_and_all_others_go() {
    for force in ["True", "False"] {
        let mut world = running(machine("m").with(label(keys::FORCE_DELETION, force)));
        world.apply(pod("daemon", NODE).with(controlled_by("DaemonSet")));
        world.apply(pod("mirror", NODE).with(annotation(keys::MIRROR_POD, "x")));
        world.apply(pod("neighbour", "elsewhere"));
        world.apply(pod("bare", NODE).with(json!({"metadata": {"namespace": "other"}})));
        world.apply(
            pod("scratch", NODE).with(spec(json!({"volumes": [{"name": "tmp", "emptyDir": {}}]}))),
        );
        world.apply(pod("finished", NODE).with(json!({"status": {"phase": "Succeeded"}})));
        world.delete(Kind::Machine, "m");
        world.until_gone(Kind::Machine, "m", secs(5));
        assert_eq!(world.names(Kind::Pod), ["daemon", "finished", "mirror", "neighbour"]);
    }
}

#[test]
fn a_pod_that_lands_in_mid_drain_is_evicted_too() {
    let mut world = one_running();
    world.apply(pod("slow", NODE).with(annotation("stops-in", "20")));
    world.delete(Kind::Machine, "m");
    world.run(secs(10));
    world.apply(pod("late", NODE));
    world.until_gone(Kind::Machine, "m", secs(15));
    assert_eq!(world.all(Kind::Pod).count(), 0);
}

#[test]
fn a_pod_that_outstays_its_grace_period_is_not_waited_for_beyond_the_deadline() {
    let mut world = running(machine("m").with(spec(json!({"drainTimeout": "5m"}))));
    world.apply(pod("stuck", NODE).with(annotation("stops-in", "99999")));
    world.delete(Kind::Machine, "m");
    world.run(mins(2));
    assert_mentions(&world.description("m"), "stuck");
    world.until_gone(Kind::Machine, "m", mins(3) + secs(2));
}

#[test]
fn a_refused_eviction_names_pod_and_budget_and_goes_through_when_the_budget_allows() {
    let mut world = blocked(machine("m"));
    world.delete(Kind::Machine, "m");
    world.run(mins(10));
    assert_mentions(&world.description("m"), "guarded");
    assert_mentions(&world.description("m"), "quorum");
    assert!(world.events().iter().any(|event| event.message.contains("quorum")));
    assert!((10..=31).contains(&world.calls(Verb::Evict).len()));
    assert!(world.writes().len() < world.calls(Verb::Evict).len() + 10);

    world.patch(Kind::Budget, "quorum", spec(json!({"maxUnavailable": 2})));
    world.until_gone(Kind::Machine, "m", secs(4));
    assert_eq!(forced_deletions(&world).len(), 0);
    assert_upstream_could_go_on(&world);
}

#[test]
fn spent_retries_delete_the_pod_and_no_sooner_for_a_budget_that_keeps_changing() {
    let mut world = blocked(machine("m").with(spec(json!({"maxEvictRetries": 3}))));
    for second in 1..50 {
        world.after(secs(second), move |world| {
            world.patch(Kind::Budget, "quorum", annotation("tick", second.to_string()))
        });
    }
    world.delete(Kind::Machine, "m");
    let took = world.until_gone(Kind::Pod, "guarded", secs(65));
    assert!(took >= secs(58), "{took:?}");
    assert_eq!(world.requests_on(Verb::Delete, Kind::Pod).len(), 1);
    assert!(forced_deletions(&world).is_empty(), "it keeps its grace period");
}

#[test]
fn zero_retries_mean_deleting_at_once() {
    let mut world = blocked(machine("m").with(spec(json!({"maxEvictRetries": 0}))));
    world.add_volume("data");
    world.apply(pod("stateful", NODE).with(mounting(&["data"])).with(label("app", "guarded")));
    world.delete(Kind::Machine, "m");
    world.run_until(secs(30), |world| world.names(Kind::Pod) == ["sibling"]);
    world.until_gone(Kind::Machine, "m", secs(30));
}

#[test]
fn a_misconfigured_budget_is_named_and_its_pod_waits_for_the_deadline() {
    let mut world =
        running(machine("m").with(spec(json!({"maxEvictRetries": 2, "drainTimeout": "10m"}))));
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    world.delete(Kind::Machine, "m");
    world.run(mins(1));
    assert_mentions(
        &world.description("m"),
        "pod disruption budget default/strict is misconfigured and requires zero voluntary evictions",
    );
    assert_about(world.until_gone(Kind::Pod, "guarded", mins(10)), mins(9));
}

#[test]
fn the_deadline_counts_from_the_deletion_whatever_the_machines_age_and_across_a_restart() {
    let mut world = blocked(machine("m").with(spec(json!({"drainTimeout": "2m"}))));
    world.run(hours(5));
    world.on(Verb::Evict).slow_reply(secs(10));
    world.after(secs(70), World::restart);
    world.delete(Kind::Machine, "m");
    let took = world.until_gone(Kind::Pod, "guarded", secs(131));
    assert!(took >= secs(119), "{took:?}");
}

#[test]
fn the_force_label_is_read_as_go_reads_a_boolean() {
    for (value, forces) in [
        ("1", true),
        ("t", true),
        ("T", true),
        ("true", true),
        ("True", true),
        ("TRUE", true),
        ("yes", false),
        ("tRUE", false),
        ("", false),
    ] {
        let mut world = blocked(machine("m").with(label(keys::FORCE_DELETION, value)));
        world.delete(Kind::Machine, "m");
        world.run(secs(2));
        assert_eq!(!world.exists(Kind::Machine, "m"), forces, "{value:?}");
        assert_eq!(world.calls(Verb::Evict).is_empty(), forces);
    }
}

#[test]
fn a_force_label_that_comes_late_is_heard_at_once() {
    let mut world = blocked(machine("m"));
    world.delete(Kind::Machine, "m");
    world.run(mins(5) + secs(7));
    world.patch(Kind::Machine, "m", label(keys::FORCE_DELETION, "True"));
    world.until_gone(Kind::Machine, "m", secs(2));
    assert_eq!(forced_deletions(&world), ["guarded"]);
}

#[test]
fn a_node_that_has_been_broken_for_five_minutes_is_drained_by_force_even_if_it_broke_in_mid_drain()
{
    for (kind, status) in [("Ready", "False"), ("Ready", "Unknown"), ("ReadonlyFilesystem", "True")]
    {
        let mut world = blocked(machine("m"));
        world.delete(Kind::Machine, "m");
        world.run(mins(2));
        world.set_condition(NODE, kind, status);
        assert_about(world.until_gone(Kind::Machine, "m", mins(6)), mins(5));
    }
}

#[test]
fn a_node_that_recovers_is_not_drained_by_force() {
    let mut world = blocked(machine("m"));
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(2));
    world.delete(Kind::Machine, "m");
    world.run(mins(2));
    world.set_condition(NODE, "Ready", "True");
    world.run_while(mins(30), |world| world.exists(Kind::Pod, "guarded"));
}

#[test]
fn errors_do_not_hold_up_a_forced_drain_for_more_than_a_minute() {
    for (verb, kind) in [
        (Verb::Delete, Some(Kind::Pod)),
        (Verb::ListPods, None),
        (Verb::PatchStatus, Some(Kind::Node)),
        (Verb::Patch, Some(Kind::Node)),
    ] {
        let mut world = blocked(machine("m").with(label(keys::FORCE_DELETION, "True")));
        world.on(verb).when(move |request| request.kind() == kind).refuse(500, "a webhook is down");
        world.delete(Kind::Machine, "m");
        world.run_until(secs(75), |world| world.cloud.is_empty());
    }
}

#[test]
fn errors_hold_up_an_ordinary_drain_and_are_shown() {
    for verb in [Verb::Evict, Verb::ListPods] {
        let mut world = one_running();
        world.apply(pod("p", NODE));
        world.on(verb).refuse(500, "a webhook is down");
        world.delete(Kind::Machine, "m");
        world.run_while(mins(10), |world| !world.cloud.is_empty());
        assert_mentions(&world.description("m"), "a webhook is down");
        world.clear_rules();
        world.until_gone(Kind::Machine, "m", secs(30));
    }
}

#[test]
fn a_retry_never_hits_a_successor_of_the_pods_name() {
    for force in ["True", "False"] {
        let mut world = blocked(machine("m"));
        world.delete(Kind::Machine, "m");
        world.run(secs(5));
        world.silence_watch(Kind::Pod);
        world.erase(Kind::Budget, "quorum");
        world.erase(Kind::Pod, "guarded");
        world.apply(pod("guarded", "elsewhere"));
        world.patch(Kind::Machine, "m", label(keys::FORCE_DELETION, force));
        world.until_gone(Kind::Machine, "m", mins(2));
        assert!(!world.meta(Kind::Pod, "guarded").is_deleting());
    }
}

#[test]
fn a_pod_that_went_while_the_watch_was_broken_is_not_waited_for() {
    let mut world = one_running();
    world.apply(pod("p", NODE).with(annotation("stops-in", "10")));
    world.delete(Kind::Machine, "m");
    world.run(secs(5));
    world.break_watch(Kind::Pod);
    world.run(secs(10));
    world.relist(Kind::Pod);
    world.until_gone(Kind::Machine, "m", mins(1));
}

#[test]
fn many_blocked_drains_cost_a_bounded_rate_and_hold_up_nothing_else() {
    let mut world = World::new();
    for number in 0..50 {
        world.apply(machine(&format!("m{number}")));
    }
    world.run(mins(1));
    world.apply(budget("strict", "guarded", 0));
    world.apply(
        budget("second", "guarded", 0)
            .with(spec(json!({"selector": {"matchLabels": {"twice": "yes"}}}))),
    );
    for name in world.names(Kind::Machine) {
        let twice = label("twice", if name == "m0" { "yes" } else { "no" });
        world.apply(
            pod(&format!("on-{name}"), world.node_of(&name).name())
                .with(label("app", "guarded"))
                .with(twice),
        );
        world.delete(Kind::Machine, &name);
    }
    world.run(mins(2));
    world.forget();
    world.run(mins(5));
    let per_node_and_minute = world.requests().len() / 50 / 5;
    assert!(per_node_and_minute <= 7, "{per_node_and_minute}");
    for (name, part) in
        [("m0", "on-m0"), ("m0", "strict"), ("m0", "second"), ("m1", "on-m1"), ("m1", "strict")]
    {
        assert_mentions(&world.description(name), part);
    }
    world.bring_up(machine("newcomer"));
}

#[test]
fn every_wave_of_newcomers_is_evicted() {
    let mut world = one_running();
    for wave in 0..8 {
        let newcomer = pod(&format!("p{wave}"), NODE).with(annotation("stops-in", "20"));
        world.after(secs(15 * wave), |world| world.apply(newcomer));
    }
    world.run(secs(1));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(10));
    assert_eq!(world.calls(Verb::Evict).len(), 8);
}

#[test]
fn a_finished_pod_holds_no_drain() {
    let mut world = one_running();
    let finished = json!({"metadata": {"finalizers": ["example.test/logs"]}, "status": {"phase": "Succeeded"}});
    world.apply(pod("done", NODE).with(finished));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(10));
}

#[test]
fn the_api_servers_throttling_uses_up_no_retries_of_a_pod_with_a_budget() {
    let mut world = running(machine("m").with(spec(json!({"maxEvictRetries": 2}))));
    world.apply(pod("guarded", NODE));
    world.apply(budget("loose", "guarded", 1));
    world.on(Verb::Evict).refuse(429, "Too many requests, please try again later.");
    world.delete(Kind::Machine, "m");
    world.run_while(mins(30), |world| world.exists(Kind::Pod, "guarded"));
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", mins(1));
}

#[test]
fn a_cut_off_pod_keeps_its_name_until_its_vm_has_ended() {
    let mut world = one_running();
    world.apply(pod("db-0", NODE).with(controlled_by("StatefulSet")));
    world.cloud.vm_mut("m").cut_off = true;
    world.run(mins(7));
    world.on(Verb::DeleteVm).fail(Code::Unavailable, "try later");
    world.delete(Kind::Machine, "m");
    world.run_while(mins(10), |world| world.exists(Kind::Pod, "db-0"));
    world.restart();
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", mins(1));
    assert_eq!(world.requests_on(Verb::Delete, Kind::Pod).len(), 1);
}

#[test]
fn a_wait_that_the_api_server_asks_for_is_kept() {
    for (verb, kind) in [(Verb::Evict, Kind::Pod), (Verb::Patch, Kind::Node)] {
        let mut world = one_running();
        world.apply(pod("web", NODE));
        world.on(verb).kind(kind).times(1).ask_to_wait(secs(45));
        world.delete(Kind::Machine, "m");
        world.until_gone(Kind::Machine, "m", mins(2));
        let tries = world.requests_on(verb, kind);
        assert_about(tries[1].sent.duration_since(tries[0].sent).unsigned_abs(), secs(45));
    }
}
