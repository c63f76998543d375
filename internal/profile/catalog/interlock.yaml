# Each reason that is not listed is a step on the way. None is final: all are looked at again.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: interlock-machines}
spec:
  kinds: [{group: interlock.dev, kind: InterlockMachine}]
  ready:
    cel:
      suspended: object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      progressing: object.status.conditions.exists(c, c.type == 'Paused' && c.?reason.orValue('') == 'Resuming')
      failing: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True' && !c.reason.startsWith('WaitingFor') &&
          !(c.reason in ['Creating', 'InstancePending', 'InstanceDeleting']))
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      message: object.status.conditions.filter(c, c.type == 'Ready')[0].message
  pause:
    annotation: {key: cluster.x-k8s.io/paused, value: "true", anyValue: true}
    effect: leaves its instance running, and does not replace it
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True' && c.observedGeneration >= object.metadata.generation)
    onDelete: Waits
  references:
    - refs: "[{'group': 'interlock.dev', 'kind': 'MachineDriver', 'name': object.spec.driver}]"
    - refs: "[{'kind': 'Secret', 'name': object.spec.bootstrapSecretName}]"
---
# It can be used at once, also without the capacity in its status, and has no switch.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: interlock-machine-templates}
spec:
  kinds: [{group: interlock.dev, kind: InterlockMachineTemplate}]
  ready:
    cel:
      ready: has(object.spec.template)
  references:
    - refs: "[{'group': 'interlock.dev', 'kind': 'MachineDriver', 'name': object.spec.template.spec.driver}]"
