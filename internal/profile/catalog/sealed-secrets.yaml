# Unsealing is one step, so a false Synced is an error. It has no reason that would say so.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: sealed-secrets}
spec:
  kinds: [{group: bitnami.com, kind: SealedSecret}]
  ready:
    cel:
      failing: object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False')
      ready: object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')
