{{- $jobs := list }}
{{- range $job := list "hooks" "pause" "report" "reconcilers" "machines" }}
{{- if get $.Values.jobs $job }}{{ $jobs = append $jobs $job }}{{ end }}
{{- end }}
{{- $runURL := .Values.runURL }}
{{- if and .Values.console.enabled (not $runURL) }}
{{- $runURL = print (trimSuffix "/" .Values.console.url) "/runs/{name}?namespace={namespace}" }}
{{- end }}
{{- $annotations := .Values.podAnnotations }}
{{- with .Values.history.url }}
{{- /* So that a new URL restarts the replicas. */}}
{{- $annotations = merge (dict "interlock.dev/history-url-hash" (sha256sum . | trunc 8)) $annotations }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: interlock
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "interlock.selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    {{- /* Two replicas cannot share a Node's ports, so with no spare Node a new one could never start beside the old. */}}
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels: {{- include "interlock.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "interlock.selector" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: interlock
      {{- include "interlock.pod" . | nindent 6 }}
      hostNetwork: {{ .Values.hostNetwork }}
      dnsPolicy: {{ .Values.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "interlock.selector" $ | nindent 14 }}
        {{- end }}
      terminationGracePeriodSeconds: 45
      containers:
        - name: operator
          {{- include "interlock.image" . | nindent 10 }}
          args:
            - operator
            - --namespace={{ .Release.Namespace }}
            - --jobs={{ join "," $jobs }}
            - --webhook-url=https://interlock.{{ .Release.Namespace }}.svc:{{ .Values.webhookPort }}
            - --webhook-bind-address=:{{ .Values.webhookPort }}
            - --metrics-bind-address=:{{ .Values.metricsPort }}
            - --health-probe-bind-address=:{{ .Values.healthPort }}
            - --leader-elect
            - --exempt-namespaces={{ join "," .Values.exemptNamespaces }}
            - {{ join "," .Values.pipelineUsers | print "--pipeline-users=" | quote }}
            - {{ join "," .Values.localHooks.allowedHosts | print "--local-hook-hosts=" | quote }}
            - --history-days={{ int .Values.history.days }}
            - --history-per-namespace={{ int .Values.history.perNamespace }}
            - {{ print "--run-url=" $runURL | quote }}
            - --v={{ .Values.logLevel }}
            {{- if eq .Values.crdsInstalledBy "Operator" }}
            - --install-crds
            {{- end }}
            {{- if .Values.history.url }}
            - --history-url=$(INTERLOCK_HISTORY_URL)
          envFrom:
            - secretRef: {name: interlock-history}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.webhookPort }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
            - {name: health, containerPort: {{ .Values.healthPort }}}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            # A replica that is only short of processor time must stay in the Service, or held kinds could not be written.
            timeoutSeconds: 5
          # A replica answers until the Service has stopped sending it calls.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  name: interlock
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "interlock.selector" . | nindent 4 }}
spec:
  selector: {{- include "interlock.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.webhookPort }}, targetPort: webhook}
    - {name: metrics, port: {{ .Values.metricsPort }}, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: interlock
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "interlock.selector" . | nindent 6 }}
{{- with .Values.history.url }}
---
apiVersion: v1
kind: Secret
metadata:
  name: interlock-history
  namespace: {{ quote $.Release.Namespace }}
data:
  INTERLOCK_HISTORY_URL: {{ b64enc . | quote }}
{{- end }}
{{- with .Values.networkPolicy.webhookFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: interlock
  namespace: {{ quote $.Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{- include "interlock.selector" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson . }}
      ports: [{port: webhook}]
    - ports: [{port: metrics}, {port: health}]
{{- end }}
