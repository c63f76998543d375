# What the operator needs for reconciler.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-webapps
  labels:
    interlock.dev/aggregate-to-operator: "true"
rules:
  - apiGroups: [example.com]
    resources: [webapps]
    verbs: [get, list, watch, patch]
  - apiGroups: [example.com]
    resources: [webapps/status]
    verbs: [patch]
  # Only where the admission plugin OwnerReferencesPermissionEnforcement is on, as in OpenShift.
  - apiGroups: [example.com]
    resources: [webapps/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
