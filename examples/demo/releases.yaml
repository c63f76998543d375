# A release in a production namespace needs one approval, before any of it is applied.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: prod-releases
spec:
  target:
    kinds: [{group: "*", kind: "*"}]
    namespaceSelector:
      matchLabels: {env: prod}
  events: [BeforeCreate, BeforeUpdate, BeforeDelete]
  per: Release
  approval: {}
