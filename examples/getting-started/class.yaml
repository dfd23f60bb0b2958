# What kind of VM to make. Put in your own region, image, instance profile, subnet, group and cluster name.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: workers-v1
  namespace: rootstock
provider: AWS
secretRef: {name: workers, namespace: rootstock}
providerSpec:
  region: eu-west-1
  ami: ami-0123456789abcdef0
  machineType: m5.large
  iam: {name: workers}
  blockDevices:
    - ebs: {volumeType: gp3, volumeSize: 50}
  networkInterfaces:
    - subnetID: subnet-0123456789abcdef0
      securityGroupIDs: [sg-0123456789abcdef0]
  # A VM with both tags counts as this pool's, so give them to no VM that you make by hand.
  tags:
    kubernetes.io/cluster/my-cluster: "1"
    kubernetes.io/role/rootstock-node: "1"
