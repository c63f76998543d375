# Publishes the built-in verdict on every Deployment.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: deployments}
spec:
  kinds: [{group: apps, kind: Deployment}]
  report: All
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-report-deployments
  labels: {interlock.dev/aggregate-to-operator: "true"}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments/status], verbs: [patch]}
  # Optional: to name the Pod that is in trouble, and for kapp's minimum-replicas annotation.
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
