apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: mailboxes}
spec:
  kinds: [{group: example.com, kind: Mailbox}]
  ready:
    cel:
      ready: object.status.delivery == "Accepting"
      failed: object.status.delivery == "Bouncing"
      message: object.status.detail
  pause:
    field: {path: spec.frozen, value: true}
