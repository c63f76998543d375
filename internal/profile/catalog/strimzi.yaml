# An error shows as NotReady, with a Java exception's name for its reason. A pause is asked for by annotation.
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
      suspended: object.metadata.annotations['strimzi.io/pause-reconciliation'] == 'true'
      failing: |-
        object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.?reason.orValue('') != 'Creating') ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
