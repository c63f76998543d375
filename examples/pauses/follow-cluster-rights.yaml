# What the operator needs for follow-cluster.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-follow-cluster
  labels:
    interlock.dev/aggregate-to-operator: "true"
rules:
  # The targets. patch is for blockMove.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  # What lies between a Cluster and its Azure objects.
  - apiGroups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [list, watch]
  # What is held. RBAC has no wildcard for groups: name each that you have installed.
  - apiGroups: [resources.azure.com, network.azure.com, containerservice.azure.com]
    resources: ["*"]
    verbs: [get, list, watch, patch]
