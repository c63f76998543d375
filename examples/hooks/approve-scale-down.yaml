# A second person must approve taking a Deployment in production below two replicas, by kubectl scale or by an edit.
# An approval covers the counts that were asked for: 3 to 1 does not admit 3 to 0.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: approve-scale-down
spec:
  target:
    group: apps
    kind: Deployment
    namespaceSelector:
      matchLabels: {env: prod}
    when: object.spec.replicas < 2 # without it, an autoscaler's every step down would need a person
  events: [BeforeScaleDown]
  approval: {}
---
# Who may approve. Bind interlock-approver in a namespace instead, to limit them to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: on-call-approver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: on-call-user
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-user}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}
