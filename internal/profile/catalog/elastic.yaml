# Health can be green before all the nodes that were asked for have joined.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: elasticsearch}
spec:
  kinds:
    - {group: elasticsearch.k8s.elastic.co, kind: Elasticsearch}
  ready:
    cel:
      suspended: object.metadata.annotations['eck.k8s.elastic.co/managed'] == 'false'
      failing: object.status.phase == 'Invalid' || object.status.health == 'red'
      ready: |-
        object.status.phase == 'Ready' && object.status.health == 'green' &&
        object.status.availableNodes == object.spec.nodeSets.map(s, int(s.count)).sum()
