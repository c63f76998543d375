apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crunchy-postgresql}
spec:
  kinds: [{group: postgres-operator.crunchydata.com, kind: PostgresCluster}]
  stop:
    field: {path: spec.shutdown, value: true}
    effect: shuts the database down
    # Percona's operator writes the spec of the PostgresCluster that it owns.
    setByOwner: object.metadata.ownerReferences.exists(o, o.kind == 'PerconaPGCluster')
