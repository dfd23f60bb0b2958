//! What a Machine's status says while its VM is being made.

use rootstock_api::{OperationState, OperationType, Phase};

use super::pass::Pass;
use super::progress::Hold;
use crate::driver::{Code, Error};

pub(super) const CREATING: &str = "Creating machine on cloud provider";

/// Upstream's words for an error of a launch.
pub(super) fn provider_message(error: &Error) -> String {
    format!("Cloud provider message - {error}")
}

pub(super) fn show_hold(pass: &mut Pass, describe: fn(&Error) -> String) {
    match pass.record.retry.hold.clone() {
        Some(Hold::Waiting(cause)) => show_waiting(pass, cause.to_owned()),
        Some(Hold::Error { error, is_blip: true, .. }) => {
            show_waiting(pass, format!("retrying after {error}"))
        }
        Some(Hold::Error { error, .. }) => {
            let text = describe(&error);
            show_failure(
                pass,
                error.code,
                pass.class().map_or(text.clone(), |class| class.explain(&text)),
            );
        }
        None => {}
    }
}

pub(super) fn show_waiting(pass: &mut Pass, cause: String) {
    if *pass.machine.phase() != Phase::Failed {
        pass.set_operation(
            OperationType::Create,
            OperationState::Processing,
            format!("{CREATING}: {cause}"),
        );
    }
}

pub(super) fn show_failure(pass: &mut Pass, code: Code, description: String) {
    if pass.is_being_created() {
        pass.set_phase(Phase::CrashLoopBackOff);
    }
    pass.set_operation_with_code(
        OperationType::Create,
        OperationState::Failed,
        description,
        Some(code),
    );
}
