# The Cluster comes first, since the others name its UID.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${Name}"}
spec:
  # Nothing dials it, but a spec may not be empty.
  controlPlaneEndpoint: {host: localhost, port: 6443}
---
apiVersion: v1
kind: Secret
metadata:
  name: "${Name}-kubeconfig"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}"}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: "${Name}", uid: "${UID}"}]
type: cluster.x-k8s.io/secret
data: {value: "${Kubeconfig}"}
---
apiVersion: v1
kind: Secret
metadata:
  name: "${Name}-bootstrap"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}"}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: "${Name}", uid: "${UID}"}]
type: cluster.x-k8s.io/secret
stringData: {value: "#cloud-config"}
---
apiVersion: interlock.dev/v1alpha1
kind: InterlockMachineTemplate
metadata:
  name: "${Name}-workers"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}"}
spec:
  template:
    spec: {driver: sandbox}
---
# It comes before its Machine, which would look for it again only after half a minute.
apiVersion: interlock.dev/v1alpha1
kind: InterlockMachine
metadata:
  name: "${Name}-control-plane"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}"}
spec: {driver: sandbox}
---
# Without a control plane Machine, Cluster API would skip pre-drain hooks and judge no Node's health.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: "${Name}-control-plane"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}", cluster.x-k8s.io/control-plane: ""}
spec:
  clusterName: "${Name}"
  bootstrap: {dataSecretName: "${Name}-bootstrap"}
  infrastructureRef: {apiGroup: interlock.dev, kind: InterlockMachine, name: "${Name}-control-plane"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "${Name}-workers"
  labels: {cluster.x-k8s.io/cluster-name: "${Name}"}
spec:
  clusterName: "${Name}"
  replicas: ${Workers}
  rollout:
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: &workers {cluster.x-k8s.io/cluster-name: "${Name}", cluster.x-k8s.io/deployment-name: "${Name}-workers"}
  template:
    metadata: {labels: *workers}
    spec:
      clusterName: "${Name}"
      version: "${Version}"
      bootstrap: {dataSecretName: "${Name}-bootstrap"}
      infrastructureRef: {apiGroup: interlock.dev, kind: InterlockMachineTemplate, name: "${Name}-workers"}
