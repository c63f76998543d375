# Says when every kind of one group is done, and publishes that on each object.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: databases}
spec:
  kinds: [{group: databases.example.com, kind: "*"}]
  ready:
    cel:
      ready: object.status.phase == "Online"
      failed: object.status.phase == "Error"
      message: object.status.detail
  report: All
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-report-databases
  labels: {interlock.dev/aggregate-to-operator: "true"}
rules:
  - {apiGroups: [databases.example.com], resources: ["*"], verbs: [list, watch, patch]}
