# Cluster API's provider sets it too, and removes only its own value.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: metal3-hosts}
spec:
  kinds: [{group: metal3.io, kind: BareMetalHost}]
  pause:
    annotation: {key: baremetalhost.metal3.io/paused, value: "true", anyValue: true}
    onDelete: Waits
