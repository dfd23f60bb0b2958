//! Against moto, an EC2 that somebody else wrote, with signature checking on.

use std::process::Command;

use rootstock_sandbox::types::{Deletion, Progress, VmState};
use rootstock_tests::ec2::{REGION, provider_spec};
use rootstock_tests::harness::*;

use crate::subject::{Subject, machine, refusal, with_id};

const UNAUTHENTICATED: u32 = 16;

struct Moto {
    url: String,
    _process: Process,
    _folder: Scratch,
}

impl Moto {
    async fn start() -> Self {
        let (folder, port) = (Scratch::new().unwrap(), free_port().unwrap());
        let mut command = Command::new(tool("moto_server"));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]).env_clear();
        command.env("HOME", folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        let process = Process::spawn(&mut command, &folder.path().join("moto.log")).unwrap();
        until("moto answers", async || http_get(port, "/moto-api/").await).await;
        Self { url: format!("http://127.0.0.1:{port}"), _process: process, _folder: folder }
    }

    async fn post(&self, path: &str, headers: &[(&str, &str)], body: String) -> String {
        let mut request =
            http_client().build().unwrap().post(format!("{}{path}", self.url)).body(body);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = request.timeout(PATIENCE).send().await.unwrap();
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success(), "{text}");
        text
    }

    /// Works only while signatures are not checked. The header tells moto the service and region.
    async fn unsigned(&self, service: &str, parameters: &[(&str, &str)]) -> String {
        let version = if service == "iam" { "2010-05-08" } else { "2016-11-15" };
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("Version", version)
            .extend_pairs(parameters)
            .finish();
        let scope = format!("Credential=setup/20300101/{REGION}/{service}/aws4_request");
        let authorization = format!("AWS4-HMAC-SHA256 {scope}, SignedHeaders=host, Signature=0");
        let content_type = ("content-type", "application/x-www-form-urlencoded");
        self.post("/", &[("authorization", &authorization), content_type], form).await
    }

    /// A class's spec and keys, for a user who may do only what `docs/aws.md` grants.
    async fn prepare(&self) -> (Value, String, String) {
        let user = ("UserName", "rootstock");
        self.unsigned("iam", &[("Action", "CreateUser"), user]).await;
        let policy = [("PolicyName", "least"), ("PolicyDocument", &documented_policy())];
        self.unsigned("iam", &[("Action", "PutUserPolicy"), user, policy[0], policy[1]]).await;
        let profile = [("Action", "CreateInstanceProfile"), ("InstanceProfileName", "workers")];
        self.unsigned("iam", &profile).await;
        let key = self.unsigned("iam", &[("Action", "CreateAccessKey"), user]).await;
        let first =
            async |action, name| element(&self.unsigned("ec2", &[("Action", action)]).await, name);
        let spec = provider_spec(json!({
            "ami": first("DescribeImages", "imageId").await,
            "networkInterfaces": [{
                "subnetID": first("DescribeSubnets", "subnetId").await,
                "securityGroupIDs": [first("DescribeSecurityGroups", "groupId").await],
            }],
        }));
        (spec, element(&key, "AccessKeyId"), element(&key, "SecretAccessKey"))
    }

    async fn check_signatures(&self) {
        self.post("/moto-api/reset-auth", &[("content-type", "text/plain")], "0".into()).await;
    }
}

fn element(xml: &str, name: &str) -> String {
    let (_, rest) = xml.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("{name}: {xml}"));
    rest[..rest.find('<').unwrap()].into()
}

fn documented_policy() -> String {
    let page = std::fs::read_to_string(repository("docs/aws.md")).unwrap();
    let (_, rest) = page.split_once("```json\n").expect("a policy");
    rest[..rest.find("```").unwrap()].into()
}

#[tokio::test]
async fn the_component_creates_finds_lists_and_deletes_with_signatures_checked() {
    let moto = Moto::start().await;
    let (mut spec, key_id, secret) = moto.prepare().await;
    spec["tags"]["note"] = "spaces, ünïcödé & <signs> + 100% ~*".into();
    moto.check_signatures().await;
    let keys =
        |secret| [("providerAccessKeyId", key_id.as_str()), ("providerSecretAccessKey", secret)];

    let impostor = Subject::new(&moto.url, spec.clone(), &keys("not-the-secret")).await;
    assert_eq!(refusal(impostor.names().await).code, UNAUTHENTICATED);

    let aws = Subject::new(&moto.url, spec.clone(), &keys(&secret)).await;
    assert_eq!(aws.status(&machine("one")).await, None);
    let id = aws.create(&machine("one"), "#!/bin/sh\necho one").await.unwrap().provider_id;
    let other_id = aws.create(&machine("two"), "two").await.unwrap().provider_id;
    assert!(id.starts_with(&format!("aws:///{REGION}/i-")), "{id}");
    // moto ignores client tokens, so this is the lookup by tag at work.
    assert_eq!(aws.create(&machine("one"), "again").await.unwrap().provider_id, id);

    let one = with_id("one", &id);
    let found = aws.status(&one).await.unwrap();
    assert_eq!((found.state, found.initialized), (VmState::Running, false));
    assert!(found.node_name.unwrap().ends_with(".compute.internal"));
    assert_eq!(aws.initialize(&one).await, Progress::Done);
    assert!(aws.status(&machine("one")).await.unwrap().initialized);

    spec["tags"]["added"] = "later".into();
    let retagged = Subject::new(&moto.url, spec.clone(), &keys(&secret)).await;
    let (class, dropped) = (&retagged.class, ["note".to_owned()]);
    assert_eq!(retagged.call().set_tags(class, &one, &dropped).await.unwrap(), Progress::Done);
    assert_eq!(retagged.status(&one).await.unwrap().extensions, []);

    spec["tags"] = json!({"kubernetes.io/cluster/other": "1", "kubernetes.io/role/node": "1"});
    let neighbour = Subject::new(&moto.url, spec, &keys(&secret)).await;
    neighbour.create(&machine("two"), "another cluster's").await.unwrap();
    let mut names = aws.names().await.unwrap();
    names.sort();
    assert_eq!(names, ["one", "two"]);

    assert_eq!(aws.delete(&one).await, Deletion::Deleted(vec![id]));
    assert_eq!(aws.delete(&machine("two")).await, Deletion::Deleted(vec![other_id]));
    assert_eq!(aws.status(&one).await.unwrap().state, VmState::Terminal);
    let unknown = with_id("three", "aws:///eu-west-1/i-0123456789abcdef0");
    assert_eq!(aws.delete(&unknown).await, Deletion::NothingFound);
    assert!(aws.names().await.unwrap().is_empty());
    assert_eq!(neighbour.names().await.unwrap(), ["two"]);
}
