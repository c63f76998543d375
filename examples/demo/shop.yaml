# A production namespace, its two users, and a volume.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {env: prod}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edit, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: User, name: developer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: interlock-user}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-user}
subjects:
  - {kind: User, name: developer}
  - {kind: User, name: reviewer}
---
# The developer is an approver too, and still cannot approve their own request.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: interlock-approver, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-approver}
subjects:
  - {kind: User, name: developer}
  - {kind: User, name: reviewer}
---
# The sandbox has no provisioner, and never mounts this.
apiVersion: v1
kind: PersistentVolume
metadata: {name: orders}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /srv/orders}
