//! Flag values as Go writes them.

use std::time::Duration;

pub use rootstock_api::duration::parse as duration;

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub trait GoFlag {
    /// Takes `--flag`, `--flag=true` and `--flag=false`.
    fn go_bool(self, default: bool) -> Self;
    /// Goes with the parser [`duration`].
    fn go_duration(self, default: Duration) -> Self;
}

impl GoFlag for clap::Arg {
    fn go_bool(self, default: bool) -> Self {
        self.action(clap::ArgAction::Set)
            .value_parser(boolean)
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .default_missing_value("true")
            .default_value(default.to_string())
    }

    fn go_duration(self, default: Duration) -> Self {
        self.value_name("DURATION")
            // So that a negative one is refused for what it is.
            .allow_hyphen_values(true)
            .required(false)
            .default_value(rootstock_api::duration::format(default))
    }
}
