//! What AWS's error codes mean.

use rootstock_guest_sdk::{Code, Error, Response, clouds::aws::THROTTLED};

use super::Element;

/// From a launch, these mean that another pool might do better.
const NO_CAPACITY: &[&str] = &[
    "InstanceLimitExceeded",
    "InsufficientAddressCapacity",
    "InsufficientCapacity",
    "InsufficientCapacityOnHost",
    "InsufficientFreeAddressesInSubnet",
    "InsufficientHostCapacity",
    "InsufficientInstanceCapacity",
    "InsufficientReservedInstanceCapacity",
    "InsufficientVolumeCapacity",
    "MaxIOPSLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "ReservationCapacityExceeded",
    "RouteLimitExceeded",
    "SpotMaxPriceTooLow",
    "UnfulfillableCapacity",
    "Unsupported",
    "VcpuLimitExceeded",
    "VolumeLimitExceeded",
];
const UNAUTHENTICATED: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "RequestExpired",
    "SignatureDoesNotMatch",
];
const DENIED: &[&str] = &["UnauthorizedOperation", "AccessDenied"];
const INVALID: &[&str] = &[
    "InvalidBlockDeviceMapping",
    "InvalidGroup.NotFound",
    "InvalidKeyPair.NotFound",
    "InvalidParameterCombination",
    "InvalidParameterValue",
    "InvalidSnapshot.NotFound",
    "InvalidSubnetID.NotFound",
];
const TOKEN_SPENT: &[&str] = &["IdempotentParameterMismatch", "IdempotentInstanceTerminated"];

/// A request that failed, with AWS's own code if it gave one.
pub struct Failure {
    aws_code: String,
    error: Error,
}

impl Failure {
    pub fn of(action: &str, response: &Response, document: Option<&Element>) -> Self {
        // EC2's shape, then that of STS.
        let detail = document.and_then(|root| root.find("Errors/Error").or(root.find("Error")));
        let aws_code = detail.map_or("", |detail| detail.text("Code").trim());
        let mut message = match detail {
            Some(detail) => format!("{action}: {aws_code}: {}", detail.text("Message").trim()),
            None => format!("{action}: not a reply of AWS: {}", response.error().message),
        };
        // AWS's support asks for it. EC2 and STS spell it differently.
        let in_body = document.and_then(|root| root.find("RequestID").or(root.find("RequestId")));
        if let Some(id) = in_body.map(Element::own_text).or(response.header("x-amzn-requestid")) {
            message += &format!(" (request ID {})", id.trim());
        }
        let throttled = THROTTLED.contains(&aws_code) || response.status == 429;
        let code =
            if throttled { Code::Unavailable } else { code(action, aws_code, response.status) };
        let mut error = Error::new(code, message).with_retry_after(response.retry_after());
        error.throttled = throttled;
        // A server's error, or a stranger's reply, leaves open whether the request took effect.
        let refused = throttled || code == Code::ResourceExhausted || response.status / 100 == 4;
        error.nothing_done = refused && !aws_code.is_empty() && !TOKEN_SPENT.contains(&aws_code);
        Self { aws_code: aws_code.into(), error }
    }

    /// The instance or interface is gone, or not visible yet.
    pub fn is_not_found(&self) -> bool {
        ["InvalidInstanceID.NotFound", "InvalidNetworkInterfaceID.NotFound"]
            .contains(&self.aws_code.as_str())
    }

    /// AWS itself says that it cannot answer.
    pub fn is_outage(&self) -> bool {
        !self.aws_code.is_empty() && self.error.code == Code::Unavailable && !self.error.throttled
    }

    pub fn is_unknown_instance(&self) -> bool {
        ["InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed"]
            .contains(&self.aws_code.as_str())
    }

    /// The client token has been used before.
    pub fn is_token_spent(&self) -> bool {
        TOKEN_SPENT.contains(&self.aws_code.as_str())
    }

    pub fn is_parameter_mismatch(&self) -> bool {
        self.aws_code == "IdempotentParameterMismatch"
    }
}

/// The code counts before the status, since lack of capacity comes as a server's error.
fn code(action: &str, aws_code: &str, status: u16) -> Code {
    match aws_code {
        _ if action == "RunInstances" && NO_CAPACITY.contains(&aws_code) => Code::ResourceExhausted,
        _ if UNAUTHENTICATED.contains(&aws_code) => Code::Unauthenticated,
        _ if DENIED.contains(&aws_code) => Code::PermissionDenied,
        _ if INVALID.contains(&aws_code) || aws_code.starts_with("InvalidAMIID.") => {
            Code::InvalidArgument
        }
        _ if status >= 500 || status == 408 => Code::Unavailable,
        _ => Code::Internal,
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { aws_code: String::new(), error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
