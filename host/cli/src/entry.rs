//! From the process's arguments to its exit status.

use std::any::Any;
use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use clap::error::ErrorKind;

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE: u8 = 141;

/// Parses the command line and runs `main` to its end.
pub fn start<Cli: Parser>(main: impl AsyncFnOnce(Cli) -> Result<ExitCode>) -> ExitCode {
    let cli = match Cli::try_parse_from(rewrite(std::env::args_os())) {
        Ok(cli) => cli,
        Err(error) => return explain_usage(&error),
    };
    // `println!` panics once its reader has gone. Unwinding quietly lets commands clean up.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !is_closed_pipe(panic.payload()) {
            report(panic);
        }
    }));
    match panic::catch_unwind(AssertUnwindSafe(|| block_on(main(cli)))) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) if error.chain().count() == 1 => CLOSED_PIPE.into(),
            _ => fail(&with_causes(&error)),
        },
        Err(payload) if is_closed_pipe(&*payload) => CLOSED_PIPE.into(),
        Err(payload) => panic::resume_unwind(payload),
    }
}

fn block_on(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    rootstock_sandbox::install_tls_provider();
    rootstock_sandbox::limit_kept_memory();
    let runtime = crate::runtime::build().context("cannot start the runtime")?;
    let result = runtime.block_on(work);
    // Tasks are dropped, but a compilation or a name lookup is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    result
}

/// Turns each way of calling the binary into `rootstock COMMAND ...`.
fn rewrite(mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let program = arguments.next().unwrap_or_default();
    let program = Path::new(&program).file_name().and_then(|name| name.to_str());
    let mut arguments: Vec<OsString> = arguments.collect();
    let asks_for_help = arguments
        .first()
        .is_some_and(|first| ["-h", "--help", "-V", "--version"].iter().any(|flag| first == flag));
    let half = match (command_position(&arguments), program) {
        _ if asks_for_help => None,
        (Some(position), _) => {
            arguments.rotate_left(position);
            None
        }
        (None, Some("machine-controller-manager")) => Some("--half=fleet"),
        (None, Some("machine-controller")) => Some("--half=machines"),
        (None, Some("kubectl-rootstock")) => None,
        // Gardener gives the provider's sidecar flags and no command.
        (None, _) => (!arguments.is_empty()).then_some("--half=machines"),
    };
    if let Some(half) = half {
        arguments.splice(..0, ["run".into(), half.into()]);
    }
    if arguments.first().is_some_and(|command| command == "run") {
        arguments.iter_mut().for_each(dash_flag_name);
    }
    let name = if program == Some("kubectl-rootstock") { "kubectl rootstock" } else { "rootstock" };
    arguments.insert(0, name.into());
    arguments
}

/// Where the first word is that is neither a flag nor a flag's value.
fn command_position(arguments: &[OsString]) -> Option<usize> {
    let mut may_be_value = false;
    arguments.iter().position(|argument| {
        let bytes = argument.as_encoded_bytes();
        let is_flag = bytes.starts_with(b"-");
        let is_command = !is_flag && !may_be_value;
        may_be_value =
            is_flag && !bytes.contains(&b'=') && (bytes.len() == 2 || bytes.starts_with(b"--"));
        is_command
    })
}

/// Upstream reads `_` in a flag's name as `-`.
fn dash_flag_name(argument: &mut OsString) {
    if let Some(flag) = argument.to_str().filter(|text| text.starts_with("--")) {
        let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
        *argument = (name.replace('_', "-") + value).into();
    }
}

fn explain_usage(error: &clap::Error) -> ExitCode {
    let status = match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => ExitCode::SUCCESS,
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => ExitCode::FAILURE,
        _ => {
            let text = error.to_string();
            let paragraphs = text.trim_start_matches("error: ").split("\n\n").filter(|paragraph| {
                !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more information")
            });
            return fail(&paragraphs.map(str::trim).collect::<Vec<_>>().join("; "));
        }
    };
    let _ = error.print();
    status
}

/// Many errors quote their cause, which is then not said twice.
fn with_causes(error: &anyhow::Error) -> String {
    error.chain().skip(1).fold(error.to_string(), |text, cause| {
        let cause = cause.to_string();
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

fn fail(message: &str) -> ExitCode {
    let parts = message.split(char::is_control).map(str::trim).filter(|part| !part.is_empty());
    let _ = writeln!(io::stderr(), "rootstock: {}", parts.collect::<Vec<_>>().join(" "));
    ExitCode::FAILURE
}

fn is_closed_pipe(panic: &(dyn Any + Send)) -> bool {
    panic.downcast_ref::<String>().is_some_and(|message| {
        message.starts_with("failed printing to std") && message.contains("Broken pipe")
    })
}
