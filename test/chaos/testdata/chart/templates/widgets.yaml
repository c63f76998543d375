# One object, and two hooks.
{{- range $suffix, $events := dict "object" "" "before" "pre-install,pre-upgrade" "farewell" "pre-delete" }}
---
apiVersion: chaos.example.com/v1
kind: Widget
metadata:
  name: {{ $.Release.Name }}-{{ $suffix }}
  labels: {rollout: "true", release: {{ $.Release.Name }}}
  {{- with $events }}
  annotations: {helm.sh/hook: {{ quote . }}}
  {{- end }}
spec:
  image: {{ $.Values.image }}
{{- end }}
