# All that the controller needs. Bind it to the controller's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: site-controller}
rules:
  # For package lifecycle.
  - {apiGroups: [example.com], resources: [sites, pages], verbs: [get, list, watch, patch]}
  - {apiGroups: [example.com], resources: [sites/status, pages/status], verbs: [patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # For the services.
  - {apiGroups: [example.com], resources: [pages], verbs: [create, update, delete]}
  - {apiGroups: [example.com], resources: [sites/finalizers, pages/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
