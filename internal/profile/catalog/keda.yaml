# Ready stays true while a scaler runs on its fallback.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: keda-scalers}
spec:
  kinds:
    - {group: keda.sh, kind: ScaledJob}
    - {group: keda.sh, kind: ScaledObject}
  ready:
    cel:
      suspended: object.metadata.annotations[?'autoscaling.keda.sh/paused-replicas'].hasValue()
      failing: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False') ||
        object.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  pause:
    annotation: {key: autoscaling.keda.sh/paused, value: "true"}
    effect: stops autoscaling, and deletes a ScaledObject's HorizontalPodAutoscaler
    confirmed: object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
    onDelete: Proceeds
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
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: keda-scaled-objects}
spec:
  kinds: [{group: keda.sh, kind: ScaledObject}]
  stop:
    annotation: {key: autoscaling.keda.sh/paused-replicas, value: "0"}
    effect: scales its target to zero
    confirmed: |-
      object.status.pausedReplicaCount == 0 && object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
    onDelete: Proceeds
