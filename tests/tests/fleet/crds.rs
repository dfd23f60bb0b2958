//! `rootstock crds`, and how its definitions compare with upstream's.

use std::fs;

use rootstock_tests::harness::*;

fn schema(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// Ours and upstream's, kind by kind.
fn pairs() -> Vec<(Value, Value)> {
    let pair = |ours: Value| {
        let file =
            format!("crds/machine.sapcloud.io_{}.yaml", text(&ours["spec"]["names"]["plural"]));
        (ours, serde_saphyr::from_str(&fs::read_to_string(upstream().join(file)).unwrap()).unwrap())
    };
    rootstock_api::crds().into_iter().map(pair).collect()
}

/// All of a schema that decides which values are accepted and kept.
fn essence(schema: &Value) -> Value {
    let keywords = [
        "type",
        "format",
        "default",
        "nullable",
        "enum",
        "x-kubernetes-int-or-string",
        "x-kubernetes-map-type",
        "x-kubernetes-preserve-unknown-fields",
    ];
    let mut essence: Value =
        keywords.iter().map(|keyword| (*keyword, schema[keyword].clone())).collect();
    let mut required: Vec<_> = items(&schema["required"]).iter().map(text).collect();
    required.sort_unstable();
    (essence["required"], essence["has a pattern"]) =
        (json!(required), json!(schema["pattern"].is_string()));
    essence
}

fn assert_alike(path: &str, ours: &Value, theirs: &Value) {
    assert_eq!(essence(ours), essence(theirs), "{path}");
    let fields = |schema: &Value| {
        schema["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect()
    };
    let (our_fields, their_fields): (Vec<_>, Vec<_>) = (fields(ours), fields(theirs));
    assert_eq!(our_fields, their_fields, "{path}");
    for field in our_fields {
        assert_alike(
            &format!("{path}.{field}"),
            &ours["properties"][&field],
            &theirs["properties"][&field],
        );
    }
    for inner in ["items", "additionalProperties"] {
        if !ours[inner].is_null() || !theirs[inner].is_null() {
            assert_alike(&format!("{path}[]"), &ours[inner], &theirs[inner]);
        }
    }
}

/// A value with every field that the schema names, and an unknown one wherever those are kept.
fn filled(schema: &Value) -> Value {
    match text(&schema["type"]) {
        "object" => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let mut object: Value =
                fields.map(|(name, field)| (name.clone(), filled(field))).collect();
            if schema["additionalProperties"].is_object() {
                object["some-key"] = filled(&schema["additionalProperties"]);
            }
            if schema["x-kubernetes-preserve-unknown-fields"] == true {
                object["unknown"] = json!({"kept": [1]});
            }
            object
        }
        "array" => json!([filled(&schema["items"])]),
        "string" if schema["format"] == "date-time" => json!("2030-01-02T03:04:05Z"),
        "string" => json!("text"),
        "integer" => json!(7),
        "boolean" => json!(true),
        _ => json!("1.5Gi"),
    }
}

#[test]
#[ignore = "needs ../shared/upstream"]
fn names_columns_subresources_and_schemas_are_upstreams() {
    for (ours, theirs) in pairs() {
        assert_alike(name(&ours), schema(&ours), schema(&theirs));
        for field in ["group", "scope", "names"] {
            assert_eq!(ours["spec"][field], theirs["spec"][field]);
        }
        let (ours, theirs) = (&ours["spec"]["versions"][0], &theirs["spec"]["versions"][0]);
        assert_eq!(
            (&ours["name"], &ours["subresources"]),
            (&theirs["name"], &theirs["subresources"])
        );
        for (index, column) in items(&theirs["additionalPrinterColumns"]).iter().enumerate() {
            let mut column = column.clone();
            column.as_object_mut().unwrap().remove("description");
            assert_eq!(ours["additionalPrinterColumns"][index], column);
        }
    }
}

#[tokio::test]
async fn the_api_server_keeps_every_field_of_our_schemas() {
    assert_keeps_every_field_of(rootstock_api::crds()).await;
}

#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn the_api_server_keeps_every_field_of_upstreams_schemas() {
    assert_keeps_every_field_of(pairs().into_iter().map(|(_, theirs)| theirs)).await;
}

