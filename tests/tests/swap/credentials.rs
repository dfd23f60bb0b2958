//! The host holds the credentials: a driver that tells all it sees has none to tell.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use rootstock_sandbox::Sandbox;

use crate::support::*;

const IDENTITY: &str = "Action=GetCallerIdentity&Version=2011-06-15";

#[tokio::test]
async fn sigv4_signs_for_the_api_and_mints_nothing() {
    let (cloud, other, folder) =
        (Scripted::start(sts).await, Scripted::start(sts).await, Scratch::new().unwrap());
    let mut aws = on_aws(&cloud).await;
    aws.grants.hosts.push(other.url.parse().unwrap());
    aws.grants.read_dirs.push(folder.path().into());
    let file = folder.write("token", "hush-web-token\n").unwrap();
    for (secret, key_id, session) in [
        (
            &[("id", " "), ("alias", "ID\n"), ("key", "hush-key"), ("copy", "hush-key")][..],
            "ID",
            "",
        ),
        (&[("id", "ID"), ("key", "hush-key"), ("session", "hush-session")], "ID", "hush-session"),
        (&[("file", file.to_str().unwrap()), ("role", "arn:role")], "SESSION", "minted/session+="),
    ] {
        let aws = aws.hold(secret);
        for (body, service) in [("Action=DescribeInstances", "ec2"), (IDENTITY, "sts")] {
            assert_has(&aws.dump(&cloud.url, Some(body)).await, "200 ");
            let (signed, scope) = (cloud.last(), format!("/west/{service}/aws4_request"));
            assert_has(signed.header("authorization"), &format!("Credential={key_id}/"));
            assert_has(signed.header("authorization"), &scope);
            assert_eq!(signed.header("x-amz-security-token"), session);
        }
        let before = cloud.seen().len();
        assert_has(&aws.dump(&cloud.url, Some("Action=GetSessionToken")).await, CLOSED);
        assert_has(&aws.dump(&cloud.at("/?Action=Assume%52ole"), Some(IDENTITY)).await, CLOSED);
        assert_eq!(cloud.seen().len(), before);
        aws.dump(&other.url, None).await;
        assert_eq!(other.last().header("authorization"), "");
    }
    let exchanges =
        Vec::from_iter(cloud.seen().iter().filter_map(|it| it.form().remove("WebIdentityToken")));
    assert_eq!(exchanges, ["hush-web-token"]);

    aws.grants.env.insert("AWS_ENDPOINT_URL_STS".into(), other.url.clone());
    assert_has(&aws.dump(&other.url, Some("Action=DecodeAuthorizationMessage")).await, CLOSED);
    assert_eq!(
        aws.hold(&[]).problems().await,
        ["secret.id: is required (or alias)", "secret.key: is required"]
    );
    assert_eq!(
        aws.hold(&[("file", "")]).problems().await,
        ["secret.file: is required", "secret.role: is required"]
    );
    assert_has(&aws.hold(&[("id", "a b"), ("key", "k")]).problems().await[0], "printable ASCII");
}

