//! A machine controller for Kubernetes with sandboxed WASM cloud drivers.
fn main() {}
