//! The optional exports.

use super::{Exported, context};
use crate::wasm::bindings::{notices, tags, wit};
use crate::wasm::convert;
use crate::{Notice, Notices, Tags};

use notices::exports::rootstock::upkeep::notices as wit_notices;

impl<D: Notices> wit_notices::Guest for Exported<D> {
    fn list_notices(class: wit::Class) -> Result<wit_notices::Listing, wit::Error> {
        let listing = D::notices(&context(), &class.into())?;
        Ok(wit_notices::Listing {
            notices: convert::each(listing.notices),
            refusals: convert::each(listing.refusals),
            extensions: Vec::new(),
        })
    }
}

impl From<Notice> for wit_notices::Notice {
    fn from(Notice { provider_id, reason, deadline }: Notice) -> Self {
        Self { provider_id, reason, deadline: convert::seconds(deadline), extensions: Vec::new() }
    }
}

impl<D: Tags> tags::exports::rootstock::upkeep::tags::Guest for Exported<D> {
    fn set_tags(
        class: wit::Class,
        machine: wit::Machine,
        dropped: Vec<String>,
    ) -> Result<wit::Progress, wit::Error> {
        Ok(D::set_tags(&context(), &class.into(), &machine.into(), &dropped)?.into())
    }
}
