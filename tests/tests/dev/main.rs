//! `rootstock dev`, the local cluster behind it, and the fake driver.

mod assets;
mod cluster;
mod command;
mod fake_driver;
mod proxy;
