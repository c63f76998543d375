# The operator compares a release with Helm's previous record, which is a Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: interlock-helm, namespace: shop}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: interlock-helm, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: interlock-helm}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
