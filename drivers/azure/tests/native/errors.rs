use std::time::Duration;

use rootstock_guest_sdk::Code::{self, *};

use super::*;

const VM: &str = "/virtualMachines/";
const NIC: &str = "/networkInterfaces/";

#[test]
fn refusals_get_the_codes_that_the_host_and_the_autoscaler_read() {
    #[rustfmt::skip]
    let cases: &[(&str, u16, &str, &str, Code)] = &[
        (VM, 409, "ZonalAllocationFailed", "", ResourceExhausted),
        (VM, 409, "AllocationFailed", "", ResourceExhausted),
        (VM, 409, "SkuNotAvailable", "", ResourceExhausted),
        (VM, 409, "ResourceQuotaExceeded", "", ResourceExhausted),
        (VM, 409, "OverconstrainedAllocationRequest", "", ResourceExhausted),
        (VM, 409, "OverconstrainedZonalAllocationRequest", "", ResourceExhausted),
        (VM, 409, "OperationNotAllowed", "Exceeding approved cores Quota", ResourceExhausted),
        (VM, 409, "OperationNotAllowed", "quota before exceeding", Internal),
        (VM, 400, "BadRequest", "NVMe is Not \n Supported", ResourceExhausted),
        (VM, 400, "BadRequest", "other", Internal),
        (NIC, 400, "BadRequest", "not supported", Internal),
        (NIC, 400, "SubnetIsFull", "", ResourceExhausted),
        (NIC, 400, "QuotaExceeded", "", ResourceExhausted),
        (NIC, 400, "InvalidResourceReference", "", InvalidArgument),
        (VM, 400, "InvalidParameter", "", InvalidArgument),
        (VM, 429, "OperationNotAllowed", "exceeding the request quota", Unavailable),
        (NIC, 429, "RetryableErrorDueToAnotherOperation", "", Unavailable),
        (VM, 400, "NicReservedForAnotherVm", "", Unavailable),
        (VM, 408, "RequestTimeout", "", Unavailable),
        (VM, 500, "InternalServerError", "", Unavailable),
        (VM, 502, "BadGateway", "", Unavailable),
        (VM, 503, "ServerBusy", "", Unavailable),
        (VM, 504, "GatewayTimeout", "", Unavailable),
        (VM, 401, "InvalidAuthenticationToken", "", Unauthenticated),
        (VM, 403, "AuthorizationFailed", "", PermissionDenied),
        (VM, 404, "ResourceGroupNotFound", "", Internal),
    ];
    for &(part, status, code, message, expected) in cases {
        let answer = refusal(status, code, message).with_header("Retry-After", "7");
        let error =
            create(&azure_answering(Method::Put, part, answer), &class(&spec())).unwrap_err();
        assert_eq!(error.code, expected, "{status} {code} {message}");
        assert_eq!(error.throttled, status == 429 && part == VM, "{code}");
        assert_eq!(error.retry_after, Some(Duration::from_secs(7)));
        assert!(error.message.starts_with("making ") && error.message.contains(code), "{error}");
    }
}

#[test]
fn nothing_is_said_to_be_done_only_when_every_write_was_refused() {
    let nothing_done = |part, status| {
        let host = azure_answering(Method::Put, part, refusal(status, "Any", ""));
        create(&host, &class(&spec())).unwrap_err().nothing_done
    };
    assert!(nothing_done(NIC, 400));
    assert!(!nothing_done(NIC, 500));
    assert!(!nothing_done(NIC, 408));
    assert!(!nothing_done(VM, 400), "the NIC was made");
}

#[test]
fn a_missing_image_or_agreement_is_a_fault_of_the_class() {
    let spec =
        spec_with(&[("properties.storageProfile.imageReference", json!({"urn": "p:o:s:v"}))]);
    for part in ["/vmimage/", "/agreements/"] {
        let host = azure_answering(Method::Get, part, refusal(404, "NotFound", ""));
        let error = create(&host, &class(&spec)).unwrap_err();
        assert!(error.code == InvalidArgument && error.message.contains("p:o:s:v"), "{error}");
    }
}

#[test]
fn a_vm_that_turns_out_to_exist_is_taken_up() {
    for answer in
        [refusal(412, "PreconditionFailed", ""), refusal(409, "PropertyChangeNotAllowed", "")]
    {
        let step = create(&azure_answering(Method::Put, VM, answer), &class(&spec())).unwrap();
        assert_eq!(step.vm.unwrap().provider_id, "azure:///westeurope/vm");
    }
}

#[test]
fn only_some_404s_prove_absence() {
    let cases = [
        (refusal(404, "ResourceNotFound", ""), true),
        (refusal(404, "NotFound", ""), true),
        (refusal(404, "ResourceGroupNotFound", ""), true),
        (refusal(404, "SubscriptionNotFound", ""), false),
        (Response::new(404, "<html>a proxy</html>"), false),
        (Response::new(200, "<html>a proxy</html>"), false),
    ];
    for (answer, absent) in cases {
        let host = azure_answering(Method::Get, "/resourceGroups/", answer);
        let (class, machine) = (class(&spec()), Machine::new("vm"));
        assert_eq!(Azure::status(&host.context(), &class, &machine).ok(), absent.then_some(None));
        assert_eq!(Azure::delete(&host.context(), &class, &machine).is_ok(), absent);
    }
}

#[test]
fn a_listing_that_may_be_incomplete_is_an_error() {
    let pages = [
        json!({"data": [], "resultTruncated": "true"}),
        json!({"data": [], "$skipToken": "again and again"}),
        json!({"data": {"columns": [], "rows": []}}),
        json!([]),
    ];
    for page in pages {
        let host = azure_answering(Method::Post, "ResourceGraph", Response::new(200, &page));
        assert!(Azure::list(&host.context(), &class(&spec())).is_err(), "{page}");
    }
}

#[test]
fn resource_graph_gives_its_wait_in_a_header_of_its_own() {
    let answer =
        refusal(429, "RateLimiting", "").with_header("x-ms-user-quota-resets-after", "00:01:03");
    let host = azure_answering(Method::Post, "ResourceGraph", answer);
    let error = Azure::list(&host.context(), &class(&spec())).unwrap_err();
    assert_eq!((error.throttled, error.retry_after), (true, Some(Duration::from_secs(63))));
}
