//! The AWS driver, natively, against scripted replies.

mod access;
mod accounts;
mod calls;
mod client_tokens;
mod errors;
mod fields;
mod script;
mod validation;
