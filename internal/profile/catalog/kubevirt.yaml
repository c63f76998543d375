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
    onResume:
      when: object.spec.runStrategy == 'Manual'
      message: a resume does not start a machine whose runStrategy is Manual; start it with virtctl start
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
---
# Succeeded means that the guest has shut down, and Ready stays true while it is paused.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubevirt-instances}
spec:
  kinds: [{group: kubevirt.io, kind: VirtualMachineInstance}]
  ready:
    cel:
      suspended: |-
        object.status.phase == 'Succeeded' || object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      failing: object.status.phase == 'Failed'
      ready: object.status.phase == 'Running' && object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
