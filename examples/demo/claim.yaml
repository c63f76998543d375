apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
  namespace: shop
  labels: {backup: "true"}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
