//! End-to-end tests, cloud simulators, the simulation and the benchmark.
