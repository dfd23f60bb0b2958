//! Each kind of credential, which the host holds for the driver.

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_sandbox::PodIdentity;
use rootstock_tests::gce::{
    ACCOUNT, EXCHANGE, IMPERSONATION, KEY_GRANT, METADATA_GRANT, PROJECT, SUBJECT_TOKEN,
};
use rootstock_tests::harness::{Scratch, Value, json, text};

use crate::google::python;
use crate::subject::*;

/// A key file as Google's console saves it, whose key the simulator trusts.
pub async fn key_file(subject: &Subject) -> Value {
    let key: Value = python("key", &json!({})).await.parse().unwrap();
    let public_key = BASE64_STANDARD.decode(text(&key["public"])).unwrap();
    subject.gce.configure(|settings| settings.public_key = public_key);
    json!({
        "type": "service_account",
        "project_id": PROJECT,
        "private_key_id": "0123abcd",
        "private_key": key["private"],
        "client_email": ACCOUNT,
        "client_id": "1",
        "token_uri": format!("{}/token", subject.gce.url()),
        "universe_domain": "googleapis.com",
    })
}

fn sign_ins(subject: &Subject) -> [usize; 3] {
    [KEY_GRANT, EXCHANGE, IMPERSONATION].map(|method| subject.gce.count(method))
}

#[tokio::test]
async fn a_service_accounts_key_works_under_each_name_and_as_editors_save_it() {
    let mut subject = Subject::new().await;
    let mut file = key_file(&subject).await;
    let saved = format!("\u{feff}{file:#}\n").replace('\n', "\r\n");
    for key in ["serviceAccountJSON", "serviceaccount.json", "credentialsConfig"] {
        let entries =
            [("serviceAccountJSON", "\n"), ("projectID", "outweighed"), ("userData", "boot")];
        subject.secret = entries.map(|(key, value)| (key.into(), value.into())).into();
        subject.set_secret(key, Some(&saved));
        subject.machine = machine(&key.to_lowercase().replace('.', "-"));
        assert_eq!(subject.problems().await, [[""; 0]; 2]);
        subject.create().await.unwrap();
    }
    assert_eq!(sign_ins(&subject), [3, 0, 0]);

    subject.gce.configure(|settings| settings.public_key.clear());
    subject.gce.revoke_tokens();
    let error = subject.status().await.unwrap_err();
    assert!(
        error.code == UNAUTHENTICATED && error.message.contains("Invalid JWT Signature"),
        "{error:?}"
    );

    assert!(error.message.contains("secret.credentialsConfig"), "{error:?}");

    // No request leaves, as the driver is granted the simulator alone.
    file["token_uri"] = json!("https://accounts.google.com/o/oauth2/token");
    subject.set_secret("credentialsConfig", Some(&file.to_string()));
    let message = subject.status().await.unwrap_err().message;
    assert!(
        message.contains("https://oauth2.googleapis.com is not among the driver's allowHosts"),
        "{message}"
    );

    file["universe_domain"] = json!("sovereign.test");
    subject.set_secret("credentialsConfig", Some(&file.to_string()));
    let [errors, _] = subject.problems().await;
    assert_eq!(errors, ["secret.credentialsConfig: its universe_domain must be googleapis.com"]);
}

#[tokio::test]
async fn gardeners_workload_identity_signs_in_once_and_again_when_its_token_is_refused() {
    let mut subject = Subject::new().await;
    subject.set_secret("token", Some(&format!("{SUBJECT_TOKEN}\r\n")));
    subject.set_secret("projectID", Some(&format!("\u{feff}{PROJECT}\r\n")));
    subject.create().await.unwrap();
    assert_eq!(sign_ins(&subject), [0, 1, 1]);
    subject.gce.revoke_tokens();
    assert!(subject.status().await.unwrap().is_some());
    assert_eq!(sign_ins(&subject), [0, 2, 2]);

    subject.set_secret("token", Some("expired-token"));
    subject.machine = machine("second");
    let error = subject.create().await.unwrap_err();
    assert_eq!((error.code, error.nothing_done), (UNAUTHENTICATED, true));
}

#[tokio::test]
async fn a_workload_may_have_its_token_in_a_granted_file_and_rights_of_its_own() {
    let (mut subject, folder) = (Subject::new().await, Scratch::new().unwrap());
    let mut file: Value = subject.secret[0].1.parse().unwrap();
    file["service_account_impersonation_url"] = json!("");
    subject.set_secret("credentialsConfig", Some(&file.to_string()));
    subject.set_secret("token", None);
    let path = folder.write("token", format!("{SUBJECT_TOKEN}-direct\n")).unwrap();
    subject.set_secret("workloadIdentityTokenFile", path.to_str());
    assert!(subject.status().await.unwrap_err().message.contains("--driver-read-dir"));

    subject.grants.read_dirs.push(folder.path().into());
    subject.create().await.unwrap();
    assert_eq!(sign_ins(&subject), [0, 1, 0]);
}

#[tokio::test]
async fn the_pods_own_account_serves_if_the_operator_allows_it() {
    let mut subject = Subject::new().await;
    let stand_in = subject.gce.url().replace("http://", "");
    subject.grants.pod.env.insert("GCE_METADATA_HOST".into(), stand_in);
    subject.secret.retain(|(key, _)| key == "projectID" || key == "userData");
    subject.set_secret("podIdentity", Some("google-metadata-server"));
    assert!(subject.create().await.unwrap_err().message.contains("--driver-pod-identity"));

    subject.grants.pod.allowed.push(PodIdentity::GoogleMetadataServer);
    subject.create().await.unwrap();
    assert_eq!((subject.gce.count(METADATA_GRANT), sign_ins(&subject)), (1, [0; 3]));
}

#[tokio::test]
async fn each_mistake_in_a_secret_is_named_by_its_key() {
    let mut subject = Subject::new().await;
    let secret = subject.secret.clone();
    for (key, value, expected) in [
        ("projectID", None, "secret.projectID: is required"),
        ("projectID", Some("My Project"), "secret.projectID: must give the project's ID"),
        ("projectID", Some("a/zones/b"), "secret.projectID: must give the project's ID"),
        ("token", None, "secret.token: is required"),
        ("userData", Some(" \n"), "secret.userData: is required"),
        ("userData", Some(&"x".repeat((256 << 10) + 1)), "secret.userData: is longer than 256 KiB"),
        ("credentialsConfig", None, "secret.serviceAccountJSON: is required"),
        (
            "credentialsConfig",
            Some("eyJ0eXBlIjoi"),
            "secret.credentialsConfig: must be a JSON object",
        ),
        (
            "credentialsConfig",
            Some(r#"{"type": "authorized_user"}"#),
            "secret.credentialsConfig: its type",
        ),
    ] {
        subject.secret.clone_from(&secret);
        subject.set_secret(key, value);
        let [errors, _] = subject.problems().await;
        assert!(errors.len() == 1 && errors[0].starts_with(expected), "{key}: {errors:?}");
        let error = subject.create().await.unwrap_err();
        assert!(error.code == INVALID_ARGUMENT && error.message.contains(expected), "{error:?}");
    }
    assert_eq!(subject.gce.calls().len(), 0);

    subject.secret = secret;
    let mut class = subject.class();
    class.secret.last_mut().unwrap().1 = vec![0x1f, 0x8b, 8];
    let errors = subject.call().validate_class(&class).await.unwrap().errors;
    assert!(errors.len() == 1 && errors[0].message.contains("gzipped"), "{errors:?}");
}
