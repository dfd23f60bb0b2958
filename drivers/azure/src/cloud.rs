//! Azure's three clouds.

use crate::spec::Spec;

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

    pub fn of(spec: &Spec) -> Option<&'static Self> {
        let name = spec.cloud_configuration.as_ref().map_or("AzurePublic", |cloud| &cloud.name);
        CLOUDS.iter().find(|cloud| cloud.name == name)
    }
}