#[tokio::test]
async fn a_refused_sign_in_has_its_code_and_quotes_no_secret() {
    let folder = Scratch::new().unwrap();
    let file = folder.write("token", "hush/web").unwrap();
    let cloud = Scripted::start(|seen: &Seen| {
        let (status, code) = seen.form()["RoleArn"]
            .split_once(' ')
            .map(|(a, b)| (a.parse().unwrap(), b.to_owned()))?;
        Some((status, format!("<Error><Code>{code}</Code>{}</Error>", seen.body)))
    })
    .await;
    let mut aws = on_aws(&cloud).await;
    aws.grants.read_dirs.push(folder.path().into());
    for (refusal, code, throttled) in [
        ("400 InvalidIdentityToken", 16, false),
        ("403 AccessDenied", 7, false),
        ("400 IDPCommunicationError", 14, false),
        ("400 Throttling", 14, true),
        ("429 Any", 14, true),
        ("503 Any", 14, false),
    ] {
        let error = aws
            .hold(&[("file", file.to_str().unwrap()), ("role", refusal)])
            .ask(&cloud.url, None)
            .await;
        assert_eq!((error.code, error.throttled), (code, throttled), "{error:?}");
        assert!(
            error.message.starts_with("signing in: HTTP") && !error.message.contains("hush"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn one_oauth_token_serves_all_calls_until_it_is_refused() {
    let (login, refusals) = (Scripted::start(oauth_token).await, Arc::new(AtomicUsize::new(0)));
    let left = refusals.clone();
    let refuse = move |_: &Seen| {
        left.try_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1))
            .ok()
            .map(|_| (401, String::new()))
    };
    let api = Scripted::start(refuse).await;
    let mut driver = on_oauth(&login, &api).await;
    let driver = driver.hold(&[
        ("tenant", "a/b"),
        ("client", "me"),
        ("key", "hush&x=1"),
        ("account", "shown"),
    ]);

    for seen in join_all((0..10).map(|_| driver.dump(&api.url, None))).await {
        assert!(seen.contains("Bearer ************") && seen.contains("account=shown"), "{seen}");
    }
    let [sign_in] = &login.seen()[..] else { panic!("{:?}", login.seen()) };
    assert_eq!((&*sign_in.path, &*sign_in.form()["client_secret"]), ("/a%2Fb/token", "hush&x=1"));
    assert_eq!(api.last().header("authorization"), "Bearer minted/token");
    assert_has(&driver.dump(&login.at("/a%2Fb/token"), Some("")).await, CLOSED);

    for (count, status, sign_ins) in [(1, "200 ", 2), (5, "401 ", 3)] {
        refusals.store(count, Ordering::SeqCst);
        assert!(driver.dump(&api.url, None).await.starts_with(status));
        assert_eq!(login.seen().len(), sign_ins);
    }
}

#[tokio::test]
async fn a_token_service_needs_its_grant_and_one_proof() {
    let (login, api) = (Scripted::start(oauth_token).await, Scripted::start(|_: &Seen| None).await);
    let mut driver = on_oauth(&login, &api).await;
    driver.grants.hosts.remove(0);
    let seen = driver
        .hold(&[("tenant", "t"), ("client", "c"), ("key", "hush-key")])
        .dump(&api.url, None)
        .await;
    assert_has(&seen, "is not among the driver's allowHosts");
    assert!(login.seen().is_empty() && api.seen().is_empty());
    for proofs in [&[][..], &[("key", "k"), ("file", "/f")]] {
        let problems =
            driver.hold(&[&[("tenant", "t"), ("client", "c")], proofs].concat()).problems().await;
        assert_eq!(problems, ["secret.key: exactly one of key and file must be set"]);
    }
}

async fn python(program: &str, arguments: &[&str]) -> String {
    let imports = "import sys, base64\nfrom cryptography.hazmat.primitives import hashes, serialization as s\n\
        from cryptography.hazmat.primitives.asymmetric import rsa, padding\n";
    let mut command = Command::new(tool("moto_server").with_file_name("python3"));
    command.arg("-c").arg(format!("{imports}{program}")).args(arguments);
    run(command).await.success()
}

#[tokio::test]
async fn a_service_accounts_key_signs_a_jwt_that_another_library_accepts() {
    let make = "print(rsa.generate_private_key(65537, 2048).private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()).decode())";
    let (key, login, api) = (
        python(make, &[]).await,
        Scripted::start(oauth_token).await,
        Scripted::start(|_: &Seen| None).await,
    );
    let mut google = on_google(&login, &api).await;
    let mut file = json!({"type": "service_account", "project_id": "p", "client_email": "me@p", "private_key": key, "token_uri": login.at("/token")});

    let seen = google.hold(&[("json", &format!("\u{feff}{file}\r\n"))]).dump(&api.url, None).await;

    assert!(seen.contains(r#""project_id":"p""#) && !seen.contains("PRIVATE"), "{seen}");
    assert_eq!(api.last().header("authorization"), "Bearer minted/token");
    let verify = "text, _, signature = sys.argv[2].rpartition('.')\nraw = lambda it: base64.urlsafe_b64decode(it + '==')\n\
        s.load_pem_private_key(sys.argv[1].encode(), None).public_key().verify(raw(signature), text.encode(), padding.PKCS1v15(), hashes.SHA256())\n\
        print(raw(text.split('.')[1]).decode())";
    let claims: Value =
        python(verify, &[&key, &login.last().form()["assertion"]]).await.parse().unwrap();
    assert_eq!([&claims["iss"], &claims["scope"]], ["me@p", "all"]);

    file["private_key"] = key.replacen("MII", "NII", 1).into();
    let problems = google.hold(&[("json", &file.to_string())]).problems().await;
    assert_eq!(problems, ["secret.json: its private_key is not an RSA key in PEM form"]);
}

#[tokio::test]
async fn an_external_account_exchanges_its_token_and_impersonates() {
    let login = Scripted::start(|seen: &Seen| match &*seen.path {
        "/impersonate" => Some((
            200,
            json!({"accessToken": "minted-second", "expireTime": "2999-01-01T00:00:00Z"})
                .to_string(),
        )),
        _ => oauth_token(seen),
    })
    .await;
    let api = Scripted::start(|_: &Seen| None).await;
    let mut google = on_google(&login, &api).await;
    let file = json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt",
        "token_url": login.at("/exchange"), "service_account_impersonation_url": login.at("/impersonate")});
    let google = google.hold(&[("json", &file.to_string()), ("token", "hush-subject\n")]);

    google.dump(&api.url, None).await;

    assert_eq!(login.seen()[0].form()["subject_token"], "hush-subject");
    assert_eq!(login.last().header("authorization"), "Bearer minted/token");
    assert_eq!(api.last().header("authorization"), "Bearer minted-second");
    assert_has(&google.dump(&login.at("/impersonate"), Some("{}")).await, CLOSED);
}

#[tokio::test]
async fn keystone_opens_the_declared_services_of_its_catalog_and_not_itself() {
    let (network, swift) =
        (Scripted::start(|_: &Seen| None).await, Scripted::start(|_: &Seen| None).await);
    let others = [network.url.clone(), swift.url.clone()];
    let cloud = Scripted::start(move |seen: &Seen| {
        let at = |region, url: &str| json!({"interface": "public", "region": region, "url": url});
        let catalog = json!([
            {"type": "compute", "endpoints": [at("east", &others[1]), at("west", &format!("{}/nova", seen.origin))]},
            {"type": "network", "endpoints": [at("west", &others[0])]},
            {"type": "object-store", "endpoints": [at("west", &others[1])]},
        ]);
        let token = json!({"token": {"expires_at": "2999-01-01T00:00:00.000000Z", "project": {"id": "p1"}, "catalog": catalog}});
        (seen.path == "/v3/auth/tokens").then(|| (201, token.to_string()))
    })
    .await;
    let keys = json!({"Endpoint": ["url"], "Username": ["user"], "Password": ["password"], "DomainName": ["domain"],
        "ProjectName": ["project"], "CredentialId": ["id"], "CredentialSecret": ["key"]});
    let access = json!({"scheme": {"Keystone": {"services": ["compute", "network"]}}, "selector": "region", "keys": keys});
    let mut stack = Curious::declaring(json!({"access": access}), &[]).await;
    let user = json!({"name": "u", "password": "hush-word", "domain": {"name": "d"}});
    for (secret, sent) in [
        (
            &[
                ("url", &*cloud.at("/v3/")),
                ("user", "u"),
                ("password", "hush-word"),
                ("domain", "d"),
                ("project", "p"),
            ][..],
            json!({"identity": {"methods": ["password"], "password": {"user": user}}, "scope": {"project": {"name": "p", "domain": {"name": "d"}}}}),
        ),
        (
            &[("url", &cloud.url), ("id", "i"), ("key", "hush-key")],
            json!({"identity": {"methods": ["application_credential"], "application_credential": {"id": "i", "secret": "hush-key"}}}),
        ),
    ] {
        let stack = stack.hold(secret);
        let seen = stack.dump(&network.url, None).await;
        assert_eq!(cloud.last().body.parse::<Value>().unwrap()["auth"], sent);
        assert!(
            seen.contains(&format!(r#""compute":"{}/nova""#, cloud.url))
                && seen.contains("project-id=p1"),
            "{seen}"
        );
        stack.dump(&cloud.at("/nova/servers"), None).await;
        assert!(
            [&network, &cloud].iter().all(|it| it.last().header("x-auth-token") == SUBJECT_TOKEN)
        );
        assert_has(
            &stack.dump(&cloud.at("/v3/users/u/application_credentials"), Some("{}")).await,
            CLOSED,
        );
        assert_has(&stack.dump(&swift.url, None).await, "is not among the driver's allowHosts");
    }
}

#[tokio::test]
async fn a_declaration_that_is_not_understood_or_opens_a_token_service_does_not_load() {
    for (access, cause) in [
        (json!({"scheme": "Kerberos"}), "its access is not understood"),
        (json!({"scheme": {"SigV4": {"services": ["ec2", "STS"]}}}), "names a token service"),
    ] {
        let refusal = Sandbox::new().unwrap().load(declaring(json!({"access": access}))).await;
        assert_has(&refusal.unwrap_err().to_string(), cause);
    }
}
