# Unlike a Job, a suspended database keeps running.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: mariadb}
spec:
  kinds:
    - {group: k8s.mariadb.com, kind: MariaDB}
    - {group: k8s.mariadb.com, kind: MaxScale}
  pause:
    field: {path: spec.suspend, value: true}
    effect: stops recovery too
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason == 'Suspended' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
    onDelete: Proceeds
