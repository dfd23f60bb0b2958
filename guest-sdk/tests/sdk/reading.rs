//! Lenient JSON and validation.

use std::collections::BTreeMap;

use rootstock_guest_sdk::{Class, Code, Machine, Operation, Problem, Validation, json};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    machine_type: String,
    public: Option<bool>,
    disks: Vec<Disk>,
    tags: BTreeMap<String, String>,
    extra: Value,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Disk {
    size: i32,
}

fn read(value: Value) -> json::Reading<Spec> {
    json::read_value(&value, "spec")
}

fn lines(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(Problem::to_string).collect()
}

#[test]
fn field_names_match_in_any_case_but_map_keys_keep_theirs() {
    let spec = json!({"MACHINETYPE": "a", "Disks": [{"Size": 20.0}], "tags": {"K": "1", "k": "2"}});
    let spec = read(spec).into_result().unwrap();
    assert_eq!((&*spec.machine_type, spec.disks[0].size, spec.tags.len()), ("a", 20, 2));
}

#[test]
fn of_two_spellings_the_exact_one_wins_with_a_warning() {
    let reading = read(json!({"MachineType": "a", "machineType": "b"}));
    assert_eq!(
        lines(&reading.warnings),
        ["spec.MachineType: ignored, because machineType is also set"]
    );
    assert_eq!(reading.into_result().unwrap().machine_type, "b");
}

#[test]
fn null_is_absent_in_a_struct_and_empty_elsewhere() {
    assert_eq!(read(Value::Null).into_result().unwrap(), Spec::default());
    let spec = json!({"public": null, "machineType": null, "disks": [null], "tags": {"a": null}});
    let spec = read(spec).into_result().unwrap();
    assert_eq!((spec.public, spec.disks[0].size, &*spec.tags["a"]), (None, 0, ""));
}

#[test]
fn every_value_of_the_wrong_type_is_named() {
    let disks = json!([{"size": "20"}, {"size": 1.5}, {"size": 1u64 << 31}, 7]);
    let reading = read(json!({"disks": disks, "public": "yes", "tags": {"a/b": 1}}));
    let expected = [
        "spec.disks[0].size: must be a whole number, not a string",
        "spec.disks[1].size: must be a whole number, not 1.5",
        "spec.disks[2].size: must be from -2147483648 to 2147483647, not 2147483648",
        "spec.disks[3]: must be an object, not 7",
        "spec.public: must be true or false, not a string",
        "spec.tags[a/b]: must be a string, not 1",
    ];
    assert_eq!(lines(&reading.errors), expected);
    assert_eq!(reading.into_result().unwrap_err().code, Code::InvalidArgument);
}

#[test]
fn an_unknown_field_is_a_warning_with_the_nearest_name_if_one_is_near() {
    let reading = read(json!({"machinTyp": "a", "qqq": 1, "extra": {"Any": [null]}}));
    let expected = [
        "spec.machinTyp: unknown field, ignored; did you mean machineType?",
        "spec.qqq: unknown field, ignored",
    ];
    assert_eq!(lines(&reading.warnings), expected);
    assert_eq!(reading.into_result().unwrap().extra, json!({"Any": [null]}));
}

#[test]
fn a_missing_field_has_its_whole_path() {
    #[derive(Debug, Deserialize)]
    struct Named {
        #[serde(rename = "name")]
        _name: String,
    }
    let reading = json::read::<Vec<Named>>(br#"[{"name": "a"}, {"name": null}]"#, "reply");
    assert_eq!(lines(&reading.errors), ["reply[1].name: is required"]);
}

#[test]
fn broken_deep_and_hugely_wrong_documents_get_bounded_errors() {
    for text in ["{".into(), "[".repeat(100_000)] {
        assert!(json::read::<Spec>(text.as_bytes(), "spec").errors[0].message.contains("not JSON"));
    }
    assert_eq!(read(json!({"disks": vec![1; 10_000]})).errors.len(), 100);
}

#[test]
fn a_field_of_the_wrong_type_is_not_also_called_missing() {
    let mut validation = Validation::new();
    let spec: Spec = validation.read_spec(&Class::new("c", json!({"machineType": 1}))).unwrap();
    validation.require("providerSpec.machineType", &spec.machine_type);
    validation.require("providerSpec.machineTypeAlias", "");
    let paths: Vec<_> = validation.errors.iter().map(|problem| &problem.path).collect();
    assert_eq!(paths, ["providerSpec.machineType", "providerSpec.machineTypeAlias"]);
}

#[test]
fn the_first_secret_key_with_text_counts_and_no_value_is_printed() {
    let class = Class::new("c", "{}").with_secret("a", " \n").with_secret("b", " hush\n");
    assert_eq!(class.secret.require(&["a", "b"]), Ok("hush"));
    assert_eq!(class.secret.require(&["a"]).unwrap_err().message, "secret.a: is required");
    assert!(!format!("{class:?}").contains("hush"));
}

#[test]
fn state_of_another_step_or_shape_is_no_state() {
    let machine = Machine::new("m").with_state(Operation::Create, Some("[1]".into()));
    assert_eq!(machine.state_from(Operation::Create), Some(vec![1]));
    assert_eq!(machine.state_from::<Vec<i32>>(Operation::Delete), None);
    assert_eq!(machine.state_from::<Disk>(Operation::Create), None);
}

#[test]
fn a_near_miss_of_an_unset_field_is_an_error_of_the_class_and_of_nothing_else() {
    let judge = |spec: Value| {
        let (class, mut validation) = (Class::new("c", spec), Validation::new());
        assert!(validation.read_spec::<Spec>(&class).is_some() && class.spec::<Spec>().is_ok());
        (lines(&validation.errors), validation.warnings.len())
    };
    for (slip, meant) in [
        ("pubilc", "public"),
        ("Publik", "public"),
        ("disk", "disks"),
        ("machine_type", "machineType"),
        ("machinTyp", "machineType"),
    ] {
        let error = format!("providerSpec.{slip}: unknown field; did you mean {meant}?");
        assert_eq!(judge(json!({slip: true, meant: null})), (vec![error], 0));
    }
    assert_eq!(judge(json!({"disks": [{"size": 1}, {"szie": 1}]})).0.len(), 1);
    for harmless in [
        json!({"pubilc": true, "PUBLIC": false}),
        json!({"machineImage": "a"}),
        json!({"kind": "a"}),
    ] {
        assert_eq!(judge(harmless), (vec![], 1));
    }
}
