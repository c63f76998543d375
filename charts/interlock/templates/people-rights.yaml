# Bind cluster-wide. It shows the runs of every namespace, and so the content of held requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-viewer
rules:
  - apiGroups: [interlock.dev]
    resources: [hookruns, hooks, interlockmachines, interlockmachinetemplates, machinedrivers, pauses, profiles, reconcilers]
    verbs: [get, list, watch]
---
# Bind cluster-wide, for those who decide on runs. Alone it decides nothing:
# the admission policy refuses any change to a run by someone who lacks the verb approve or skip.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-user
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, pauses, profiles, reconcilers]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [get, list, watch, patch]
---
# Bind in a namespace, beside interlock-user, to let someone decide on the objects there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-approver
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [approve]
---
# Bind in a namespace, beside interlock-user, to let someone pass any Hook there, such as a backup that has failed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-skipper
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [skip]
---
# Bind cluster-wide, beside interlock-user, in both clusters of a move. It starts BeforeMove hooks, and keeps those
# for creates and deletes from firing. A service account must also be in the operator's --pipeline-users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-mover
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [bypass]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [create]
  # A machine that moves needs its driver at the target.
  - apiGroups: [interlock.dev]
    resources: [machinedrivers]
    verbs: [get]
---
# Everyone may read Profiles, as everyone may read a kind's schema. Else `interlock wait` would judge by who asks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-profile-reader
rules:
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-profile-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-profile-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}
