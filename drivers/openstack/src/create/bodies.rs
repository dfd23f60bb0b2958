//! The requests that a class's fields become.

use rootstock_guest_sdk::{Error, Machine, Result, encoding::base64};
use serde_json::{Value, json};

use crate::{
    api::Api,
    lookup::{self, Network},
    ownership::new_metadata,
    spec::path,
};

const MOST_ENCODED_USER_DATA: usize = 65_535;

pub struct Bodies<'a> {
    api: &'a Api<'a>,
    name: &'a str,
    flavor_id: String,
    image_id: String,
    security_group_ids: Vec<String>,
    /// Each with its subnets.
    networks: Vec<(Network, Vec<&'a str>)>,
    /// Zero leaves the disk to the flavor.
    root_disk_size: i64,
}

impl<'a> Bodies<'a> {
    /// Looks up every name, so that a wrong one is found before anything is made.
    pub fn resolve(api: &'a Api, machine: &'a Machine) -> Result<Self> {
        let (spec, flavor) = (&api.spec, lookup::flavor(api)?);
        let root_disk_size = match (spec.root_disk_size, &spec.root_disk_type, flavor.disk_size) {
            (0, Some(_), 0) => {
                let rule = "is required with rootDiskType, since the flavor has no disk";
                return Err(Error::invalid(&path("rootDiskSize"), rule));
            }
            (0, Some(_), of_flavor) => of_flavor,
            (given, ..) => given,
        };
        Ok(Self {
            api,
            name: &machine.name,
            flavor_id: flavor.id,
            image_id: lookup::image(api)?,
            security_group_ids: lookup::security_groups(api)?,
            networks: networks_with_subnets(api)?,
            root_disk_size,
        })
    }

    /// Without its metadata. Nova could choose a type only at a later microversion.
    pub fn volume(&self) -> Option<Value> {
        let spec = &self.api.spec;
        let mut volume = json!({
            "name": self.name,
            "size": self.root_disk_size,
            "imageRef": self.image_id,
            "availability_zone": spec.availability_zone,
        });
        let kind = spec.root_disk_type.as_deref()?;
        if !kind.is_empty() {
            volume["volume_type"] = kind.into();
        }
        Some(volume)
    }

    /// An empty list would ask for no address or no group, where absence asks for the default.
    pub fn ports(&self) -> impl Iterator<Item = Value> {
        self.networks.iter().map(|(network, subnets)| {
            let mut port = json!({
                "name": self.name,
                "network_id": network.id,
                "description": self.api.owner.port_description(),
            });
            if !subnets.is_empty() {
                port["fixed_ips"] = subnets.iter().map(|id| json!({"subnet_id": id})).collect();
            }
            if !self.security_group_ids.is_empty() {
                port["security_groups"] = json!(self.security_group_ids);
            }
            json!({"port": port})
        })
    }

    pub fn server(&self, port_ids: &[String], volume_id: Option<&str>, user_data: &str) -> Value {
        let spec = &self.api.spec;
        let networks = self.networks.iter().zip(port_ids);
        let networks =
            networks.map(|((network, _), port)| json!({"uuid": network.id, "port": port}));
        let mut server = json!({
            "name": self.name,
            "flavorRef": self.flavor_id,
            "imageRef": self.image_id,
            "availability_zone": spec.availability_zone,
            "key_name": spec.key_name,
            "metadata": new_metadata(self.api.class, spec),
            "networks": Value::from_iter(networks),
            "user_data": user_data,
        });
        if !spec.security_groups.is_empty() {
            let groups = spec.security_groups.iter().map(|name| json!({"name": name}));
            server["security_groups"] = groups.collect();
        }
        if let Some(is_wanted) = spec.use_config_drive {
            server["config_drive"] = is_wanted.into();
        }
        if self.root_disk_size > 0 {
            server["block_device_mapping_v2"] = json!([{
                "boot_index": 0,
                "source_type": if volume_id.is_some() { "volume" } else { "image" },
                "uuid": volume_id.unwrap_or(&self.image_id),
                "destination_type": "volume",
                "volume_size": self.root_disk_size,
                "delete_on_termination": volume_id.is_none(),
            }]);
        }
        let mut body = json!({"server": server});
        if !spec.server_group_id.is_empty() {
            body["os:scheduler_hints"] = json!({"group": spec.server_group_id});
        }
        body
    }
}

fn networks_with_subnets<'a>(api: &'a Api) -> Result<Vec<(Network, Vec<&'a str>)>> {
    let mut networks: Vec<_> = lookup::networks(api)?.into_iter().map(|it| (it, vec![])).collect();
    for subnet in api.spec.subnets() {
        let home = match api.spec.network_id.is_empty() {
            true => lookup::network_of_subnet(api, subnet)?,
            false => api.spec.network_id.clone(),
        };
        let Some((_, subnets)) = networks.iter_mut().find(|(network, _)| network.id == home) else {
            return Err(Error::invalid(
                &path("subnetIDs"),
                format!("{subnet} is on none of networks"),
            ));
        };
        subnets.push(subnet);
    }
    Ok(networks)
}

/// In base64. What is so already goes unchanged, as with Gardener's provider.
pub fn user_data(data: &[u8]) -> Result<String, String> {
    if data.trim_ascii().is_empty() {
        return Err("is required".into());
    }
    let encoded = if is_base64(data) { String::from_utf8_lossy(data).into() } else { base64(data) };
    match encoded.len() {
        ..=MOST_ENCODED_USER_DATA => Ok(encoded),
        length => Err(format!("is {length} long in base64; Nova allows {MOST_ENCODED_USER_DATA}")),
    }
}

fn is_base64(data: &[u8]) -> bool {
    let letters: Vec<u8> = data.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    let unpadded = letters.strip_suffix(b"==").or(letters.strip_suffix(b"=")).unwrap_or(&letters);
    letters.len().is_multiple_of(4)
        && unpadded.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte))
}
