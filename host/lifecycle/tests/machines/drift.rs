//! In which fields a Machine differs from its class.

use crate::scenes::*;

fn launched_with(fields: Value) -> World {
    let mut world = World::new();
    edit(&mut world, fields);
    world.bring_up(machine("m"));
    world
}

fn edit(world: &mut World, fields: Value) -> Option<String> {
    world.patch(Kind::Class, "small", json!({"providerSpec": fields}));
    world.run(mins(2));
    Some(world.get(Kind::Machine, "m")?.meta().annotation(keys::DRIFT)?.to_owned())
}

#[test]
fn an_edit_is_shown_by_field_until_it_is_undone() {
    let mut world = launched_with(json!({"image": "1", "disks": [{"size": 1}], "key": "k"}));
    let drift = edit(&mut world, json!({"image": "2", "disks": [{"size": 2}], "key": null}));
    assert_eq!(drift.unwrap(), "disks[0].size, image, key");
    world.restart();
    world.assert_silent_for(mins(10));
    assert_eq!(edit(&mut world, json!({"image": "1", "disks": [{"size": 1}], "key": "k"})), None);
}

#[test]
fn tags_blanks_order_credentials_and_a_new_driver_are_no_drift() {
    let mut world = launched_with(json!({"groups": ["a", "b"]}));
    world.patch(Kind::Secret, "cloud", data("accessKey", "rotated"));
    world.swap_driver("aws");
    assert_eq!(
        edit(&mut world, json!({"groups": ["b", "a"], "key": "", "tags": {"a": "1"}})),
        None
    );
}

#[test]
fn a_change_to_the_vm_is_found_by_asking_the_cloud() {
    let mut world = launched_with(json!({"size": "small"}));
    world.cloud.vm_mut("m").size = "resized by hand".into();
    assert_eq!(edit(&mut world, json!({})).unwrap(), "size");
    world.restart();
    world.assert_silent_for(mins(10));
}

#[test]
fn a_machine_without_records_is_taken_as_it_is_and_shows_later_edits() {
    let mut world = launched_with(json!({"image": "1", "tags": {"a": "1"}}));
    world.stop_host();
    for key in [keys::LAUNCH_FIELDS, keys::LAUNCH_SPEC, keys::TAGS] {
        world.patch(Kind::Machine, "m", annotation(key, Value::Null));
    }
    world.cloud.vm_mut("m").tags.clear();
    world.start_host();
    world.assert_silent_for(mins(10));
    assert_eq!(edit(&mut world, json!({"image": "2"})).unwrap(), "image");
}
