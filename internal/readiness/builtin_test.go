package readiness

import (
	"fmt"
	"strings"
	"testing"
)

// builtInObject makes an object of generation 2 from "apiVersion Kind: fields".
func builtInObject(short string) string {
	head, fields, _ := strings.Cut(short, ":")
	apiVersion, kind, _ := strings.Cut(head, " ")
	fields = strings.ReplaceAll(fields, "SEEN", "observedGeneration: 2")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, generation: 2}, %s}", apiVersion, kind, fields)
}

const (
	crashing = `v1 Pod: status: {phase: Pending, initContainerStatuses: [{name: init, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`
	pulling  = `v1 Pod: status: {phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]}`
	homeless = `v1 Pod: status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no nodes}]}`
)

func TestBuiltInKinds(t *testing.T) {
	for _, tc := range [][2]string{
		{`apps/v1 Deployment: status: {SEEN, replicas: 1, updatedReplicas: 1, availableReplicas: 1}`, "Ready: 1 of 1 replicas are available"},
		{`apps/v1 Deployment: spec: {replicas: 0}, status: {SEEN}`, "Ready: ..."},
		{`apps/v1 Deployment: spec: {replicas: 0}, status: {}`, "Progressing: its controller has not reported on it yet"},
		{`apps/v1 Deployment: status: {SEEN, replicas: 1, availableReplicas: 1}`, "Progressing: 0 of 1 replicas are updated"},
		{`apps/v1 Deployment: status: {SEEN, replicas: 2, updatedReplicas: 1, availableReplicas: 1}`, "Progressing: 1 old replicas are left"},
		{`apps/v1 Deployment: status: {SEEN, replicas: 3, updatedReplicas: 3, availableReplicas: 3}`, "Progressing: 3 replicas are left, and 1 wanted"},
		{`apps/v1 Deployment: status: {SEEN, conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`, "Progressing: ...exceeded quota"},
		{`apps/v1 Deployment: status: {SEEN, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, "Failed: ProgressDeadlineExceeded"},
		{`apps/v1 Deployment: status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}`, "Progressing: status is stale..."},
		{`apps/v1 Deployment: spec: {paused: true}, status: {observedGeneration: 1}`, "Suspended: spec.paused is set"},
		{`apps/v1 ReplicaSet: spec: {replicas: 2}, status: {SEEN, replicas: 2, availableReplicas: 1}`, "Progressing: 1 of 2 replicas are available"},
		{`apps/v1 StatefulSet: status: {SEEN, replicas: 1, availableReplicas: 1, updatedReplicas: 1, currentRevision: a, updateRevision: a}`, "Ready: ..."},
		{`apps/v1 StatefulSet: status: {SEEN, replicas: 1, readyReplicas: 1, availableReplicas: 0, updatedReplicas: 1}`, "Progressing: 0 of 1 replicas are available"},
		{`apps/v1 StatefulSet: status: {SEEN, replicas: 1, availableReplicas: 1, currentRevision: a, updateRevision: b}`, "Progressing: 0 of 1 replicas are updated"},
		{`apps/v1 StatefulSet: spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {SEEN, replicas: 3, availableReplicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}`, "Ready: ..."},
		{`apps/v1 StatefulSet: spec: {updateStrategy: {type: OnDelete}}, status: {SEEN, replicas: 1, availableReplicas: 1, currentRevision: a, updateRevision: b}`, "Ready: ..."},
		{`apps/v1 StatefulSet: spec: {updateStrategy: {type: OnDelete}}, status: {SEEN}`, "Progressing: ..."},
		{`apps/v1 DaemonSet: status: {desiredNumberScheduled: 0}`, "Progressing: its controller..."},
		{`apps/v1 DaemonSet: status: {SEEN, desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1}`, "Progressing: 1 of 2 Pods are updated"},
		{`apps/v1 DaemonSet: status: {SEEN, desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2}`, "Ready: ..."},
		{`batch/v1 Job: status: {startTime: x, active: 1}`, "Progressing: Pods: 1 active..."},
		{`batch/v1 Job: spec: {suspend: true}, status: {conditions: [{type: Complete, status: "True"}]}`, "Ready: is complete"},
		{`batch/v1 Job: status: {conditions: [{type: FailureTarget, status: "True", reason: DeadlineExceeded}]}`, "Failed: DeadlineExceeded"},
		{`batch/v1 Job: spec: {suspend: true}`, "Suspended: ..."},
		{`batch/v1 CronJob: spec: {suspend: false}`, "Ready: ..."},
		{`batch/v1 CronJob: spec: {suspend: true}`, "Suspended: ..."},
		{`v1 Pod: status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, "Ready: ..."},
		{`v1 Pod: status: {phase: Running, conditions: [{type: Ready, status: "False", message: app is unready}]}`, "Progressing: is running: app is unready"},
		{`v1 Pod: status: {phase: Succeeded}`, "Ready: ..."},
		{`v1 Pod: spec: {restartPolicy: Always}, status: {phase: Succeeded, message: node shutdown}`, "Failed: was stopped: node shutdown"},
		{`v1 Pod: status: {phase: Running, conditions: [{type: Ready, status: "True"}, {type: DisruptionTarget, status: "True"}]}`, "Progressing: DisruptionTarget=True"},
		{`v1 Pod: status: {phase: Running, conditions: [{type: Ready, status: "True"}, {type: PodResizePending, status: "True", reason: Infeasible}]}`, "Failed?: ..."},
		{`v1 Service: spec: {type: LoadBalancer, externalIPs: [192.0.2.1]}`, "Ready: has the external address 192.0.2.1"},
		{`v1 ResourceQuota: spec: {hard: {pods: "2"}}, status: {hard: {pods: "1"}}`, "Progressing: its limit on pods is not in force yet"},
		{`v1 ResourceQuota: spec: {hard: {pods: "2"}}, status: {hard: {pods: "2"}}`, "Ready: ..."},
		{`v1 Secret: type: kubernetes.io/service-account-token`, "Progressing: has no token yet"},
		{`v1 PersistentVolumeClaim: status: {phase: Bound, modifyVolumeStatus: {status: Infeasible}}`, "Failed?: ..."},
		{`v1 PersistentVolumeClaim: spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: 1Gi}, conditions: [{type: FileSystemResizePending, status: "True"}]}`, "Progressing: ...once a Pod mounts it"},
		{`certificates.k8s.io/v1beta1 PodCertificateRequest: status: {}`, "Progressing: ..."},
		{`interlock.dev/v1alpha1 HookRun: spec: {}`, "Progressing: is running"},
		{`interlock.dev/v1alpha1 HookRun: status: {phase: Running, message: needs approval}`, "Progressing: needs approval"},
		{`interlock.dev/v1alpha1 HookRun: spec: {bypass: Move}, status: {phase: Passed}`, "Ready: has passed"},
		{`interlock.dev/v1alpha1 HookRun: status: {phase: Passed, conditions: [{type: backup-failed, status: "True", reason: Ignored}]}`, "Ready: ..."},
		{`interlock.dev/v1alpha1 HookRun: status: {phase: Refused, message: denied}`, "Failed: denied"},
		{`interlock.dev/v1alpha1 HookRun: spec: {decisions: [{action: Retry}]}, status: {phase: Refused}`, "Progressing: ...latest decision..."},
		{`interlock.dev/v1alpha1 HookRun: spec: {decisions: [{action: Approve}]}, status: {phase: Refused, cancelled: Superseded}`, "Failed: was cancelled (Superseded)"},
		{`interlock.dev/v1alpha1 Hook: status: {}`, "Progressing: ..."},
		{`interlock.dev/v1alpha1 Hook: status: {SEEN, conditions: [{type: Ready, status: "False", reason: InvalidExpression}]}`, "Failed: ..."},
		{`interlock.dev/v1alpha1 Hook: status: {SEEN, conditions: [{type: Ready, status: "False", reason: NoSuchKind}]}`, "Progressing: ..."},
		{`interlock.dev/v1alpha1 Pause: status: {SEEN, conditions: [{type: Ready, status: "False", reason: Expired}]}`, "Failed: ..."},
		{`interlock.dev/v1alpha1 Pause: status: {SEEN, conditions: [{type: Ready, status: "True", reason: Paused}]}`, "Ready: ..."},
		{`interlock.dev/v1alpha1 Profile: status: {observedGeneration: 1, conditions: [{type: Ready, status: "False", reason: InvalidRule}]}`, "Progressing: status is stale..."},
		{`interlock.dev/v1alpha1 Reconciler: status: {SEEN, conditions: [{type: Ready, status: "False", reason: Conflict}]}`, "Failed?: ..."},
		{`interlock.dev/v1alpha1 MachineDriver: status: {SEEN, conditions: [{type: Ready, status: "True"}]}`, "Ready: ..."},
		{`v1 Pod: status: {phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 3}}}]}`, "Failed: container app: exited with code 3 (Error)"},
		{crashing, "Failed?: container init: CrashLoopBackOff: exited with code 137 (OOMKilled)"},
		{pulling, "Failed?: container app: ImagePullBackOff: no such image"},
		{homeless, "Progressing: Unschedulable: no nodes"},
		{`v1 PersistentVolumeClaim: status: {phase: Pending}`, "Progressing: ..."},
		{`v1 PersistentVolumeClaim: spec: {resources: {requests: {storage: 1Gi}}}, status: {phase: Bound, capacity: {storage: 1024Mi}}`, "Ready: ..."},
		{`v1 PersistentVolumeClaim: spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: 1Gi}}`, "Progressing: is being resized from 1Gi to 2Gi"},
		{`v1 PersistentVolumeClaim: status: {phase: Lost}`, "Failed: ..."},
		{`v1 PersistentVolume: status: {phase: Available}`, "Ready: ..."},
		{`v1 PersistentVolume: status: {phase: Released}`, "Progressing: ..."},
		{`v1 Service: spec: {type: ClusterIP}`, "Ready: exists"},
		{`v1 Service: spec: {type: LoadBalancer, clusterIP: x}, status: {loadBalancer: {}}`, "Progressing: ..."},
		{`networking.k8s.io/v1 Ingress: status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}`, "Ready: has the address lb.example.com"},
		{`networking.k8s.io/v1 Ingress: status: {loadBalancer: {ingress: [{}]}}`, "Progressing: ..."},
		{`v1 Namespace: status: {phase: Active}`, "Ready: ..."},
		{`v1 Node: status: {conditions: [{type: Ready, status: "True"}]}`, "Ready: ..."},
		{`v1 Node: status: {conditions: [{type: Ready, status: "True"}, {type: NetworkUnavailable, status: "True"}]}`, "Progressing: NetworkUnavailable=True"},
		{`v1 Node: status: {conditions: [{type: Ready, status: Unknown}]}`, "Unknown: ..."},
		{`apiextensions.k8s.io/v1 CustomResourceDefinition: status: {conditions: [{type: Established, status: "True"}]}`, "Ready: ..."},
		{`apiextensions.k8s.io/v1 CustomResourceDefinition: status: {conditions: [{type: Established, status: "True"}, {type: NamesAccepted, status: "False"}]}`, "Failed: ..."},
		{`apiregistration.k8s.io/v1 APIService: status: {conditions: [{type: Available, status: "False", reason: MissingEndpoints}]}`, "Progressing: Available=False (MissingEndpoints)"},
		{`autoscaling/v2 HorizontalPodAutoscaler: status: {}`, "Progressing: ..."},
		{`autoscaling/v2 HorizontalPodAutoscaler: status: {conditions: [{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "True"}]}`, "Ready: ..."},
		{`autoscaling/v2 HorizontalPodAutoscaler: status: {conditions: [{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "False"}]}`, "Failed?: ..."},
		{`policy/v1 PodDisruptionBudget: status: {currentHealthy: 0, desiredHealthy: 0}`, "Progressing: its controller..."},
		{`policy/v1 PodDisruptionBudget: status: {SEEN, currentHealthy: 1, desiredHealthy: 2}`, "Progressing: 1 Pods are healthy, and 2 needed"},
		{`policy/v1 PodDisruptionBudget: status: {SEEN, currentHealthy: 2, desiredHealthy: 2}`, "Ready: ..."},
		{`certificates.k8s.io/v1 CertificateSigningRequest: status: {conditions: [{type: Approved, status: "True"}]}`, "Progressing: ..."},
		{`storage.k8s.io/v1 VolumeAttachment: status: {attached: false}`, "Progressing: ..."},
		{`apps/v1 deployment:`, "Progressing: has no status yet"},
		{`v1 Deployment:`, "Progressing: has no status yet"},
		{`v1 ConfigMap:`, "Ready: exists"},
		{`rbac.authorization.k8s.io/v1 Role:`, "Ready: exists"},
	} {
		t.Run(tc[0], func(t *testing.T) { expectLine(t, judgeWith(t, "", builtInObject(tc[0])), tc[1]) })
	}
}

