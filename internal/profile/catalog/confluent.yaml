# CREATED is its last state, and says nothing of the connector's tasks.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: confluent-connectors}
spec:
  kinds: [{group: platform.confluent.io, kind: Connector}]
  ready:
    cel:
      suspended: object.status.connectorState == 'PAUSED'
      failing: object.status.state == 'ERROR' || object.status.connectorState == 'FAILED' || object.status.failedTasksCount > 0
      ready: |-
        object.status.state == 'CREATED' && object.status.connectorState == 'RUNNING' &&
        object.status.tasksReady.split('/')[0] == object.status.tasksReady.split('/')[1]
