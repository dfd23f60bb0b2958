//! The optional exports. Each has a world of its own, so that a component has only those it names.

use super::{Exported, context, convert, wit};
use crate::{Notice, Notices, Tags};

macro_rules! world {
    ($module:ident, $name:tt) => {
        #[allow(unsafe_code, clippy::all)]
        pub mod $module {
            wit_bindgen::generate!({
                path: ["../wit", "../wit/upkeep"],
                world: $name,
                with: { "rootstock:driver/types@1.0.0": crate::wasm::bindings::rootstock::driver::types },
                pub_export_macro: true,
                export_macro_name: "export_world",
            });
        }
    };
}

world!(notices, "rootstock:upkeep/with-notices");
world!(tags, "rootstock:upkeep/with-tags");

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