func TestAStuckWorkloadNamesItsPodsCause(t *testing.T) {
	for _, kind := range []string{"apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "apps/v1 ReplicaSet", "batch/v1 Job"} {
		for pod, cause := range map[string]string{crashing: "CrashLoopBackOff", pulling: "ImagePullBackOff", homeless: "Unschedulable"} {
			workload, healthy := builtInObject(kind+": status: {SEEN, desiredNumberScheduled: 1}"), builtInObject("v1 Pod: status: {phase: Running}")
			expectLine(t, judgeWith(t, "", workload, healthy, builtInObject(pod)), "Progressing: ...; Pod x: ..."+cause+"...")
		}
	}
}

func TestMinimumReplicas(t *testing.T) {
	set := func(revision, available int) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {generation: 1, annotations: {deployment.kubernetes.io/revision: "%d"}},
  status: {observedGeneration: 1, availableReplicas: %d}}`, revision, available)
	}
	for _, tc := range []struct{ minimum, set, want string }{
		{"3", set(2, 3), "Ready: 3 new replicas are available, and 3 needed"},
		{"3", set(2, 2), "Progressing: ..."},
		{"3", set(1, 9), "Progressing: the ReplicaSet of its current revision is not there yet"},
		{"39%", set(2, 3), "Ready: ...3 needed"},
		{"1%", set(2, 0), "Progressing: ...1 needed"},
		{"99", set(2, 10), "Ready: ...10 needed"},
		{"half", set(2, 10), `Failed: its value is "half"...`},
	} {
		deployment := fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 10}, status: {observedGeneration: 2},
  metadata: {generation: 2, annotations: {deployment.kubernetes.io/revision: "2", %s: %q}}}`, minimumReplicasAnnotation, tc.minimum)
		expectLine(t, judgeWith(t, "", deployment, set(1, 10), tc.set), tc.want)
	}
}

func TestAReplicaSetIsNotJudgedByItsDeploymentsAnnotations(t *testing.T) {
	expectLine(t, judgeWith(t, "", `{apiVersion: apps/v1, kind: ReplicaSet, status: {replicas: 1},
  metadata: {annotations: {interlock.dev/ready-cel: "true"}, ownerReferences: [{kind: Deployment, controller: true}]}}`), "Progressing: 0 of 1...")
}

func TestADeadlineFromBeforeTheLastEditIsOnlyTentative(t *testing.T) {
	for edited, want := range map[string]string{"08:00": "Failed: ...", "08:20": "Failed?: ..."} {
		expectLine(t, judgeWith(t, "", `{apiVersion: apps/v1, kind: Deployment,
  metadata: {managedFields: [{time: "2027-01-01T`+edited+`:00Z", fieldsV1: {"f:spec": {"f:template": {}}}}]},
  status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded, lastUpdateTime: "2027-01-01T08:10:00Z"}]}}`), want)
	}
}
