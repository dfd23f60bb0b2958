#!/bin/sh
# User data that joins a VM with cloud-init and curl to a k3s cluster.
# You fill in the words between @ signs. rootstock fills in the token, anew for each Machine.
set -eu
provider_id="aws:///$(cloud-init query v1.availability_zone)/$(cloud-init query v1.instance_id)"

# The provider ID pairs the Node with its Machine. The taint keeps pods off until the VM is initialized.
mkdir -p /etc/rancher/k3s
install -m 600 /dev/null /etc/rancher/k3s/config.yaml
cat >/etc/rancher/k3s/config.yaml <<END
server: "https://@API_SERVER@"
token: "@CA_HASH@::<<BOOTSTRAP_TOKEN>>"
kubelet-arg: ["provider-id=$provider_id"]
node-taint: ["node.machine.sapcloud.io/instance-not-ready:NoSchedule"]
END
installer=$(curl --fail --silent --show-error --location --retry 5 https://get.k3s.io)
printf '%s\n' "$installer" | INSTALL_K3S_VERSION='@VERSION@' sh -s - agent
