package readiness

// operatorCases are the catalogueCases of workload and data operators.
func operatorCases() map[string][]catalogueCase {
	c := conditionList
	const (
		kruise    = "apps.kruise.io/v1alpha1 "
		notebook  = "kubeflow.org/v1 Notebook"
		tenant    = "minio.min.io/v2 Tenant"
		connector = "platform.confluent.io/v1beta1 Connector"
		shoot     = "core.gardener.cloud/v1beta1 Shoot"
		pipeline  = "numaflow.numaproj.io/v1alpha1 Pipeline"
		instance  = "proclaim.dogmatiq.io/v1 DNSSDServiceInstance"
	)
	status := func(fields string) string { return "status: {" + fields + "}" }
	rollout := func(strategy, counts string) string {
		return "spec: {replicas: 4, updateStrategy: {" + strategy + "}}, " + status("observedGeneration: 2, "+counts)
	}
	daemons := func(strategy, counts string) string { return rollout(strategy, "desiredNumberScheduled: 4, "+counts) }
	return map[string][]catalogueCase{
		"openkruise-daemon-sets": {
			{kruise + "DaemonSet", daemons("", "numberAvailable: 4, updatedNumberScheduled: 4"), "Ready: ..."},
			{kruise + "DaemonSet", daemons("", "numberReady: 4, updatedNumberScheduled: 4"), "Progressing: ..."},
			{kruise + "DaemonSet", daemons("", "numberAvailable: 4"), "Progressing: ..."},
			{kruise + "DaemonSet", daemons("type: OnDelete", "numberAvailable: 4"), "Ready: ..."},
			{kruise + "DaemonSet", daemons("rollingUpdate: {paused: true}", ""), "Suspended: ..."},
			{kruise + "DaemonSet", daemons("rollingUpdate: {partition: 1}", "numberAvailable: 4, updatedNumberScheduled: 3"), "Suspended: ..."},
			{kruise + "DaemonSet", daemons("rollingUpdate: {partition: 1}", "numberAvailable: 4, updatedNumberScheduled: 2"), "Progressing: ..."},
			{kruise + "DaemonSet", daemons("rollingUpdate: {partition: 1}", "numberAvailable: 4, updatedNumberScheduled: 4"), "Ready: ..."},
			{kruise + "DaemonSet", status("observedGeneration: 2, desiredNumberScheduled: 0"), "Ready: ..."},
			{kruise + "DaemonSet", status("desiredNumberScheduled: 0"), "Progressing: ..."},
		},
		"openkruise-sidecar-sets": {
			{kruise + "SidecarSet", rollout("", "matchedPods: 4, readyPods: 4, updatedPods: 4, updatedReadyPods: 4"), "Ready: ..."},
			{kruise + "SidecarSet", rollout("", "matchedPods: 4, readyPods: 4, updatedPods: 4, updatedReadyPods: 3"), "Progressing: ..."},
			{kruise + "SidecarSet", rollout("", "matchedPods: 0, readyPods: 0, updatedPods: 0"), "Ready: ..."},
			{kruise + "SidecarSet", rollout("type: NotUpdate", "matchedPods: 4, readyPods: 4, updatedPods: 0"), "Ready: ..."},
			{kruise + "SidecarSet", rollout("partition: 30%", "matchedPods: 4, readyPods: 4, updatedPods: 2"), "Suspended: ..."},
			{kruise + "SidecarSet", rollout("partition: 30%", "matchedPods: 4, readyPods: 4, updatedPods: 1"), "Progressing: ..."},
			{kruise + "SidecarSet", "spec: {updateStrategy: {partition: 2}}, " + status("observedGeneration: 1, matchedPods: 4, readyPods: 4, updatedPods: 2"), "Progressing: status is stale..."},
		},
		"openkruise-clone-sets": {
			{kruise + "CloneSet", rollout("", "replicas: 4, availableReplicas: 4, updatedReplicas: 4, updatedReadyReplicas: 4"), "Ready: ..."},
			{kruise + "CloneSet", rollout("", "replicas: 4, availableReplicas: 4, updatedReplicas: 2, expectedUpdatedReplicas: 4"), "Progressing: ..."},
			{kruise + "CloneSet", rollout("partition: 2", "replicas: 4, availableReplicas: 4, updatedReplicas: 2, expectedUpdatedReplicas: 2"), "Suspended: ..."},
			{kruise + "CloneSet", rollout("partition: 2", "replicas: 4, availableReplicas: 3, updatedReplicas: 2, expectedUpdatedReplicas: 2"), "Progressing: ..."},
			{kruise + "CloneSet", rollout("", c("FailedScale=True")), "Failed?: FailedScale=True"},
		},
		"openkruise-stateful-sets": {
			{kruise + "StatefulSet", rollout("", "replicas: 4, availableReplicas: 4, updatedReplicas: 4"), "Ready: ..."},
			{kruise + "StatefulSet", rollout("", "replicas: 4, availableReplicas: 4, updatedReplicas: 3"), "Progressing: ..."},
			{kruise + "StatefulSet", rollout("type: OnDelete", "replicas: 4, availableReplicas: 4, updatedReplicas: 0"), "Ready: ..."},
			{kruise + "StatefulSet", rollout("rollingUpdate: {partition: 1}", "replicas: 4, availableReplicas: 4, updatedReplicas: 3"), "Suspended: ..."},
			{kruise + "StatefulSet", rollout("", c("FailedCreatePod=True")), "Failed?: ..."},
		},
		"openkruise-cron-jobs": {
			{kruise + "AdvancedCronJob", status("type: Job"), "Ready: ..."},
			{kruise + "AdvancedCronJob", "spec: {}", "Progressing: ..."},
			{kruise + "AdvancedCronJob", "spec: {paused: true}", "Suspended: ..."},
		},
		"kubeflow-notebooks": {
			{notebook, status("readyReplicas: 1, containerState: {running: {}}, conditions: [{type: Running}, {type: Waiting}]"), "Ready: ..."},
			{notebook, status("readyReplicas: 1, " + c("Ready=False")), "Progressing: ..."},
			{notebook, status("readyReplicas: 0, containerState: {waiting: {reason: ContainerCreating}}"), "Progressing: ..."},
			{notebook, status("readyReplicas: 0, containerState: {waiting: {reason: ImagePullBackOff}}"), "Failed?: ..."},
			{notebook + " kubeflow-resource-stopped: ''", status("readyReplicas: 1"), "Suspended: ..."},
		},
		"karpenter": {
			{"karpenter.sh/v1 NodePool", status(c("Ready=True")), "Ready: ..."},
			{"karpenter.sh/v1 NodeClaim", status(c("Ready=Unknown")), "Progressing: ..."},
			{"karpenter.sh/v1 NodePool", status(c("Ready=False/NodeClassNotReady")), "Failed?: ..."},
		},
		"sealed-secrets": {
			{"bitnami.com/v1alpha1 SealedSecret", status(c("Synced=True")), "Ready: ..."},
			{"bitnami.com/v1alpha1 SealedSecret", status(c("Synced=False")), "Failed?: ..."},
		},
		"minio-tenants": {
			{tenant, status("currentState: Initialized, healthStatus: green"), "Ready: ..."},
			{tenant, status("currentState: Initialized, healthStatus: yellow"), "Progressing: ..."},
			{tenant, status("currentState: Provisioning, healthStatus: red"), "Progressing: ..."},
			{tenant, status("currentState: A pool is not controlled"), "Failed?: ..."},
		},
		"confluent-connectors": {
			{connector, status("state: CREATED, connectorState: RUNNING, tasksReady: 2/2"), "Ready: ..."},
			{connector, status("state: CREATED, connectorState: RUNNING, tasksReady: 1/2"), "Progressing: ..."},
			{connector, status("state: CREATED, connectorState: RUNNING, failedTasksCount: 2"), "Failed?: ..."},
		},
		"gardener-shoots": {
			{shoot, status("lastOperation: {state: Succeeded}, " + c("EveryNodeReady=True")), "Ready: ..."},
			{shoot, status("lastOperation: {state: Processing}, " + c("EveryNodeReady=True")), "Progressing: ..."},
			{shoot, status("lastOperation: {state: Error}"), "Failed?: ..."},
			{shoot, "spec: {hibernation: {enabled: true}}, " + status("hibernated: true"), "Suspended: ..."},
		},
		"keptn-metrics": {
			{"metrics.keptn.sh/v1 KeptnMetric", status("value: '7'"), "Ready: ..."},
			{"metrics.keptn.sh/v1 KeptnMetric", status("value: '7', errMsg: no answer"), "Failed?: ..."},
		},
		"numaflow": {
			{pipeline, status("phase: Running, " + c("Deployed=True", "VerticesHealthy=True")), "Ready: ..."},
			{pipeline, status("phase: Running, " + c("Deployed=True")), "Progressing: ..."},
			{pipeline, status("phase: Running, conditions: [{type: VerticesHealthy, status: 'False', message: starting}]"), "Progressing: VerticesHealthy: starting"},
			{pipeline, status("phase: Running, " + c("VerticesHealthy=False/PodCrashLoopBackOff")), "Failed?: ..."},
			{pipeline, status("phase: Paused"), "Suspended: ..."},
		},
		"proclaim": {
			{instance, status(c("Adopted=True", "Discoverable=True")), "Ready: ..."},
			{instance, status(c("Adopted=True", "Discoverable=False")), "Progressing: ..."},
			{instance, status(c("Adopted=False")), "Failed?: ..."},
		},
		"argo-promoter-commit-statuses": {
			{"promoter.argoproj.io/v1alpha1 CommitStatus", status("phase: failure, " + c("Ready=True")), "Ready: ..."},
			{"promoter.argoproj.io/v1alpha1 CommitStatus", status(c("Ready=False")), "Failed?: ..."},
		},
		"argo-promoter-checks": {
			{"promoter.argoproj.io/v1alpha1 ArgoCDCommitStatus", status("applicationsSelected: [{phase: success}], " + c("Ready=True")), "Ready: ..."},
			{"promoter.argoproj.io/v1alpha1 ArgoCDCommitStatus", status("applicationsSelected: [], " + c("Ready=True")), "Failed?: ..."},
		},
	}
}
