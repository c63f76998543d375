# More for the console to show: a second team, and office hours for the changes that it makes.
apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edit, namespace: billing}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: User, name: developer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: view, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {kind: User, name: reviewer}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: office-hours
spec:
  target: {group: apps, kind: Deployment, namespace: billing}
  events: [BeforeUpdate, BeforeDelete]
  message: In an incident, ask the lead on call for a waiver.
  window:
    timeZone: Europe/Berlin
    open: [{days: [Mon-Thu], from: "8:00", to: "18:00"}, {days: [Fri], from: "8:00", to: "12:00"}]
    closed: [{from: "2027-03-30", to: "2027-04-01", reason: audit}]
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: two-for-rates
spec:
  target: {kind: ConfigMap, namespace: billing, name: rates}
  events: [BeforeUpdate]
  requireReason: true
  approval: {approvers: 2}
