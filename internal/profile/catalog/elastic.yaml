# Health can be green before all the nodes that were asked for have joined.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: elasticsearch}
spec:
  kinds:
    - {group: elasticsearch.k8s.elastic.co, kind: Elasticsearch}
  ready:
    cel:
      failing: object.status.phase == 'Invalid' || object.status.health == 'red'
      ready: |-
        object.status.phase == 'Ready' && object.status.health == 'green' &&
        object.status.availableNodes == object.spec.nodeSets.map(s, int(s.count)).sum()
---
# It is deprecated, but its successor, pause-orchestration, needs 3.5 and leaves the controller running.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: elastic}
spec:
  kinds: [{group: "*.k8s.elastic.co", kind: "*"}]
  pause:
    annotation: {key: eck.k8s.elastic.co/managed, value: "false"}
