# Lets the deletes of `clusterctl move` pass BeforeDelete Hooks. Bind it, in the namespace that moves, to whoever moves it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-mover
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [bypass]
