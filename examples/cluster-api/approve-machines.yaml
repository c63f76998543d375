# A new or larger MachineDeployment is stored at once, but gets no Machines until someone approves.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: approve-machines
spec:
  target: {group: cluster.x-k8s.io, kind: MachineDeployment, namespace: fleet}
  events: [BeforeCreate, BeforeScaleUp]
  hold: Reconcile
  approval: {}
