//! Where a class's OpenStack services answer, and calls to them, which the host authenticates.

use serde_json::Value;

use crate::{Class, Context, Error, Method, Request, Response, Result, encoding::escape};

pub const REGION_PATH: &str = "providerSpec.spec.region";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Nova.
    Compute,
    /// Neutron.
    Network,
    /// Glance.
    Image,
    /// Cinder.
    Volume,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Compute, Self::Network, Self::Image, Self::Volume];

    /// Its names in a catalog. The first that is there counts.
    pub fn types(self) -> &'static [&'static str] {
        match self {
            Self::Compute => &["compute"],
            Self::Network => &["network"],
            Self::Image => &["image"],
            Self::Volume => &["volumev3", "block-storage", "block-store", "volume"],
        }
    }

    /// With the API's version, which a catalog may leave out, and no slash at the end.
    pub fn url(self, class: &Class) -> Result<String> {
        let Some(url) = self.types().iter().find_map(|kind| class.catalog_url(kind)) else {
            let lack = format!("the catalog has no public {} endpoint there", self.types()[0]);
            return Err(Error::invalid(REGION_PATH, lack));
        };
        let has_version = url.split('/').skip(3).any(is_version);
        let last_version = url.rsplit_once('/').filter(|(_, last)| has_version && is_version(last));
        let root = last_version.map_or(&*url, |(root, _)| root);
        Ok(match self {
            Self::Compute | Self::Volume if has_version => url,
            Self::Compute => format!("{url}/v2.1"),
            Self::Volume => format!("{url}/v3/{}", escape(project_id(class).unwrap_or_default())),
            Self::Network => format!("{root}/v2.0"),
            Self::Image => format!("{root}/v2"),
        })
    }
}

/// Whether a segment of a path is like `v2` or `v2.1`.
pub fn is_version(segment: &str) -> bool {
    let number = segment.strip_prefix('v').filter(|number| !number.is_empty());
    number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

/// The project to which the host has signed in.
pub fn project_id(class: &Class) -> Option<&str> {
    class.extensions.get("project-id").map(String::as_str)
}

/// Calls a service in the class's region. `path` follows the version, and is escaped already.
///
/// ```
/// # use rootstock_guest_sdk::{Class, Method, Response, testing::TestHost};
/// use rootstock_guest_sdk::clouds::openstack::{self, Service};
///
/// # let (host, mut class) = (TestHost::new(), Class::default());
/// # class.extensions.insert("catalog".into(), r#"{"network": "https://n.example"}"#.into());
/// # let url = "https://n.example/v2.0/ports?device_id=7";
/// # let context = &host.expect(Method::Get, url, Response::new(200, "{}")).context();
/// openstack::call(context, &class, Service::Network, Method::Get, "ports?device_id=7", None)?;
/// # Ok::<(), rootstock_guest_sdk::Error>(())
/// ```
pub fn call(
    context: &Context,
    class: &Class,
    service: Service,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<Response> {
    let request = Request::new(method, format!("{}/{path}", service.url(class)?));
    context.send(&body.into_iter().fold(request, Request::with_json))?.error_for_status()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Service::*, *};

    #[test]
    fn a_url_has_one_version_however_the_catalog_spells_it() {
        for (service, kind, listed, url) in [
            (Compute, "compute", "https://c/v2.1/p", "https://c/v2.1/p"),
            (Compute, "compute", "https://v2/nova", "https://v2/nova/v2.1"),
            (Network, "network", "http://v1", "http://v1/v2.0"),
            (Network, "network", "https://c/net/v2.0", "https://c/net/v2.0"),
            (Image, "image", "https://c:9292/v1", "https://c:9292/v2"),
            (Volume, "volumev3", "https://c/v3/p", "https://c/v3/p"),
            (Volume, "block-storage", "https://c/volume", "https://c/volume/v3/p"),
        ] {
            let mut class = Class::default();
            class.extensions.insert("catalog".into(), json!({kind: listed}).to_string());
            class.extensions.insert("project-id".into(), "p".into());
            assert_eq!(service.url(&class).unwrap(), url);
        }
    }
}
