"""What an operator and Gardener's infrastructure step would have made before the first Machine."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from settings import ADMIN_PASSWORD

MEMBER, PASSWORD, PROJECT = "gardener", "member-password", "shoot"
DOMAIN = {"id": "default"}
# The type and path of each service in the catalog.
CATALOG = {
    "keystone": ("identity", "/v3"),
    "placement": ("placement", ""),
    "glance": ("image", ""),
    "neutron": ("network", ""),
    "cinder": ("block-storage", "/v3"),
    "nova": ("compute", "/v2.1"),
}
# Cores and MiB. The quota is 20 cores, and the compute host has 800,000 MiB.
FLAVORS = {
    "small": (1, 512),
    "large": (2, 512),
    "over-quota": (21, 512),
    "unplaceable": (1, 2_000_000),
}
# A request waits in the socket's queue until its service has started.
PATIENCE = 600


class Client:
    def __init__(self, urls: Mapping[str, str], user: str, password: str, project: str) -> None:
        self.urls, self.token = urls, ""
        identity = {
            "methods": ["password"],
            "password": {"user": {"name": user, "domain": DOMAIN, "password": password}},
        }
        scope = {"project": {"name": project, "domain": DOMAIN}}
        self.facts = self.send(
            "POST", "keystone", "/auth/tokens", {"auth": {"identity": identity, "scope": scope}}
        )["token"]

    def send(self, method: str, service: str, path: str, body: object = None) -> Any:
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        url = self.urls[service] + CATALOG[service][1] + path
        headers = {"Content-Type": kind} | ({"X-Auth-Token": self.token} if self.token else {})
        try:
            with build_opener(ProxyHandler({})).open(
                Request(url, data, headers, method=method), timeout=PATIENCE
            ) as reply:
                self.token = reply.headers.get("X-Subject-Token", self.token)
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            raise RuntimeError(f"{method} {url}: {error.code} {error.read().decode()}") from None
        except OSError as error:
            raise RuntimeError(f"{service} does not answer: {error}") from None

    def make(self, service: str, path: str, kind: str, **fields: object) -> Any:
        return self.send("POST", service, path, {kind: fields})[kind]

    def grant(self, project: str, user: str, role: str) -> None:
        (found,) = self.send("GET", "keystone", f"/roles?name={role}")["roles"]
        self.send("PUT", "keystone", f"/projects/{project}/users/{user}/roles/{found['id']}")


def register(urls: Mapping[str, Mapping[str, str]]) -> None:
    """Fills Keystone, which the other services ask as they start. `urls` is by region and service."""
    admin = Client(urls["plain"], "admin", ADMIN_PASSWORD, "admin")
    admin.grant(admin.facts["project"]["id"], admin.facts["user"]["id"], "service")
    for region in urls:
        admin.make("keystone", "/regions", "region", id=region)
    for name, (kind, path) in CATALOG.items():
        service = admin.make("keystone", "/services", "service", name=name, type=kind)["id"]
        for region, interface in [(region, "public") for region in urls] + [("plain", "internal")]:
            url = urls[region][name] + path
            admin.make(
                "keystone",
                "/endpoints",
                "endpoint",
                service_id=service,
                region_id=region,
                interface=interface,
                url=url,
            )
    project = admin.make("keystone", "/projects", "project", name=PROJECT, domain_id="default")
    user = admin.make(
        "keystone", "/users", "user", name=MEMBER, password=PASSWORD, domain_id="default"
    )
    admin.grant(project["id"], user["id"], "member")


def furnish(urls: Mapping[str, str]) -> dict[str, Any]:
    """Gives the `spec` of a class as Gardener writes it, but for its region, and credentials."""
    admin, member = (
        Client(urls, "admin", ADMIN_PASSWORD, "admin"),
        Client(urls, MEMBER, PASSWORD, PROJECT),
    )
    image = {
        "name": "linux",
        "disk_format": "raw",
        "container_format": "bare",
        "visibility": "public",
    }
    image_id = admin.send("POST", "glance", "/v2/images", image)["id"]
    admin.send("PUT", "glance", f"/v2/images/{image_id}/file", bytes(4096))
    network = member.make("neutron", "/v2.0/networks", "network", name="nodes")["id"]
    subnets = [
        member.make(
            "neutron", "/v2.0/subnets", "subnet", network_id=network, ip_version=version, cidr=cidr
        )["id"]
        for version, cidr in ((4, "10.250.0.0/24"), (6, "fd00:250::/64"))
    ]
    member.make("neutron", "/v2.0/security-groups", "security_group", name="nodes")
    admin.make("cinder", "/types", "volume_type", name="fast")
    for name, (vcpus, ram) in FLAVORS.items():
        admin.make("nova", "/flavors", "flavor", id=name, name=name, vcpus=vcpus, ram=ram, disk=1)
    admin.send(
        "PUT", "nova", f"/os-quota-sets/{member.facts['project']['id']}", {"quota_set": {"ram": -1}}
    )
    member.make("nova", "/os-keypairs", "keypair", name="nodes")
    group = member.make(
        "nova", "/os-server-groups", "server_group", name="nodes", policies=["affinity"]
    )
    path = f"/users/{member.facts['user']['id']}/application_credentials"
    credential = member.make("keystone", path, "application_credential", name="rootstock")
    account = {"domainName": "Default", "tenantName": PROJECT}
    return {
        "spec": {
            "availabilityZone": "nova",
            "flavorName": "small",
            "imageName": "linux",
            "keyName": "nodes",
            "networkID": network,
            "subnetIDs": subnets,
            "podNetworkCIDRs": ["100.96.0.0/11", "fd00:96::/56"],
            "securityGroups": ["nodes"],
            "serverGroupID": group["id"],
            "tags": {"kubernetes.io-cluster-test": "1", "kubernetes.io-role-node": "1"},
        },
        "password": account | {"username": MEMBER, "password": PASSWORD},
        "applicationCredential": account
        | {
            "applicationCredentialID": credential["id"],
            "applicationCredentialSecret": credential["secret"],
        },
        "imageID": image_id,
        "tokens": {"admin": admin.token, "member": member.token},
    }
