# Back up a labelled claim before it is deleted. Set url to your own service.
# It answers 202 while it works, 200 when it is done, and 412 to refuse: see docs/reference/subscribers.md.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: backup
spec:
  target:
    kind: PersistentVolumeClaim
    selector:
      matchLabels: {backup: "true"}
  events: [BeforeDelete]
  http:
    url: https://backup.example.com/run
