//! The command line, without a cluster.

mod arguments;
mod refusals;
mod serving;
mod site;
