# A second person must approve the delete of any claim in a production namespace.
# They need the ClusterRole interlock-approver in that namespace.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: sign-off
spec:
  target:
    kind: PersistentVolumeClaim
    namespaceSelector:
      matchLabels: {env: prod}
  events: [BeforeDelete]
  order: 1 # after the backup, which has the default, 0
  approval: {}
