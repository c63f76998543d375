# A safety catch for one object: whoever deletes it must say so twice.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: confirm
spec:
  target: {kind: ConfigMap, namespace: default, name: precious}
  events: [BeforeDelete]
  approval: {allowSelf: true}
