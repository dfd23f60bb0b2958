//! The ways to sign in, which the host does for the driver.

use rootstock_tests::harness::Operation;
use rootstock_tests::openstack::{APPLICATION_CREDENTIAL, PASSWORD, PROJECT};

use crate::tenant::*;

#[tokio::test]
async fn every_kind_of_secret_signs_in_once() {
    let mut tenant = Tenant::new().await;
    let (usual, [id, name, secret]) = (tenant.secret.clone(), APPLICATION_CREDENTIAL);
    let identity = format!("{}/identity", tenant.cloud.url());
    let (saved_url, saved_password) =
        (format!("{identity}/v3/\n"), format!("\u{feff}{PASSWORD}\r\n"));
    let application = [("password", ""), ("applicationCredentialSecret", secret)];
    for entries in [
        &[] as &[(&str, &str)],
        &[("authURL", &identity)],
        &[("authURL", &format!("{identity}/v2.0"))],
        &[("authURL", &saved_url), ("password", &saved_password), ("insecure", "false")],
        &[("domainName", ""), ("domainID", "garden-id")],
        &[("tenantName", ""), ("tenantID", PROJECT)],
        &[("tenantID", "outdated"), ("domainID", "outdated")],
        &[("username", "visitor"), ("userDomainName", "guests")],
        &[("username", "visitor"), ("userDomainID", "guests-id")],
        &[application[0], application[1], ("applicationCredentialID", id)],
        &[application[0], application[1], ("applicationCredentialName", name)],
    ] {
        tenant.secret.clone_from(&usual);
        tenant.set_secret(entries);
        let before = tenant.cloud.count(Operation::SignIn);
        assert_eq!(tenant.problems().await, (vec![], vec![]), "{entries:?}");
        assert_eq!((tenant.status().await, tenant.list().await), (Ok(None), Ok(vec![])));
        assert_eq!(tenant.cloud.count(Operation::SignIn), before + 1, "{entries:?}");
    }
}

#[tokio::test]
async fn a_user_domain_that_gardeners_provider_ignored_is_tried_once() {
    let mut tenant = Tenant::new().await;
    tenant.set_secret(&[("userDomainName", "outdated")]);
    tenant.bring_up().await;
    assert_eq!(tenant.cloud.count(Operation::SignIn), 2);
    tenant.cloud.revoke_tokens();
    tenant.vm().await;
    assert_eq!(tenant.cloud.count(Operation::SignIn), 3);
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_for_all_classes_and_a_mended_one_at_once() {
    let mut tenant = Tenant::new().await;
    tenant.set_secret(&[("password", "mistyped")]);
    for class in ["one", "one", "another"] {
        tenant.class_name = class;
        let error = tenant.create().await.unwrap_err();
        assert_error(&error, UNAUTHENTICATED, "username, password, domainName, tenantName");
        assert!(error.nothing_done);
    }
    assert_eq!(tenant.cloud.count(Operation::SignIn), 1);
    tenant.set_secret(&[("password", PASSWORD)]);
    tenant.bring_up().await;
}

#[tokio::test]
async fn a_wrong_secret_is_named_by_its_key() {
    let mut tenant = Tenant::new().await;
    let usual = tenant.secret.clone();
    for (entry, key) in [
        (("authURL", ""), "authURL"),
        (("authURL", "keystone:5000"), "authURL"),
        (("username", ""), "username"),
        (("password", ""), "password"),
        (("domainName", ""), "domainName"),
        (("tenantName", ""), "tenantName"),
        (("caCert", "garbage"), "caCert"),
        (("insecure", "yes"), "insecure"),
        (("userData", ""), "userData"),
    ] {
        tenant.secret.clone_from(&usual);
        tenant.set_secret(&[entry]);
        let errors = tenant.problems().await.0;
        assert!(
            errors.len() == 1 && errors[0].starts_with(&format!("secret.{key}: ")),
            "{errors:?}"
        );
    }
    assert_eq!(tenant.status().await, Ok(None));
    tenant.set_secret(&[("authURL", &format!("{}/dashboard", tenant.cloud.url()))]);
    assert_error(&tenant.status().await.unwrap_err(), UNAUTHENTICATED, "secret.authURL");
}
