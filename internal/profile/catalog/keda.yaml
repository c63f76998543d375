# Ready stays true while a scaler runs on its fallback, and a pause is asked for by annotation.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: keda-scalers}
spec:
  kinds:
    - {group: keda.sh, kind: ScaledJob}
    - {group: keda.sh, kind: ScaledObject}
  ready:
    cel:
      suspended: |-
        object.metadata.annotations['autoscaling.keda.sh/paused'] == 'true' ||
        object.metadata.annotations[?'autoscaling.keda.sh/paused-replicas'].hasValue()
      failing: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False') ||
        object.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
# These are only read. Their status lists their users.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: keda-authentication}
spec:
  kinds:
    - {group: keda.sh, kind: ClusterTriggerAuthentication}
    - {group: keda.sh, kind: TriggerAuthentication}
  ready:
    cel:
      ready: "true"
