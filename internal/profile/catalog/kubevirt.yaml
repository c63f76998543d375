# A machine that has the older spec.running may not have runStrategy too.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubevirt-machines}
spec:
  kinds: [{group: kubevirt.io, kind: VirtualMachine}]
  stop:
    field: {path: spec.runStrategy, value: Halted}
    when: |-
      !object.?spec.running.hasValue()
    effect: shuts the machine down
    confirmed: object.status.printableStatus == 'Stopped'
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubevirt-pools}
spec:
  kinds:
    - {group: kubevirt.io, kind: VirtualMachineInstanceReplicaSet}
    - {group: pool.kubevirt.io, kind: VirtualMachinePool}
  pause:
    field: {path: spec.paused, value: true}
    confirmed: object.status.conditions.exists(c, c.type == 'ReplicaPaused' && c.status == 'True')
