# No Node has the label that this Job asks for, so it misses its deadline.
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  activeDeadlineSeconds: 3
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/gpu: "true"}
      containers: [{name: train, image: example.com/train:1}]
