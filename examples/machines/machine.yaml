# A machine of the sandbox's driver. Its instance joins the sandbox as a simulated Node.
apiVersion: interlock.dev/v1alpha1
kind: InterlockMachine
metadata:
  name: worker
spec:
  driver: sandbox
  recreatePolicy: Always
  parameters:
    labels: {example.com/pool: workers}
    taints: [{key: example.com/pool, value: workers, effect: NoSchedule}]
