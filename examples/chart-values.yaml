# Rights to common built-in kinds. Keep the kinds that you guard, pause or report on, and add your own.
# These hold in all namespaces, and whoever may patch a workload can reach the Secrets beside it.
rights:
  rules:
    - apiGroups: [""]
      resources: [configmaps, persistentvolumeclaims, pods, services]
      verbs: [get, list, watch, patch, delete]
    - apiGroups: [apps]
      resources: [daemonsets, deployments, replicasets, statefulsets]
      verbs: [get, list, watch, patch, delete]
    # A report on a Deployment is written there, which raises no generation.
    - apiGroups: [apps]
      resources: [deployments/status]
      verbs: [patch]
    - apiGroups: [batch]
      resources: [cronjobs, jobs]
      verbs: [get, list, watch, patch, delete]
