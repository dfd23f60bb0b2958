//! The parts that need no cluster and no component.

mod answers;
mod swap;
