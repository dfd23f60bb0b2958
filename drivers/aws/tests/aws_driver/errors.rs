//! What each of AWS's refusals becomes.

use rootstock_driver_aws::Aws;
use rootstock_guest_sdk::{Code, Driver, Error, Machine, Method, Response, testing::TestHost};
use serde_json::json;

use crate::script::*;

fn refused_launch(status: u16, code: &str) -> Error {
    let host = TestHost::new();
    host.image().refuse(status, code).launch(&class(json!({})), &Machine::new("m")).unwrap_err()
}

#[test]
fn a_refused_launch_has_the_code_of_its_cause() {
    let no_capacity =
        "InsufficientCapacity InsufficientAddressCapacity InsufficientInstanceCapacity
        InsufficientVolumeCapacity InstanceLimitExceeded VcpuLimitExceeded VolumeLimitExceeded
        MaxIOPSLimitExceeded RouteLimitExceeded Unsupported MaxSpotInstanceCountExceeded
        InsufficientFreeAddressesInSubnet ReservationCapacityExceeded UnfulfillableCapacity
        SpotMaxPriceTooLow InsufficientCapacityOnHost";
    let invalid = "InvalidAMIID.NotFound InvalidAMIID.Malformed InvalidSubnetID.NotFound
        InvalidGroup.NotFound InvalidParameterValue InvalidParameterCombination";
    // Status, AWS's codes, and the code, throttled and nothing-done that follow.
    let table = [
        (500, no_capacity, (Code::ResourceExhausted, false, true)),
        (400, no_capacity, (Code::ResourceExhausted, false, true)),
        (503, "RequestLimitExceeded EC2ThrottledException", (Code::Unavailable, true, true)),
        (500, "InternalError Unavailable", (Code::Unavailable, false, false)),
        (401, "AuthFailure", (Code::Unauthenticated, false, true)),
        (403, "UnauthorizedOperation AccessDenied", (Code::PermissionDenied, false, true)),
        (400, invalid, (Code::InvalidArgument, false, true)),
        (400, "PendingVerification", (Code::Internal, false, true)),
    ];
    for (status, codes, expected) in table {
        for code in codes.split_whitespace() {
            let error = refused_launch(status, code);
            assert_eq!((error.code, error.throttled, error.nothing_done), expected, "{code}");
            assert_eq!(error.message, format!("RunInstances: {code}: it's so"));
        }
    }
}

#[test]
fn only_a_launch_can_lack_capacity() {
    let host = TestHost::new();
    let error =
        Aws::list(&host.refuse(400, "Unsupported").context(), &class(json!({}))).unwrap_err();
    assert_eq!(error.code, Code::Internal);
}

#[test]
fn an_unknown_image_is_the_classs_fault() {
    let host = TestHost::new();
    host.reply("DescribeImages", "<imagesSet/>");
    let error = host.launch(&class(json!({})), &Machine::new("m")).unwrap_err();
    assert_eq!(error.code, Code::InvalidArgument);
    assert!(error.message.starts_with("providerSpec.ami: ami-1"), "{error}");
}

#[test]
fn a_spent_token_never_says_that_nothing_was_done() {
    for code in ["IdempotentParameterMismatch", "IdempotentInstanceTerminated"] {
        let host = TestHost::new();
        host.image().refuse(400, code).refuse(503, "RequestLimitExceeded");
        let error = host.launch(&class(json!({})), &Machine::new("m")).unwrap_err();
        assert_eq!((error.throttled, error.nothing_done), (true, false));
        assert_eq!(host.forms()[2]["Filter.1.Name"], "client-token");
    }
}

#[test]
fn a_reply_that_is_not_whole_or_not_ec2s_proves_nothing() {
    let deep = "<a>".repeat(100_000) + &"</a>".repeat(100_000);
    let bodies = [
        "",
        "<html>Please log in</html>",
        "<DescribeInstancesResponse/>",
        "<DescribeInstancesResponse><reservationSet/>",
        &deep,
    ];
    for (status, body) in
        [200, 404].into_iter().flat_map(|status| bodies.map(|body| (status, body)))
    {
        let (host, class) = (TestHost::new(), class(json!({})));
        host.image().serve({
            let response = Response::new(status, body);
            move |_| Ok(response.clone())
        });
        assert!(!host.launch(&class, &Machine::new("m")).unwrap_err().nothing_done);
        assert!(Aws::status(&host.context(), &class, &with_id("i-1")).is_err());
        assert!(Aws::delete(&host.context(), &class, &with_id("i-1")).is_err());
        assert!(Aws::list(&host.context(), &class).is_err());
    }
}

#[test]
fn a_failed_initialization_is_uninitialized_unless_it_was_throttled() {
    let class = class(json!({"srcAndDstChecksEnabled": false}));
    let host = TestHost::new();
    let initialize = || Aws::initialize(&host.context(), &class, &with_id("i-1")).unwrap_err();
    host.refuse(403, "UnauthorizedOperation").expect_lost_reply(Method::Post, "");
    assert_eq!([initialize().code, initialize().code], [Code::Uninitialized; 2]);
    host.refuse(503, "RequestLimitExceeded");
    assert!(initialize().throttled);
}

#[test]
fn an_error_keeps_its_request_id() {
    let error = "<Error><Code>AuthFailure</Code><Message>no</Message></Error>";
    for response in [
        Response::new(
            401,
            format!("<Response><Errors>{error}</Errors><RequestID>r-1</RequestID></Response>"),
        ),
        Response::new(
            401,
            format!("<ErrorResponse>{error}<RequestId>r-1</RequestId></ErrorResponse>"),
        ),
        Response::new(401, format!("<ErrorResponse>{error}</ErrorResponse>"))
            .with_header("x-amzn-RequestId", "r-1"),
    ] {
        let host = TestHost::new();
        let error =
            Aws::list(&host.expect(Method::Post, "", response).context(), &class(json!({})))
                .unwrap_err();
        assert_eq!(error.message, "DescribeInstances: AuthFailure: no (request ID r-1)");
    }
}