async fn assert_keeps_every_field_of(crds: impl IntoIterator<Item = Value>) {
    let world = World::new().await;
    for (index, crd) in crds.into_iter().enumerate() {
        let (kind, name) = (&crd["spec"]["names"]["kind"], format!("full-{index}"));
        let mut sent = filled(schema(&crd));
        (sent["apiVersion"], sent["kind"]) = (json!(rootstock_api::API_VERSION), kind.clone());
        sent["metadata"] = json!({"name": name});
        let mut stored = world.api.create(&sent).await.unwrap();
        if let Some(status) = sent.get("status") {
            let kind = Kind::named(text(kind)).unwrap();
            stored = world.patch(kind, &format!("{name}/status"), json!({"status": status})).await;
        }
        stored["metadata"] = sent["metadata"].clone();
        assert_eq!(stored, sent);
    }
}

fn undescribed(path: &str, schema: &Value) -> Vec<String> {
    let fields = schema["properties"].as_object().or(schema["items"]["properties"].as_object());
    let each = |(name, field): (&String, &Value)| {
        let path = format!("{path}.{name}");
        let mut bare = undescribed(&path, field);
        bare.extend(text(&field["description"]).is_empty().then_some(path));
        bare
    };
    fields.into_iter().flatten().flat_map(each).collect()
}

#[tokio::test]
async fn kubectl_explains_every_field_and_shows_class_and_reason() {
    for crd in rootstock_api::crds() {
        // The API server describes that one, and allows no other description.
        assert_eq!(undescribed("", schema(&crd)), [".metadata"], "{}", name(&crd));
    }
    let world = World::new().await;
    let machine = world.machine("lost", "absent").await;
    let status = json!({"status": {"lastOperation": {"description": "no such class"}}});
    world.patch(Kind::Machine, &format!("{machine}/status"), status).await;
    let table = world.tool("kubectl", &["get", "machines"]).await.success();
    let rows: Vec<_> = table.lines().map(|row| Vec::from_iter(row.split_whitespace())).collect();
    assert!(rows[0].ends_with(&["CLASS", "REASON"]), "{table}");
    assert!(rows[1].ends_with(&["absent", "no", "such", "class"]), "{table}");
}

#[tokio::test]
async fn a_class_needs_a_provider_spec_and_true_quantities() {
    let world = World::new().await;
    let class = |name: &str, cpu: Value| {
        let mut class = manifests::class(name, "fake", json!({}), &world.namespace, "cloud");
        class["nodeTemplate"] =
            json!({"capacity": {"cpu": cpu}, "instanceType": "a", "region": "b", "zone": "c"});
        class
    };
    for (index, cpu) in
        [json!(2), json!("500m"), json!("+.5"), json!("1e3"), json!("8Gi")].into_iter().enumerate()
    {
        world.api.create(&class(&format!("good-{index}"), cpu)).await.unwrap();
    }
    let mut bare = class("bad", json!(1));
    bare.as_object_mut().unwrap().remove("providerSpec");
    for bad in
        [class("bad", json!("two")), class("bad", json!("8GB")), class("bad", json!("")), bare]
    {
        assert_eq!(
            Refusal::status_of(&world.api.create(&bad).await.unwrap_err()),
            Some(422),
            "{bad}"
        );
    }
}

#[tokio::test]
async fn kubectl_accepts_what_the_command_prints() {
    let world = World::new().await;
    let printed = world.rootstock(&["crds"]).await.success();
    assert_eq!(serde_saphyr::from_multiple::<Value>(&printed).unwrap(), rootstock_api::crds());
    world.write("crds.yaml", printed);
    let applied =
        world.tool("kubectl", &["apply", "--dry-run=server", "-f", "crds.yaml"]).await.success();
    assert_eq!(applied.lines().count(), 4);
}
