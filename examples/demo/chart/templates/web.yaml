apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  assets: https://cdn.example.com/web/{{ .Values.version }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: web
          image: example.com/web:{{ .Values.version }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
