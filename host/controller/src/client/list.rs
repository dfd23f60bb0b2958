//! A consistent list, a page at a time.

use rootstock_lifecycle::{ApiError, Kind, Object};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::decode;
use super::{ApiClient, Collection, unreadable};

pub(crate) struct Pages<'a> {
    api: &'a ApiClient,
    kind: Kind,
    collection: &'a Collection,
    /// `None` after the last page.
    next: Option<String>,
    /// The resource version of the whole list, once a page has come.
    pub version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

impl<'a> Pages<'a> {
    pub fn new(api: &'a ApiClient, kind: Kind, collection: &'a Collection) -> Self {
        Self { api, kind, collection, next: Some(String::new()), version: String::new() }
    }

    /// Each item is an object, or the reason why it could not be decoded.
    pub async fn next(&mut self) -> Result<Option<Vec<Result<Object, String>>>, ApiError> {
        let Some(token) = self.next.take() else { return Ok(None) };
        let query = [("limit", page_size(self.kind)), ("continue", &token)];
        let body = self.api.call(self.collection.query(&query)).await?;
        let page: Page = serde_json::from_slice(&body).map_err(unreadable)?;
        self.next = Some(page.metadata.next).filter(|token| !token.is_empty());
        self.version = page.metadata.resource_version;
        let items = page.items.into_iter().flatten();
        Ok(Some(items.map(|item| decode(self.kind, item)).collect()))
    }

    /// The version that a list would have now.
    pub async fn version_alone(self) -> Result<String, ApiError> {
        let body = self.api.call(self.collection.query(&[("limit", "1")])).await?;
        let page: Page = serde_json::from_slice(&body).map_err(unreadable)?;
        Ok(page.metadata.resource_version)
    }

    /// Every object, or an error: a list with a gap could be taken as proof of absence.
    pub async fn collect(mut self) -> Result<Vec<Object>, ApiError> {
        let mut objects = Vec::new();
        while let Some(page) = self.next().await? {
            for object in page {
                objects.push(object.map_err(unreadable)?);
            }
        }
        Ok(objects)
    }
}

/// A page is held whole until it is decoded, which drops most of a Secret, a pod or a Node.
fn page_size(kind: Kind) -> &'static str {
    match kind {
        Kind::Secret | Kind::Token => "16",
        Kind::Pod | Kind::Node => "128",
        _ => "256",
    }
}
