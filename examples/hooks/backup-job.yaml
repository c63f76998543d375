# Back up a labelled claim with restic before it is deleted. The delete waits for the Job, and is refused if it fails.
# The Secret "restic" in the claim's namespace has RESTIC_REPOSITORY, RESTIC_PASSWORD and the store's credentials.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: backup-job
spec:
  target:
    kind: PersistentVolumeClaim
    namespace: shop
    selector:
      matchLabels: {backup: restic}
  events: [BeforeDelete]
  timeout: 1h
  job:
    namespace: $(OBJECT_NAMESPACE) # a Pod can only mount a claim beside it
    spec:
      backoffLimit: 2
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: restic
              image: docker.io/restic/restic:0.18.0
              args: [backup, /data, "--host=$(OBJECT_NAMESPACE)", "--tag=$(OBJECT_NAME)"]
              envFrom:
                - secretRef: {name: restic}
              volumeMounts:
                - {name: data, mountPath: /data, readOnly: true}
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: $(OBJECT_NAME)
                readOnly: true
---
# Each namespace where the Job runs needs this.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: interlock-job-runner
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-job-runner}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
