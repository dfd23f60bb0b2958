# Gardener grants machine-controller-manager no access to ConfigMaps, so rootstock runs only its
# built-in drivers there. To configure and swap drivers, apply this in the control-plane namespace:
#
#   kubectl apply -n NAMESPACE -f driver-swaps.yaml
#
# Whoever may write a ConfigMap in that namespace can then use its cloud credentials, unless
# rootstock runs with --driver-public-key.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rootstock-driver-swaps
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rootstock-driver-swaps
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rootstock-driver-swaps
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
