#!/bin/sh
# User data that joins an Ubuntu or Debian VM with cloud-init to a kubeadm cluster.
# You fill in the words between @ signs. rootstock fills in the token, anew for each Machine.
set -eu
version='@VERSION@'
provider_id="aws:///$(cloud-init query v1.availability_zone)/$(cloud-init query v1.instance_id)"

download() { curl --fail --silent --show-error --location --retry 5 "$@"; }

install_kubernetes() {
    export DEBIAN_FRONTEND=noninteractive
    apt-get -o DPkg::Lock::Timeout=300 update
    apt-get -o DPkg::Lock::Timeout=300 install --yes \
        conntrack containerd containernetworking-plugins curl ethtool iptables socat
    mkdir -p /etc/containerd /opt/cni/bin
    cp /usr/lib/cni/* /opt/cni/bin
    cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
END
    systemctl restart containerd

    arch=$(dpkg --print-architecture)
    for program in kubeadm kubelet; do
        download --output "/usr/local/bin/$program" "https://dl.k8s.io/release/$version/bin/linux/$arch/$program"
        chmod +x "/usr/local/bin/$program"
    done
    tools=${version%.*}.0
    download "https://github.com/kubernetes-sigs/cri-tools/releases/download/$tools/crictl-$tools-linux-$arch.tar.gz" |
        tar -xzC /usr/local/bin
    cat >/etc/systemd/system/kubelet.service <<'END'
[Unit]
After=network-online.target containerd.service
Wants=network-online.target

[Service]
EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
END
    systemctl enable kubelet

    printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
    printf '%s=1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/90-kubernetes.conf
    systemctl restart systemd-modules-load
    sysctl --system
    swapoff --all
}

# An image that has them already joins sooner.
command -v kubeadm >/dev/null || install_kubernetes

# The provider ID pairs the Node with its Machine. The taint keeps pods off until the VM is initialized.
mkdir -p /etc/kubernetes/patches
cat >/etc/kubernetes/patches/kubeletconfiguration+merge.yaml <<END
providerID: "$provider_id"
registerWithTaints:
  - {key: node.machine.sapcloud.io/instance-not-ready, effect: NoSchedule}
END
kubeadm join '@API_SERVER@' --token '<<BOOTSTRAP_TOKEN>>' \
    --discovery-token-ca-cert-hash 'sha256:@CA_HASH@' --patches /etc/kubernetes/patches
