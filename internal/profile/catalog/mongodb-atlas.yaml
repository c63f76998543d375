apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: mongodb-atlas}
spec:
  kinds: [{group: atlas.mongodb.com, kind: "*"}]
  pause:
    annotation: {key: mongodb.com/atlas-reconciliation-policy, value: skip}
