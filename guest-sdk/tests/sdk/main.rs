//! The SDK as a driver's author uses it.

mod context;
mod reading;
