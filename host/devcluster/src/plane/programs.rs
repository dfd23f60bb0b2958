//! The flags of the control plane's programs, and the files in their working folder that these name.

use anyhow::Result;
use rcgen::KeyPair;

use crate::pki::ServerIdentity;
use crate::process::Scratch;

pub fn write_credentials(folder: &Scratch, identity: &ServerIdentity, admin: &str) -> Result<()> {
    let signer = KeyPair::generate()?;
    folder.write("authority.crt", &identity.authority)?;
    folder.write("authority.key", &identity.authority_key)?;
    folder.write("server.crt", &identity.certificate)?;
    folder.write("server.key", &identity.key)?;
    folder.write("signer.key", signer.serialize_pem())?;
    folder.write("signer.pub", signer.public_key_pem())?;
    folder.write("users.csv", format!("{admin},admin,admin,system:masters\n"))?;
    Ok(())
}

pub fn etcd(port: u16, peer_port: u16) -> String {
    format!(
        "--data-dir=etcd-data --unsafe-no-fsync --quota-backend-bytes=8589934592
         --listen-client-urls=http://127.0.0.1:{port}
         --advertise-client-urls=http://127.0.0.1:{port}
         --listen-peer-urls=http://127.0.0.1:{peer_port}
         --initial-advertise-peer-urls=http://127.0.0.1:{peer_port}
         --initial-cluster=default=http://127.0.0.1:{peer_port}"
    )
}

pub fn api_server(port: u16, etcd_port: u16, with_controllers: bool) -> String {
    let mut flags = format!(
        "--etcd-servers=http://127.0.0.1:{etcd_port}
         --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
         --tls-cert-file=server.crt --tls-private-key-file=server.key
         --token-auth-file=users.csv --enable-bootstrap-token-auth
         --service-account-issuer=https://127.0.0.1:{port}
         --service-account-signing-key-file=signer.key --service-account-key-file=signer.pub
         --service-cluster-ip-range=10.96.0.0/16 --endpoint-reconciler-type=none --profiling=false"
    );
    if with_controllers {
        flags += " --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction
                   --client-ca-file=authority.crt";
    } else {
        // Each leaves work for a controller: making accounts, lifting taints and finalizers.
        let plugins = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection";
        flags += &format!(" --authorization-mode=RBAC --disable-admission-plugins={plugins}");
    }
    flags
}

pub fn controllers() -> [(&'static str, String); 2] {
    let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
    let manager = format!(
        "{common} --root-ca-file=authority.crt --service-account-private-key-file=signer.key
         --cluster-signing-cert-file=authority.crt --cluster-signing-key-file=authority.key
         --controllers=*,bootstrapsigner --flex-volume-plugin-dir=volume-plugins"
    );
    [("kube-controller-manager", manager), ("kube-scheduler", common.into())]
}
