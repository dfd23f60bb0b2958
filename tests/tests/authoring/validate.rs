//! `rootstock validate`.

use std::process::Command;

use rootstock_tests::ec2::provider_spec;
use rootstock_tests::harness::*;

use crate::rootstock;

/// An AWS class that has one error, `MISSING_AMI`, which shows that it was read to its end.
const CLASS: &str = "\
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata: {name: one, namespace: pool}
provider: aws  # in any case
secretRef: {name: keys, namespace: pool}
providerSpec:
  region: eu-west-1
  machineType: m5.large
  iam: {name: workers}
  srcAndDstChecksEnabled: no
  blockDevices:
    - {deviceName: /root, ebs: &disk {volumeSize: 20, volumeType: gp3}}
    - {deviceName: /dev/sdb, ebs: {<<: *disk, encrypted: true}}
  networkInterfaces: [{subnetID: s, securityGroupIDs: [g]}]
  tags: {kubernetes.io/cluster/c: '1', kubernetes.io/role/node: ü}
";
const MISSING_AMI: &str = "MachineClass pool/one: error: providerSpec.ami: is required";

async fn validate(files: &[(&str, Vec<u8>)]) -> Output {
    let folder = Scratch::new().unwrap();
    let mut arguments = vec!["validate", "-f"];
    for (name, contents) in files {
        folder.write(name, contents).unwrap();
        arguments.push(name);
    }
    let output = rootstock(&folder, &arguments).await;
    assert_eq!(output.stderr, "");
    output
}

fn class(name: &str, changes: Value) -> Value {
    manifests::class(name, "AWS", provider_spec(changes), "pool", name)
}

fn json_file(name: &str, objects: Value) -> (&str, Vec<u8>) {
    (name, objects.to_string().into())
}

#[tokio::test]
async fn files_are_read_as_people_save_them() {
    let value: Value = serde_saphyr::from_str(CLASS).unwrap();
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"1": "2"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [other, value]});
    let marked = format!("\u{feff}{CLASS}");
    let files = [
        ("plain", CLASS.into()),
        ("crlf", CLASS.replace('\n', "\r\n").into()),
        ("mark", marked.clone().into()),
        ("utf-16", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("documents", format!("# top\n---\n---\nkind: Pod\n---\n{marked}---\n# end\n").into()),
        ("yaml-list", serde_saphyr::to_string(&list).unwrap().into()),
        ("json", format!("\u{feff}{value:#}").replace("  ", "\t").into()),
        ("json-stream", format!("{other}\n{value}").into()),
        ("json-documents", format!("{other}\n---\n{value}").into()),
        json_file("json-list", list),
        json_file("json-array", json!([value])),
    ];
    let output = validate(&files).await;
    for (name, _) in &files {
        let lines: Vec<_> = output
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix(&format!("{name}: ")))
            .collect();
        assert_eq!(lines, [MISSING_AMI], "{name}");
    }
    assert_eq!(output.code, Some(1));
}

#[tokio::test]
async fn warnings_alone_leave_the_status_at_zero() {
    let mut class = class("one", json!({"keyName": "k", "keyNme": "k"}));
    class["nodeTemplat"] = json!({});
    class["secretRef"]["namespace"] = Value::Null;
    let expected = "\
a.json: MachineClass one: warning: nodeTemplat: unknown field, ignored; did you mean nodeTemplate?
a.json: MachineClass one: warning: providerSpec.keyNme: unknown field, ignored; did you mean keyName?
1 class checked: 0 errors, 2 warnings
The Secrets of 1 class are not among the files, and were not checked.
";
    assert_eq!(validate(&[json_file("a.json", class)]).await.success(), expected);
}

#[tokio::test]
async fn a_secret_is_checked_only_if_it_is_among_the_files() {
    let secret = |name, namespace, data: Value, text: Value| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"kind": "Secret", "metadata": metadata, "data": data, "stringData": text})
    };
    let keys = json!({"accessKeyID": "key-id", "secretAccessKey": "never-printed"});
    let secrets = json!([
        secret("whole", "pool", json!({"userData": "ZGF0YQ=="}), keys.clone()),
        secret("lacking", "", json!({}), keys.clone()),
        secret("plain", "pool", json!({"userData": "never-printed!"}), keys),
        secret("elsewhere", "other", json!({}), json!({})),
    ]);
    let classes = ["whole", "lacking", "plain", "elsewhere"].map(|name| class(name, json!({})));
    let output = validate(&[json_file("c", json!(classes)), json_file("s", secrets)]).await;
    let expected = "\
c: MachineClass lacking: error: secret.userData: is required
s: Secret pool/plain: error: data.userData: is not base64; plain text belongs under stringData
4 classes checked: 2 errors, 0 warnings
The Secrets of 1 class are not among the files, and were not checked.
";
    assert_eq!(output.stdout, expected);
}

