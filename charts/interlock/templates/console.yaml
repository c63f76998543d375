{{- if .Values.console.enabled }}
{{- $console := .Values.console }}
{{- $labels := dict "app.kubernetes.io/name" "interlock" "app.kubernetes.io/component" "console" }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $console.tlsSecretName) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: interlock-console
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $console.replicas }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels .Values.podLabels | toJson }}
      annotations: {{ merge (dict "interlock.dev/issuer-ca-hash" (sha256sum $console.issuerCA | trunc 8)) .Values.podAnnotations | toJson }}
    spec:
      # It acts only with the tokens of those who sign in.
      automountServiceAccountToken: false
      {{- include "interlock.pod" . | nindent 6 }}
      containers:
        - name: console
          {{- include "interlock.image" . | nindent 10 }}
          args:
            - console
            - {{ required "console.url is needed: where people reach the console" $console.url | print "--url=" | quote }}
            - {{ required "console.issuer is needed: the OIDC issuer that the API server trusts" $console.issuer | print "--issuer=" | quote }}
            - {{ required "console.clientID is needed: one that the API server accepts as an audience" $console.clientID | print "--client-id=" | quote }}
            - {{ join "," $console.scopes | print "--scopes=" | quote }}
            - --api-server=https://kubernetes.default.svc
            - --api-server-ca-file=/etc/interlock/ca.crt
            - --bind-address=:8080
            {{- if $console.clientSecretName }}
            - --client-secret-file=/etc/interlock/client-secret
            {{- end }}
            {{- if $console.issuerCA }}
            - --issuer-ca-file=/etc/interlock/issuer-ca.crt
            {{- end }}
            {{- if $console.tlsSecretName }}
            - --tls-cert-file=/etc/interlock/tls.crt
            - --tls-key-file=/etc/interlock/tls.key
            {{- end }}
          ports:
            - {name: web, containerPort: 8080}
          volumeMounts:
            - {name: files, mountPath: /etc/interlock, readOnly: true}
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5}
      volumes:
        - name: files
          projected:
            sources:
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              {{- with $console.clientSecretName }}
              - secret: {name: {{ quote . }}, items: [{key: clientSecret, path: client-secret}]}
              {{- end }}
              {{- if $console.issuerCA }}
              - configMap: {name: interlock-console, items: [{key: issuer-ca.crt, path: issuer-ca.crt}]}
              {{- end }}
              {{- with $console.tlsSecretName }}
              - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: interlock-console
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector: {{ toJson $labels }}
  ports:
    - {name: {{ lower $scheme }}, port: {{ ternary 80 443 (eq $scheme "HTTP") }}, targetPort: web, appProtocol: {{ lower $scheme }}}
{{- with $console.issuerCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: interlock-console
  namespace: {{ quote $.Release.Namespace }}
data:
  issuer-ca.crt: {{ quote . }}
{{- end }}
{{- end }}
