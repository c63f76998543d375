# Numaplane marks a new version that has failed its assessment with a label, and its status stays healthy.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: numaflow}
spec:
  kinds:
    - {group: numaflow.numaproj.io, kind: InterStepBufferService}
    - {group: numaflow.numaproj.io, kind: MonoVertex}
    - {group: numaflow.numaproj.io, kind: Pipeline}
  ready:
    cel:
      suspended: object.status.phase == 'Paused'
      failing: |-
        object.status.phase == 'Failed' || object.metadata.labels['numaplane.numaproj.io/progressive-result-state'] == 'failed' ||
        object.status.conditions.exists(c, c.status == 'False' && c.reason.matches('Fail|Error|BackOff'))
      ready: |-
        object.status.phase == 'Running' && object.status.conditions.exists(c, c.type.endsWith('Healthy')) &&
        object.status.conditions.all(c, c.status == 'True' || !c.type.matches('Healthy$|^Configured$|^Deployed$'))
      message: |-
        object.status.conditions.filter(c, c.status != 'True').map(c, c.type + ': ' + c.message)[0]
