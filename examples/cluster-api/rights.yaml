# What the operator needs for Hooks on Cluster API's objects.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-cluster-api-hooks
  labels:
    interlock.dev/aggregate-to-operator: "true"
rules:
  # patch is for pause switches and hook annotations, and to wake a MachineSet whose request was held.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets, machines]
    verbs: [get, list, watch, patch]
  # Only for the lifecycle hooks, such as BeforeClusterUpgrade.
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list, create, patch, delete]
