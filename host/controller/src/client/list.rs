//! A consistent list, a page at a time.

use rootstock_lifecycle::{ApiError, Kind, Object};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::decode;
use super::{ApiClient, Collection, unreadable};

pub(crate) struct Pages<'a> {
    api: &'a ApiClient,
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
    pub fn new(api: &'a ApiClient, collection: &'a Collection) -> Self {
        Self { api, collection, next: Some(String::new()), version: String::new() }
    }

    pub async fn next<T>(
        &mut self,
        decode: impl FnMut(&RawValue) -> Result<T, ApiError>,
    ) -> Result<Option<Vec<T>>, ApiError> {
        let Some(token) = self.next.take() else { return Ok(None) };
        let query = [("limit", page_size(self.collection)), ("continue", &token)];
        let body = self.api.call(self.collection.query(&query)).await?;
        let page: Page = serde_json::from_slice(&body).map_err(unreadable)?;
        self.next = Some(page.metadata.next).filter(|token| !token.is_empty());
        self.version = page.metadata.resource_version;
        page.items.into_iter().flatten().map(decode).collect::<Result<_, _>>().map(Some)
    }

    /// The version that a list would have now.
    pub async fn version_alone(self) -> Result<String, ApiError> {
        let body = self.api.call(self.collection.query(&[("limit", "1")])).await?;
        let page: Page = serde_json::from_slice(&body).map_err(unreadable)?;
        Ok(page.metadata.resource_version)
    }

    /// Every object, or an error: a list with a gap could be taken as proof of absence.
    pub async fn collect(mut self, kind: Kind) -> Result<Vec<Object>, ApiError> {
        let mut objects = Vec::new();
        while let Some(page) = self.next(|item| decode(kind, item).map_err(unreadable)).await? {
            objects.extend(page);
        }
        Ok(objects)
    }
}

/// A page is held whole until it is decoded, which drops most of a Secret, a pod or a Node.
fn page_size(collection: &Collection) -> &'static str {
    match collection.resource {
        "secrets" | "configmaps" => "16",
        "pods" | "nodes" => "128",
        _ => "256",
    }
}
