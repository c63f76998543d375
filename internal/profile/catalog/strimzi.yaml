# An error shows as NotReady, or as a false Ready, with a reason that need not sound like one.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: strimzi}
spec:
  kinds:
    - {group: kafka.strimzi.io, kind: Kafka}
    - {group: kafka.strimzi.io, kind: KafkaBridge}
    - {group: kafka.strimzi.io, kind: KafkaConnect}
    - {group: kafka.strimzi.io, kind: KafkaConnector}
    - {group: kafka.strimzi.io, kind: KafkaMirrorMaker2}
    - {group: kafka.strimzi.io, kind: KafkaTopic}
    - {group: kafka.strimzi.io, kind: KafkaUser}
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.?reason.orValue('') != 'Creating') ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: strimzi-operands}
spec:
  kinds:
    - {group: kafka.strimzi.io, kind: Kafka}
    - {group: kafka.strimzi.io, kind: KafkaBridge}
    - {group: kafka.strimzi.io, kind: KafkaConnect}
    - {group: kafka.strimzi.io, kind: KafkaConnector}
    - {group: kafka.strimzi.io, kind: KafkaMirrorMaker2}
    - {group: kafka.strimzi.io, kind: KafkaRebalance}
    - {group: kafka.strimzi.io, kind: KafkaUser}
  pause:
    annotation: {key: strimzi.io/pause-reconciliation, value: "true"}
    confirmed: object.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
---
# Deleting a paused KafkaTopic still deletes the topic in Kafka.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: strimzi-topics}
spec:
  kinds: [{group: kafka.strimzi.io, kind: KafkaTopic}]
  pause:
    annotation: {key: strimzi.io/pause-reconciliation, value: "true"}
    confirmed: object.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
    onDelete: Proceeds
---
# Without a finalizer, the operators act on the delete event, when there is no object left to say that it was paused.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: strimzi-topic-moves}
spec:
  kinds: [{group: kafka.strimzi.io, kind: KafkaTopic}]
  move:
    refuseWhen: |-
      !('strimzi.io/topic-operator' in object.metadata.?finalizers.orValue([])) &&
      object.metadata.?annotations['strimzi.io/managed'].orValue('') != 'false'
    message: it has no finalizer, so its removal would delete the topic in Kafka; annotate it with strimzi.io/managed=false for the move
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: strimzi-moves}
spec:
  kinds:
    - {group: kafka.strimzi.io, kind: KafkaConnector}
    - {group: kafka.strimzi.io, kind: KafkaUser}
  move:
    refuseWhen: "true"
    message: its removal would delete the user or connector itself, even while it is paused; stop the source's operator, and override this Profile with --rules
