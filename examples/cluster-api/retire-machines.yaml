# A Machine leaves the load balancer before its Node is drained.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: leave-balancer
spec:
  target: {group: cluster.x-k8s.io, kind: Machine, namespace: fleet}
  events: [PreDrain]
  timeout: 5m
  http: {url: "https://balancer.example.com/remove"}
---
# Its instance lives until its disks are saved.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: save-disks
spec:
  target: {group: cluster.x-k8s.io, kind: Machine, namespace: fleet}
  events: [PreTerminate]
  timeout: 1h
  failurePolicy: Fail
  http: {url: "https://backup.example.com/run"}
