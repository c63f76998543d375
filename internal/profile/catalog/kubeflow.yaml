apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubeflow-train-jobs}
spec:
  kinds: [{group: trainer.kubeflow.org, kind: TrainJob}]
  stop:
    field: {path: spec.suspend, value: true}
    effect: deletes its running Pods; Kueue undoes it while its Workload is admitted
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Suspended' && c.status == 'True' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubeflow-jobs}
spec:
  kinds:
    - {group: kubeflow.org, kind: JAXJob}
    - {group: kubeflow.org, kind: MPIJob}
    - {group: kubeflow.org, kind: PaddleJob}
    - {group: kubeflow.org, kind: PyTorchJob}
    - {group: kubeflow.org, kind: TFJob}
    - {group: kubeflow.org, kind: XGBoostJob}
  stop:
    field: {path: spec.runPolicy.suspend, value: true}
    effect: deletes its running Pods; Kueue undoes it while its Workload is admitted
---
# Its status mirrors its one Pod, and keeps the container's last state after an annotation has stopped it.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kubeflow-notebooks}
spec:
  kinds: [{group: kubeflow.org, kind: Notebook}]
  ready:
    cel:
      suspended: object.metadata.annotations['kubeflow-resource-stopped'] != null
      failing: |-
        object.status.containerState.waiting.reason.matches('BackOff$|^Err|Error$|^Invalid') ||
        object.status.containerState.terminated.exitCode != 0
      ready: |-
        object.status.readyReplicas > 0 &&
        !object.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status != 'True')
