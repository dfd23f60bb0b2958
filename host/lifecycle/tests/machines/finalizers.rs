use crate::scenes::*;

fn held(world: &World) -> (bool, bool) {
    (
        world.meta(Kind::Class, "small").has_finalizer(keys::FINALIZER),
        world.meta(Kind::Secret, "cloud").has_finalizer(keys::SECRET_FINALIZER),
    )
}

#[test]
fn a_class_is_held_while_a_machine_uses_it_and_a_secret_while_a_class_names_it() {
    let mut world = World::new();
    world.run(secs(1));
    assert_eq!(held(&world), (false, true));
    world.bring_up(machine("m"));
    assert_eq!(held(&world), (true, true));
    world.delete(Kind::Machine, "m");
    world.run(mins(2));
    assert_eq!(held(&world), (false, true));
    world.patch(Kind::Class, "small", json!({"secretRef": {"name": "another"}}));
    world.run(secs(1));
    assert_eq!(held(&world), (false, false));
}

#[test]
fn nothing_is_launched_before_the_class_is_held() {
    let mut world = World::new();
    world.on(Verb::Patch).kind(Kind::Class).refuse(500, "etcd is full");
    world.apply(machine("m"));
    world.run(mins(2));
    assert!(world.cloud.is_empty());
    world.clear_rules();
    world.until_phase("m", Phase::Pending, secs(15));
}

#[test]
fn the_credentials_secret_is_held_too_and_an_unrelated_one_is_not() {
    let mut world = World::new();
    world.apply(secret("keys"));
    world.apply(secret("unrelated"));
    world.patch(
        Kind::Class,
        "small",
        json!({"credentialsSecretRef": {"name": "keys", "namespace": "default"}}),
    );
    world.run(secs(1));
    assert!(world.meta(Kind::Secret, "keys").has_finalizer(keys::SECRET_FINALIZER));
    assert_eq!(world.versions(Kind::Secret, "unrelated").count(), 1);
}

#[test]
fn deployment_class_and_secret_can_be_deleted_together() {
    for flavour in FLAVOURS {
        let mut world = on(flavour);
        world.apply(deployment("pool", 3));
        world.run(mins(2));
        for (kind, name) in
            [(Kind::Secret, "cloud"), (Kind::Class, "small"), (Kind::Deployment, "pool")]
        {
            world.delete(kind, name);
        }
        world.until_gone(Kind::Secret, "cloud", secs(30));
        assert!(
            world.cloud.is_empty()
                && !world.exists(Kind::Class, "small")
                && world.machines().is_empty()
        );
    }
}

#[test]
fn a_finalizer_that_another_adds_meanwhile_is_not_lost() {
    let mut world = World::new();
    world.run(secs(1));
    world.lag_watch(Kind::Class, secs(5));
    world.patch(Kind::Class, "small", json!({"metadata": {"finalizers": ["theirs"]}}));
    world.bring_up(machine("m"));
    assert_eq!(world.meta(Kind::Class, "small").finalizers, ["theirs", keys::FINALIZER]);
}

#[test]
fn a_deleted_class_is_swept_before_it_is_let_go() {
    let mut world = one_running();
    world.cloud.add_vm(Flavour::Aws, "orphan").cut_off = true;
    world.delete(Kind::Class, "small");
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Class, "small", mins(13));
    assert!(world.cloud.is_empty());
}

#[test]
fn a_deleted_class_is_not_held_for_the_vms_of_other_classes() {
    let mut world = one_running();
    world.apply(class("large"));
    world.bring_up(machine("other").with(spec(json!({"class": {"name": "large"}}))));
    world.delete(Kind::Class, "small");
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Class, "small", secs(30));
    assert!(world.cloud.vm("other").is_live());
}
