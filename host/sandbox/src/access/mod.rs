//! The credentials that the host holds for a driver: what the driver sees of them, how they become
//! a token, and which requests get it.

mod aws;
mod google;
mod keeper;
mod keys;
mod keystone;
mod login;
mod oauth;
mod own_cloud;
mod places;
mod session;
mod token;
mod view;
mod wire;

pub(crate) use keeper::Keeper;
pub(crate) use places::Passage;
pub(crate) use session::Pass;
pub(crate) use view::{Entries, USER_DATA, is_held};
