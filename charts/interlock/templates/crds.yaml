{{- /* Not in crds/, which Helm never upgrades. Deleting one would delete its objects, so they are kept. */ -}}
{{- if eq .Values.crdsInstalledBy "Helm" }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
