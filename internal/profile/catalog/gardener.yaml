# Its conditions lag behind an operation, which only lastOperation shows. Gardener sums up its health in a label.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: gardener-shoots}
spec:
  kinds: [{group: core.gardener.cloud, kind: Shoot}]
  ready:
    cel:
      suspended: object.spec.hibernation.enabled && object.status.hibernated
      failing: |-
        object.status.lastOperation.state in ['Error', 'Failed'] ||
        object.metadata.labels['shoot.gardener.cloud/status'] == 'unhealthy'
      ready: |-
        object.status.lastOperation.state == 'Succeeded' && size(object.status.conditions) > 0 &&
        object.status.conditions.all(c, c.status == 'True')
      message: |-
        object.status.conditions.filter(c, c.status != 'True').map(c, c.type + ': ' + c.message)[0]
