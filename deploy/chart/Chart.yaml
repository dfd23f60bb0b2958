apiVersion: v2
name: rootstock
description: A machine controller for Kubernetes with sandboxed WASM cloud drivers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
