//! Asking the cloud about Machines that seem well, within a tenth of its read rate.

mod notices;
mod rounds;
mod state;

pub use notices::plan_notices;
pub use rounds::plan_survey;
pub use state::{Finding, Surveys};
