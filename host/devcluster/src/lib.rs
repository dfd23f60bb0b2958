//! A local control plane, a fake cloud and simulated kubelets.
