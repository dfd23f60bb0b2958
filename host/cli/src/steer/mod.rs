//! The commands that steer a running fleet. Each writes what kubectl could write too.

mod change;
pub mod hold;
pub mod replace;
pub mod rollout;
mod rollout_status;
