apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: rabbitmq}
spec:
  kinds: [{group: rabbitmq.com, kind: RabbitmqCluster}]
  pause:
    label: {key: rabbitmq.com/pauseReconciliation, value: "true"}
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'NoWarnings' && c.status == 'False' && c.reason == 'reconciliation paused')
    onDelete: Proceeds