#[tokio::test]
async fn what_would_keep_the_controller_from_launching_is_an_error() {
    let class = |name, secret| manifests::class(name, "fake", json!({}), "pool", secret);
    let mut template = class("template", "whole");
    template["nodeTemplate"] = json!({"capacity": {"cpu": 2, "memory": "1Gi"}, "instanceType": "t", "region": "r", "zone": ""});
    let mut misplaced = class("misplaced", "whole");
    misplaced["metadata"]["namespace"] = json!("other");
    let mut merged = class("merged", "empty");
    merged["credentialsSecretRef"] = json!({"name": "whole"});
    let empty = json!({"kind": "Secret", "metadata": {"name": "empty"}});
    let secrets = json!([manifests::secret("whole", &[]), empty]);
    let classes =
        json!([template, misplaced, merged, class("bare", "empty"), class("unseen", "x")]);
    let output = validate(&[json_file("c", classes), json_file("s", secrets)]).await;
    let expected = r#"c: MachineClass bare: error: secretRef: no Secret has the key userData
c: MachineClass other/misplaced: warning: secretRef: Secret "whole" must be in namespace "other", and so counts as empty
c: MachineClass other/misplaced: error: secretRef: no Secret has the key userData
c: MachineClass template: error: nodeTemplate.capacity.gpu: required
c: MachineClass template: error: nodeTemplate.zone: required
5 classes checked: 4 errors, 1 warning
The Secrets of 1 class are not among the files, and were not checked.
"#;
    assert_eq!((output.stdout.as_str(), output.code), (expected, Some(1)));
}

#[tokio::test]
async fn each_bad_file_is_refused_with_its_cause() {
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1);
    }
    let wide_bomb = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(40_000));
    let unknown = CLASS.replace("provider: aws", "provider: \"gcp\\e[2J\"");
    let cases: [(&str, Vec<u8>, &str); 14] = [
        ("large", vec![b'#'; (16 << 20) + 1], "larger than the limit of 16 MiB"),
        ("bomb", bomb.into(), "aliases that expand beyond the limit"),
        ("wide-bomb", wide_bomb.into(), "aliases that expand beyond the limit"),
        ("deep-json", "[".repeat(1 << 20).into(), "nested deeper"),
        ("deep-flow", format!("a: {}", "[".repeat(1 << 20)).into(), "nested deeper"),
        ("deep-yaml", "- ".repeat(1 << 20).into(), "nested deeper"),
        ("syntax", "kind: Secret\ndata: [never-printed\n".into(), "line 2"),
        ("twice", "kind: Pod\nkind: Node\n".into(), "line 2"),
        ("latin-1", b"kind: Pod\n# \xfc\n".to_vec(), "line 2 is not UTF-8"),
        ("half-a-pair", b"\xff\xfea\0\n\0\0\xd8".to_vec(), "line 2 is not UTF-16"),
        ("kind", CLASS.replace("MachineClass", "Machineclass").into(), "error: kind: must be"),
        ("prose", "never-printed".into(), "it has no kind"),
        ("provider", unknown.into(), "provider: no driver for \"gcp\\u{1b}[2J\""),
        (
            "shape",
            CLASS.replace("provider: aws", "provider: [aws]").into(),
            "provider: invalid type",
        ),
    ];
    let files: Vec<_> = cases.iter().map(|(name, contents, _)| (*name, contents.clone())).collect();
    let output = validate(&files).await;
    for (name, _, cause) in cases {
        let mut lines = output.stdout.lines().filter(|line| line.starts_with(&format!("{name}: ")));
        assert!(lines.any(|line| line.contains(cause)), "{name}:\n{}", output.stdout);
    }
    assert!(!output.stdout.contains("never-printed"), "{}", output.stdout);
    assert_eq!(output.code, Some(1));
}

#[tokio::test]
async fn an_empty_file_is_an_error_only_if_there_is_nothing_else() {
    let empty = || ("empty", b"# nothing\n---\n".to_vec());
    let alone = validate(&[empty()]).await;
    assert!(
        alone.code == Some(1) && alone.stdout.starts_with("empty: error: is empty"),
        "{alone:?}"
    );
    let beside = validate(&[empty(), ("pod", b"kind: Pod".to_vec())]).await.success();
    assert!(beside.starts_with("empty: warning: is empty"), "{beside}");
}

