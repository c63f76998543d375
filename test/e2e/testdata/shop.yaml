# A chart's template, with ten objects of kinds that the API server gives many defaults.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: {{ quote .Values.version }}, empty: ""}
---
{{- if not .Values.pruned }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, labels: {empty: }, annotations: {}}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ if .Values.random }}{{ randAlphaNum 12 | quote }}{{ else }}"hunter2-{{ .Values.version }}"{{ end }}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{name: http, port: 80, nodePort: }, {name: dns, port: 53, protocol: UDP, targetPort: dns}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      serviceAccountName: default
      securityContext: {}
      tolerations: []
      containers:
        - name: app
          image: web:{{ .Values.version }}
          ports: [{containerPort: 80}]
          env:
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
          resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {cpu: 0.1}}
          readinessProbe: {httpGet: {port: 80}}
          livenessProbe: {grpc: {port: 81}}
          volumeMounts: [{name: settings, mountPath: /etc/a}, {name: settings, mountPath: /etc/b}]
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: scratch, emptyDir: {}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 0
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:{{ .Values.version }}"}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "0 0 29 2 *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: "report:{{ .Values.version }}"}]}}}}
---
# This is not the preferred version of its kind.
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: db}
spec: {maxReplicas: {{ add 2 .Values.version }}, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {}
  egress: [{ports: [{port: {{ add 440 .Values.version }} }], to: [{namespaceSelector: {}}]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: {{ .Values.version }}, selector: {matchLabels: {app: web}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback,pre-delete"}
spec:
  template:
    metadata: {labels: {app: migrate}}
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:{{ .Values.version }}"}]}
{{- if .Values.broken }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: added}
---
apiVersion: v1
kind: Service
metadata: {name: broken}
spec: {ports: [{port: 70000}]}
{{- end }}
