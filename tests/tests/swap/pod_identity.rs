//! The pod's own identity. Each service of it is a loopback server, named by the pod's variables.

use rootstock_sandbox::{Pod, PodIdentity};

use crate::support::*;

fn pod(allowed: PodIdentity, service: &Scripted, folder: &Scratch) -> Pod {
    let file = folder.write("token", "hush-pod-token").unwrap().display().to_string();
    let env = [
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &*file),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &service.at("/container")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &service.url),
        ("AWS_ROLE_ARN", "arn:pod"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", &file),
        ("AZURE_CLIENT_ID", "pod-client"),
        ("AZURE_FEDERATED_TOKEN_FILE", &file),
        ("AZURE_POD_IDENTITY_AUTHORITY_HOST", &service.url),
        ("AZURE_TENANT_ID", "pod-tenant"),
        ("GCE_METADATA_HOST", service.url.trim_start_matches("http://")),
    ];
    Pod { allowed: vec![allowed], env: env.map(|(name, value)| (name.into(), value.into())).into() }
}

fn metadata(seen: &Seen) -> Option<(u16, String)> {
    let issued = json!({"AccessKeyId": "SESSION", "SecretAccessKey": "minted-key", "Token": "minted/session+=", "Expiration": "2999-01-01T00:00:00Z"});
    let has_session = seen.header("x-aws-ec2-metadata-token") == "minted-for-imds";
    Some(match seen.path.split('?').next().unwrap() {
        "/container" if seen.header("authorization") == "hush-pod-token" => {
            (200, issued.to_string())
        }
        "/latest/api/token" => (200, "minted-for-imds".into()),
        "/latest/meta-data/iam/security-credentials/" if has_session => (200, "node\n".into()),
        "/latest/meta-data/iam/security-credentials/node" if has_session => {
            (200, issued.to_string())
        }
        "/metadata/identity/oauth2/token" if seen.header("metadata") == "true" => {
            oauth_token(seen)?
        }
        "/computeMetadata/v1/instance/service-accounts/default/token"
            if seen.header("metadata-flavor") == "Google" =>
        {
            oauth_token(seen)?
        }
        "/pod-tenant/token" if seen.form()["client_assertion"] == "hush-pod-token" => {
            oauth_token(seen)?
        }
        _ => (403, String::new()),
    })
}

#[tokio::test]
async fn each_serves_only_where_the_operator_allows_it_and_the_class_asks_for_it() {
    let (service, api, folder) =
        (Scripted::start(metadata).await, Scripted::start(sts).await, Scratch::new().unwrap());
    let mut drivers =
        [on_aws(&api).await, on_oauth(&service, &api).await, on_google(&service, &api).await];
    for (identity, index) in PodIdentity::ALL.into_iter().zip([0, 0, 0, 1, 1, 2]) {
        let (driver, name) = (&mut drivers[index], identity.to_string());
        let requests = || service.seen().len() + api.seen().len();
        let before = requests();
        driver.grants.pod = pod(identity, &service, &folder);
        assert_has(&driver.hold(&[]).dump(&api.url, None).await, "is required");
        driver.grants.pod.allowed.clear();
        assert_has(
            &driver.hold(&[("podIdentity", &name)]).dump(&api.url, None).await,
            "--driver-pod-identity",
        );
        assert_eq!(requests(), before);

        driver.grants.pod.allowed.push(identity);
        assert_has(&driver.dump(&api.url, None).await, "200 ");
        assert_has(
            api.last().header("authorization"),
            if index == 0 { "Credential=SESSION/" } else { "Bearer minted/token" },
        );
    }

    let oauth = &mut drivers[1];
    for (more, problem) in [
        (("key", "k"), "cannot be set beside key"),
        (("url", &*service.url), "cannot be used with a class's own cloud"),
    ] {
        let problems =
            oauth.hold(&[("podIdentity", "azure-managed-identity"), more]).problems().await;
        assert_eq!(problems, [format!("secret.podIdentity: {problem}")]);
    }
    assert_has(
        &oauth.hold(&[("podIdentity", "irsa")]).problems().await[0],
        "must be one of azure-workload-identity",
    );
}