#[tokio::test]
async fn standard_input_folders_and_missing_files() {
    let folder = Scratch::new().unwrap();
    let class = "{apiVersion: machine.sapcloud.io/v1alpha1, kind: MachineClass, provider: none}";
    folder.write("a.YAML", class).unwrap();
    folder.write("notes.txt", "not a manifest").unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "\"$0\" validate -f - . -f absent < a.YAML"]).arg(binary());
    command.current_dir(folder.path());
    let output = run(command).await;
    let files: Vec<_> = output.stdout.lines().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(files, ["./a.YAML", "absent", "standard input", "2 classes checked"]);
}

#[tokio::test]
async fn the_documented_aws_class_is_valid() {
    let page = std::fs::read_to_string(repository("docs/aws.md")).unwrap();
    let class = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let output = validate(&[("class.yaml", class.into())]).await;
    assert_eq!(output.success(), "1 class checked: 0 errors, 0 warnings\n");
}

#[tokio::test]
async fn pools_config_maps_references_and_placeholders_are_judged_too() {
    let class = manifests::class("small", "fake", json!({}), "pool", "small");
    let secret = manifests::secret("small", &[("userData", "<<BOOTSTRAP_TOKN>> <<EOF>>")]);
    let mut shedding = manifests::deployment("shedding", "small", 1);
    shedding["spec"]["selector"]["matchLabels"] = json!({"node": "a"});
    shedding["spec"]["template"]["metadata"]["labels"] = json!({"node": "a"});
    let mut plain = manifests::deployment("plain", "small", 1);
    plain["spec"]["strategy"].take();
    let driver = json!({
        "kind": "ConfigMap",
        "metadata": {"name": "driver-aws", "labels": {"rootstock.dev/driver": "aws"}},
        "binaryData": {"driver.wasm": "bm8="},
    });
    let typo = manifests::deployment("typo", "smal", 1);
    let objects = json!([class, secret, shedding, plain, typo, driver, {"kind": "Pod"}]);
    let output = validate(&[json_file("f", objects)]).await;
    let expected = [
        "f: ConfigMap driver-aws: error: ",
        "f: MachineClass small: error: secret.userData: <<BOOTSTRAP_TOKN>> is not filled in",
        "f: MachineDeployment shedding: error: spec.selector",
        "f: MachineDeployment typo: warning: spec.template.spec.class.name: MachineClass smal is",
        "1 class and 4 other objects checked: 3 errors, 1 warning",
        "Skipped: objects of kind Pod",
    ];
    let lines: Vec<_> = output.stdout.lines().collect();
    let fits = lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(fits && lines.len() == expected.len(), "{}", output.stdout);
}

#[tokio::test]
async fn strict_fails_on_a_warning() {
    let folder = Scratch::new().unwrap();
    let mut pool = manifests::deployment("pool", "small", 1);
    pool["spec"]["replica"] = json!(2);
    folder.write("a.json", pool.to_string()).unwrap();
    rootstock(&folder, &["validate", "-f", "a.json"]).await.success();
    assert_eq!(rootstock(&folder, &["validate", "--strict", "-f", "a.json"]).await.code, Some(1));
}

#[tokio::test]
async fn a_key_that_decodes_to_bytes_is_called_not_text() {
    let mut secret = manifests::secret("one", &[("accessKeyID", "id")]);
    secret["data"]["secretAccessKey"] = "dummy".repeat(8).into();
    let output = validate(&[json_file("f", json!([class("one", json!({})), secret]))]).await;
    assert!(output.stdout.contains("not text") && output.code == Some(1), "{}", output.stdout);
}

#[tokio::test]
async fn wrong_annotations_are_named() {
    let mut pool = manifests::deployment("pool", "one", 1);
    pool["metadata"]["annotations"] = json!({
        "rootstock.dev/window": "22:00-04:00 Europe/Berln",
        "rootstock.dev/max-age": "30d",
        "rootstock.dev/on-drift": "yes",
        "rootstock.dev/hodl": "an incident",
    });
    let mut one = class("one", json!({}));
    one["metadata"]["annotations"] = json!({"rootstock.dev/fallback-classes": "one,absent"});
    let output = validate(&[json_file("all.json", json!([pool, one]))]).await;
    let faults = [
        "error: annotation rootstock.dev/window: \"Europe/Berln\" is not a time zone",
        "error: annotation rootstock.dev/max-age: ",
        "\"yes\" is neither report nor replace",
        "did you mean rootstock.dev/hold?",
        "MachineClass \"one\" closes a circle",
        "warning: the fallback class \"absent\" is not among the files",
    ];
    assert!(faults.iter().all(|fault| output.stdout.contains(fault)), "{}", output.stdout);
    assert_eq!(output.code, Some(1));
}
