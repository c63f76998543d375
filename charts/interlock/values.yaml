image:
  # Where you have pushed the result of `make image`.
  repository: interlock
  # Empty for the chart's appVersion.
  tag: ""
  # If set, it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A job that is off runs no controller and has no rights. Delete its objects first, so that it can let go of what they hold.
jobs:
  hooks: true
  pause: true
  report: true
  reconcilers: true
  machines: true
  # Hooks on Cluster API's objects, the Runtime Extension, and InterlockMachines as its infrastructure.
  # Once a Hook is on a lifecycle hook such as BeforeClusterUpgrade, Cluster API's manager cannot start while the operator is down.
  clusterAPI: true

rights:
  # RBAC rules for the kinds that you guard, pause, report on or reconcile. An object that lacks one names it in its Ready condition.
  rules: []
  # Where Hooks may run Jobs, besides the operator's own namespace. A Job can read any Secret beside it.
  jobNamespaces: []
  # Where machines may have bootstrap Secrets. The operator can read any Secret there.
  bootstrapNamespaces: []

# Helm, or Operator to have it create and update the CRDs as it starts. Either way they outlast an uninstall.
crdsInstalledBy: Helm

# Nothing is held or reported on in these, nor in the operator's own.
exemptNamespaces: [kube-system, kube-node-lease]
# Service accounts, as system:serviceaccount:NAMESPACE:NAME, that wait for hooks as a person does.
pipelineUsers: []
localHooks:
  # Hosts that LocalHooks may call, besides the Services of their own namespace: HOST, HOST:PORT or *.DOMAIN.
  allowedHosts: []
history:
  # Gets every transition of every run as a CloudEvent. It is stored in a Secret.
  url: ""
  # How long runs with a decision, a bypass or a Waiver are kept, and how many of them in each namespace.
  days: 90
  perNamespace: 200
# The link in notifications, in which {namespace} and {name} stand for those of the run. Empty for the console's, if that is enabled.
runURL: ""
logLevel: 0

# The console, at which people sign in by OIDC. It has no rights: the API server must trust the issuer and the client ID.
console:
  enabled: false
  # Where people reach it, as https://HOST. Route that to Service interlock-console, and allow URL/callback as a redirect URI.
  url: ""
  issuer: ""
  clientID: ""
  # A Secret with the key clientSecret, unless it is a public client.
  clientSecretName: ""
  # Besides openid. Ask for the claims that the API server reads, such as groups.
  scopes: [email, profile]
  # The issuer's CA in PEM, unless it is a public one.
  issuerCA: ""
  # A Secret of type kubernetes.io/tls, to serve HTTPS. Without one, your proxy ends TLS.
  tlsSecretName: ""
  replicas: 1

replicas: 2
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# Set it if the API server cannot reach Pods, as on EKS with another network plugin. The operator then takes the three
# ports below on its Node, and its namespace must allow the privileged level of Pod Security.
hostNetwork: false
# Empty for ClusterFirst, or for ClusterFirstWithHostNet with hostNetwork.
dnsPolicy: ""
# For HTTPS_PROXY, say.
env: []

webhookPort: 9443
metricsPort: 8080
healthPort: 8081

networkPolicy:
  # Peers, as in a NetworkPolicy, that may reach the webhook: the API servers, and Cluster API's controller. Empty for no policy.
  webhookFrom: []

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  # How long a run may wait for one Hook before InterlockRunWaitsLong fires.
  longWaitMinutes: 240
  labels: {}
