//! For tests that call a built driver without the host.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use rootstock_sandbox::CallError;
use rootstock_sandbox::types::{Error, Machine, StepState};

use crate::harness::component_bytes;

/// The driver's own error. A fault fails the test.
pub fn answer(error: CallError) -> Error {
    match error {
        CallError::Driver(error) => error,
        CallError::Fault(fault) => panic!("the driver gave no answer: {fault}"),
    }
}

/// Keeps a step's state on the Machine, as the host would.
pub fn store<T>(
    machine: &mut Machine,
    operation: &str,
    outcome: Result<T, CallError>,
    state: impl Fn(&T) -> Option<String>,
) -> Result<T, Error> {
    let outcome = outcome.map_err(answer);
    let wrap = |data| StepState { operation: operation.into(), data, extensions: Vec::new() };
    machine.state = match &outcome {
        Ok(step) => state(step).map(wrap),
        Err(error) => error.state.clone().map(wrap).or(machine.state.take()),
    };
    outcome
}

#[track_caller]
pub fn assert_fits_a_config_map_and_kubectl_apply(driver: &str) {
    /// For the rest of the ConfigMap, all of which `kubectl apply` keeps in one annotation.
    const ROOM: usize = 2048;
    let component = component_bytes(driver);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&component).unwrap();
    let encoded = gzip.finish().unwrap().len().div_ceil(3) * 4;
    assert!(component.len() <= 1 << 20, "{} bytes", component.len());
    assert!(encoded + ROOM <= 256 << 10, "{encoded} bytes");
}
