//! Absence counts only in the account that holds the instance.

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{
    Class, Code, DeleteStep, Driver, Machine, Operation, Result, testing::TestHost,
};
use serde_json::json;

use crate::script::*;

/// A Machine of account 111, with the state of create and with that of initialize.
fn launched() -> [Machine; 2] {
    let (host, class) = (TestHost::new(), class(json!({})));
    host.image()
        .reply("RunInstances", &format!("<ownerId>111</ownerId>{}", instance("i-1", "m", "")));
    let state = host.launch(&class, &Machine::new("m")).unwrap().state;
    let created = with_id("i-1").with_state(Operation::Create, state);
    let state = Aws::initialize(&host.context(), &class, &created).unwrap().state;
    [created, with_id("i-1").with_state(Operation::Initialize, state)]
}

fn with_new_key() -> Class {
    class(json!({})).with_secret("providerAccessKeyId", "NEWKEY")
}

fn delete_as(host: &TestHost, account: &str, machine: &Machine) -> Result<DeleteStep> {
    let identity =
        format!("<GetCallerIdentityResult><Account>{account}</Account></GetCallerIdentityResult>");
    host.refuse(400, "InvalidInstanceID.NotFound").reply("GetCallerIdentity", &identity);
    Aws::delete(&host.context(), &with_new_key(), machine)
}

#[test]
fn keys_of_another_account_are_named_and_never_taken_for_absence() {
    for machine in launched() {
        let host = TestHost::new();
        let deletion = delete_as(&host, "222", &machine).unwrap_err();
        let status = Aws::status(&host.page(&[], "").context(), &with_new_key(), &machine);
        for error in [deletion, status.unwrap_err()] {
            assert_eq!((error.code, error.state), (Code::FailedPrecondition, None));
            assert!(error.message.ends_with("account 222, but the instance is in account 111"));
        }
        let request = &host.requests()[1];
        assert_eq!(request.url, "https://sts.eu-west-1.amazonaws.com/");
    }
}

#[test]
fn the_same_keys_cost_no_question_and_new_ones_count_once_sts_vouches_for_them() {
    let ([_, machine], host) = (launched(), TestHost::new());
    let context = host.refuse(400, "InvalidInstanceID.NotFound").context();
    assert_eq!(Aws::delete(&context, &class(json!({})), &machine), Ok(DeleteStep::nothing_found()));
    host.refuse(400, "InvalidInstanceID.NotFound").refuse(503, "ServiceUnavailable");
    assert!(Aws::delete(&host.context(), &with_new_key(), &machine).is_err());
    assert_eq!(delete_as(&host, "111", &machine), Ok(DeleteStep::nothing_found()));
}
