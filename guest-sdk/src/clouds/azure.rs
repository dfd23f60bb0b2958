//! Azure's three clouds, and calls to Resource Manager, which the host authenticates.

use serde::Deserialize;
use serde_json::Value;

use crate::{Class, Context, Error, Method, Request, Response, Result, encoding::escape};

/// The Secret's key, and its alias.
pub const SUBSCRIPTION: &[&str] = &["subscriptionID", "azureSubscriptionId"];
/// The operator's variable that replaces [`Cloud::resource_manager`].
pub const ENDPOINT_VARIABLE: &str = "AZURE_RESOURCE_MANAGER_ENDPOINT";

pub struct Cloud {
    pub name: &'static str,
    pub login: &'static str,
    pub resource_manager: &'static str,
    pub scope: &'static str,
}

pub static CLOUDS: [Cloud; 3] = [
    Cloud {
        name: "AzurePublic",
        login: "https://login.microsoftonline.com",
        resource_manager: "https://management.azure.com",
        scope: "https://management.azure.com/.default",
    },
    Cloud {
        name: "AzureChina",
        login: "https://login.chinacloudapi.cn",
        resource_manager: "https://management.chinacloudapi.cn",
        scope: "https://management.chinacloudapi.cn/.default",
    },
    Cloud {
        name: "AzureGovernment",
        login: "https://login.microsoftonline.us",
        resource_manager: "https://management.usgovcloudapi.net",
        scope: "https://management.core.usgovcloudapi.net/.default",
    },
];

impl Cloud {
    pub const PATH: &str = "providerSpec.cloudConfiguration.name";
    pub const RULE: &str = "must be AzurePublic, AzureChina or AzureGovernment";

    /// Without a name, the public one.
    pub fn named(name: Option<&str>) -> Result<&'static Self> {
        let found = CLOUDS.iter().find(|cloud| name.is_none_or(|name| cloud.name == name));
        found.ok_or_else(|| Error::invalid(Self::PATH, Self::RULE))
    }

    pub fn origin(&self, context: &Context) -> String {
        let set = context.env(ENDPOINT_VARIABLE);
        set.as_deref().unwrap_or(self.resource_manager).trim_end_matches('/').to_owned()
    }
}

/// Calls Resource Manager. `path` follows `providers/` in the class's resource group, is escaped
/// already, and has the `api-version`.
///
/// ```
/// # use rootstock_guest_sdk::{Class, Method, Response, clouds::azure, testing::TestHost};
/// # let class = Class::new("c", r#"{"resourceGroup": "g"}"#).with_secret("subscriptionID", "s");
/// # let (host, url) = (TestHost::new(), "azure.com/subscriptions/s/resourceGroups/g/providers/Micro");
/// # let context = &host.expect(Method::Get, url, Response::new(200, "{}")).context();
/// let path = "Microsoft.Compute/virtualMachines/vm?api-version=2023-09-01";
/// azure::arm(context, &class, Method::Get, path, None)?;
/// # Ok::<(), rootstock_guest_sdk::Error>(())
/// ```
pub fn arm(
    context: &Context,
    class: &Class,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Located {
        resource_group: String,
        cloud_configuration: Option<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    let spec: Located = class.spec()?;
    let origin =
        Cloud::named(spec.cloud_configuration.as_ref().map(|it| &*it.name))?.origin(context);
    let (subscription, group) =
        (escape(class.secret.require(SUBSCRIPTION)?), escape(&spec.resource_group));
    let url =
        format!("{origin}/subscriptions/{subscription}/resourceGroups/{group}/providers/{path}");
    let request = body.into_iter().fold(Request::new(method, url), Request::with_json);
    context.send(&request)?.error_for_status()
}
