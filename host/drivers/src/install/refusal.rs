//! Why a driver is not put into service.

const MAX_CAUSE_BYTES: usize = 900;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    /// One line, short enough for an Event.
    pub cause: String,
    /// The cause lies outside the ConfigMap, so trying again may help.
    pub may_pass: bool,
}

impl Refusal {
    pub fn lasting(cause: impl Into<anyhow::Error>) -> Self {
        let mut cause = format!("{:#}", cause.into()).replace(char::is_control, " ");
        cause.truncate(cause.floor_char_boundary(MAX_CAUSE_BYTES));
        Self { cause, may_pass: false }
    }

    pub fn passing(cause: impl Into<anyhow::Error>) -> Self {
        Self { may_pass: true, ..Self::lasting(cause) }
    }
}
