# Lets the operator serve Hooks and Pauses on common built-in kinds. Keep the kinds that you guard, and add your own.
#   get, list  to call subscribers, and to find guarded objects in a namespace that is being deleted
#   delete     to finish a delete of the garbage collector, which cannot be woken
#   patch      to wake the controller of an owner, by annotating the owner; to set a pause switch
#   watch      for a Pause to find an object, or follow a tree through it
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-common-kinds
  labels:
    interlock.dev/aggregate-to-operator: "true"
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, services]
    verbs: [get, list, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch, delete, patch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch, delete, patch]
