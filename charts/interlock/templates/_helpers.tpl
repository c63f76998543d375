{{/* Names are fixed, since a cluster can have one Interlock. */}}

{{- define "interlock.selector" -}}
app.kubernetes.io/name: interlock
app.kubernetes.io/component: operator
{{- end }}

{{- define "interlock.image" -}}
image: {{ printf "%s%s" .Values.image.repository (ternary (print "@" .Values.image.digest) (print ":" (.Values.image.tag | default .Chart.AppVersion)) (ne .Values.image.digest "")) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
env: {{ toJson .Values.env }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "interlock.pod" -}}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
priorityClassName: {{ quote .Values.priorityClassName }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes the namespace, the service account, the ClusterRole and the binding's name. */}}
{{- define "interlock.clusterBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ index . 3 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 2 }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 1 }}, namespace: {{ index . 0 | quote }}}
{{- end }}

{{/* Takes the operator's namespace, the ClusterRole, and the namespace in which it is granted. */}}
{{- define "interlock.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ index . 1 }}
  namespace: {{ index . 2 | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: {{ index . 0 | quote }}}
{{- end }}
