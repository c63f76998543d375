apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: velero-schedules}
spec:
  kinds: [{group: velero.io, kind: Schedule}]
  pause:
    field: {path: spec.paused, value: true}
    effect: starts no new Backups; one that is due starts on resume
    onDelete: Proceeds
