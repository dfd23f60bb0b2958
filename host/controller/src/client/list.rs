//! A consistent list, a page at a time.

use rootstock_lifecycle::{ApiError, Kind, Object};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::decode;
use super::{ApiClient, Collection, unreadable};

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

impl ApiClient {
    /// What `decode` keeps of each item, and the resource version of the whole list.
    pub async fn list<T>(
        &self,
        collection: &Collection,
        mut decode: impl FnMut(&RawValue) -> Result<Option<T>, ApiError>,
    ) -> Result<(Vec<T>, String), ApiError> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let query = [("limit", page_size(collection)), ("continue", &token)];
            let body = self.call(collection.query(&query)).await?;
            let Page { metadata, items } = serde_json::from_slice(&body).map_err(unreadable)?;
            for item in items.into_iter().flatten() {
                objects.extend(decode(item)?);
            }
            if metadata.next.is_empty() {
                return Ok((objects, metadata.resource_version));
            }
            token = metadata.next;
        }
    }

    /// The version that a list would have now.
    pub async fn list_version(&self, collection: &Collection) -> Result<String, ApiError> {
        let body = self.call(collection.query(&[("limit", "1")])).await?;
        let page: Page = serde_json::from_slice(&body).map_err(unreadable)?;
        Ok(page.metadata.resource_version)
    }

    /// Every object, or an error: a list with a gap could be taken as proof of absence.
    pub async fn list_all(&self, kind: Kind, from: &Collection) -> Result<Vec<Object>, ApiError> {
        Ok(self.list(from, |item| decode(kind, item).map(Some).map_err(unreadable)).await?.0)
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
