package readiness

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/profile"
)

// catalogueCase is an object at generation 2. kind is "apiVersion Kind", and may be followed by annotations.
type catalogueCase struct{ kind, fields, want string }

func (c catalogueCase) document() string {
	parts := append(strings.SplitN(c.kind, " ", 3), "")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {generation: 2, annotations: {%s}}, %s}", parts[0], parts[1], parts[2], c.fields)
}

func catalogueCases() map[string][]catalogueCase {
	c := conditionList
	status := func(fields ...string) string { return "status: {" + strings.Join(fields, ", ") + "}" }
	parent := func(name string, conditions ...string) string {
		return "{parentRef: {name: " + name + "}, " + strings.ReplaceAll(c(conditions...), "reason:", "message: m, reason:") + "}"
	}
	const (
		capi1, capi2 = "cluster.x-k8s.io/v1beta1 ", "cluster.x-k8s.io/v1beta2 "
		argo         = "argoproj.io/v1alpha1 "
		route        = "gateway.networking.k8s.io/v1 HTTPRoute"
		twoParents   = "spec: {parentRefs: [{name: a}, {name: b}]}, "
		gateway      = "gateway.networking.k8s.io/v1 Gateway"
		bucket       = "s3.aws.upbound.io/v1 Bucket"
		postgres     = "postgresql.cnpg.io/v1 Cluster"
		healthy      = "spec: {instances: 2}, status: {phase: Cluster in healthy state, readyInstances: 2, conditions: [{type: Ready, status: 'True'}]}"
		pinned       = "spec: {installPlanApproval: Manual, startingCSV: a}, "
		synced       = "health: {status: Healthy}, sync: {status: Synced}"
	)
	unapproved := c("InstallPlanPending=True/RequiresApproval")
	compared := func(spec, comparedTo string) string {
		return "spec: {" + spec + "}, " + status("health: {status: Healthy}, sync: {status: Synced, comparedTo: {"+comparedTo+"}}")
	}
	source := func(fields string) string {
		return "destination: {server: s, namespace: a}, source: {repoURL: r, " + fields + "}"
	}
	sources := func(revision string) string {
		return "destination: {name: prod}, sources: [{repoURL: r}, {repoURL: q, targetRevision: " + revision + "}]"
	}
	image := func(spec, status string) string {
		return strings.NewReplacer("spec: {", "spec: {"+spec+", ", "status: {", "status: {"+status+", ").Replace(healthy)
	}
	return map[string][]catalogueCase{
		"interlock-machines": {
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=True@2", "Paused=False@2")), "Ready: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=True@1", "Paused=False@1")), "Progressing: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=True@2", "Paused=True@2")), "Suspended: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=True@2", "Paused=False/Resuming")), "Progressing: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=False/WaitingForNode")), "Progressing: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", status(c("Ready=False/InstanceGone")), "Failed?: ..."},
			{"interlock.dev/v1alpha1 InterlockMachine", "spec: {driver: d}", "Progressing: ..."},
		},
		"interlock-machine-templates": {{"interlock.dev/v1alpha1 InterlockMachineTemplate", "spec: {template: {spec: {driver: d}}}", "Ready: ..."}},
		"cluster-api": {
			{capi1 + "Cluster", status("phase: Provisioned", c("Ready=True")), "Ready: ..."},
			{capi2 + "Cluster", status("phase: Provisioned", c("Available=True@2", "RollingOut=False@2", "Paused=False@2")), "Ready: ..."},
			{capi2 + "Cluster", status("phase: Provisioned", c("Available=True@2", "RollingOut=True@2")), "Progressing: ...RollingOut=True..."},
			{capi2 + "Cluster", status("phase: Provisioned", c("Available=True@1")), "Progressing: condition Available is stale..."},
			{capi2 + "Cluster", status("phase: Provisioned"), "Progressing: ..."},
			{capi2 + "Machine", status("phase: Running", c("Ready=True", "Available=Unknown/InternalError")), "Failed?: ..."},
			{capi1 + "Machine", status("phase: Provisioned", c("Ready=True")), "Progressing: ..."},
			{capi1 + "Machine", status("failureReason: CreateError"), "Failed: ...CreateError..."},
			{capi1 + "Cluster cluster.x-k8s.io/paused: ''", status("observedGeneration: 1"), "Suspended: ..."},
			{capi2 + "Machine", status("phase: Running", c("Ready=True", "Paused=True@2")), "Suspended: ..."},
			{"controlplane." + capi2 + "KubeadmControlPlane", status(c("Available=True")), "Ready: ..."},
		},
		"cluster-api-machine-groups": {
			{capi1 + "MachineDeployment", "spec: {replicas: 2}, " + status("phase: Running, replicas: 2, availableReplicas: 2, updatedReplicas: 2"), "Ready: ..."},
			{capi2 + "MachineDeployment", "spec: {replicas: 2}, " + status("phase: Running, replicas: 2, availableReplicas: 2, upToDateReplicas: 2"), "Ready: ..."},
			{capi2 + "MachineDeployment", "spec: {replicas: 2}, " + status("phase: Running, replicas: 2, availableReplicas: 2, upToDateReplicas: 1"), "Progressing: ..."},
			{capi1 + "MachineDeployment", "spec: {replicas: 0}, " + status("phase: Running"), "Ready: ..."},
		},
		"cluster-api-health-checks": {
			{capi2 + "MachineHealthCheck", status("currentHealthy: 2, expectedMachines: 2", c("RemediationAllowed=True")), "Ready: ..."},
			{capi2 + "MachineHealthCheck", status("expectedMachines: 2", c("RemediationAllowed=True")), "Progressing: ..."},
		},
		"flux-helm-repositories": {
			{"source.toolkit.fluxcd.io/v1 HelmRepository", "spec: {type: oci}", "Ready: ..."},
			{"source.toolkit.fluxcd.io/v1 HelmRepository", "spec: {}", "Progressing: ..."},
			{"source.toolkit.fluxcd.io/v1 HelmRepository", status(c("Stalled=True/URLInvalid@2")), "Failed: ..."},
		},
		"flux-notifications": {
			{"notification.toolkit.fluxcd.io/v1beta3 Alert", "spec: {}", "Ready: ..."},
			{"notification.toolkit.fluxcd.io/v1beta2 Alert", "spec: {}", "Progressing: ..."},
		},
		"flagger": {
			{"flagger.app/v1beta1 Canary", status("phase: Initialized"), "Ready: ..."},
			{"flagger.app/v1beta1 Canary", status("phase: Failed"), "Failed?: ..."},
		},
		"argo-applications": {
			{argo + "Application", status(synced), "Ready: ..."},
			{argo + "Application", "operation: {sync: {}}, " + status(synced), "Progressing: ..."},
			{argo + "Application", status(synced, "operationState: {phase: Failed}"), "Ready: ..."},
			{argo + "Application", status("health: {status: Healthy}, sync: {status: OutOfSync}, operationState: {phase: Failed}"), "Failed?: ..."},
			{argo + "Application", "spec: {}", "Progressing: ..."},
			{argo + "Application", compared(source("targetRevision: v2"), source("targetRevision: v2")), "Ready: ..."},
			{argo + "Application", compared(source("targetRevision: v2"), source("targetRevision: v1")), `Progressing: spec.source is ..."v2"}; status.sync.comparedTo.source is ..."v1"}...`},
			{argo + "Application", compared(source("path: p"), source("path: p, kustomize: {namePrefix: x}")), "Progressing: ..."},
			{argo + "Application", compared(source("helm: {parameters: [{name: a, value: b}]}"), source("helm: {parameters: [{name: a, value: c}]}")), "Progressing: ..."},
			{argo + "Application", compared(source("helm: {valuesObject: {tls: false}}"), source("helm: {valuesObject: {}}")), "Progressing: ..."},
			{argo + "Application", compared(source("path: p"), strings.Replace(source("path: p"), "namespace: a", "namespace: b", 1)), "Progressing: ..."},
			{argo + "Application", compared(source("path: p"), strings.Replace(source("path: p"), "server: s", "server: t", 1)), "Progressing: ..."},
			{argo + "Application", compared(sources("v2"), sources("v1")+", source: {repoURL: ''}"), "Progressing: ..."},
			{argo + "Application", compared(sources("v2"), sources("v2")+", source: {repoURL: ''}"), "Ready: ..."},
			// Empty values that only one side has must not make a wait hang.
			{argo + "Application", compared(source("directory: {recurse: true}"), source("directory: {recurse: true, jsonnet: {}}")), "Ready: ..."},
			{argo + "Application", compared(source("path: '', directory: {recurse: false}"), source("")), "Ready: ..."},
			{argo + "Application", compared(source("helm: {valueFiles: [], parameters: [{name: a, forceString: false}]}"), source("helm: {parameters: [{name: a}]}")), "Ready: ..."},
			{argo + "Application", compared(source("directory: {jsonnet: {libs: [], tlas: [{name: a, code: false}]}}"), source("directory: {jsonnet: {tlas: [{name: a}]}}")), "Ready: ..."},
			{argo + "Application", compared("destination: {name: prod}, sourceHydrator: {}", "destination: {name: prod, server: s}, source: {repoURL: r}"), "Ready: ..."},
			{argo + "Application", "spec: {" + source("") + "}, " + status("sync: {status: Unknown, comparedTo: {}}, conditions: [{type: InvalidSpecError}]"), "Failed?: ..."},
		},
		"argo-configuration": {{argo + "AppProject", "spec: {}", "Ready: exists"}},
		"argo-rollouts": {
			{argo + "Rollout", "spec: {}, " + status("phase: Healthy, observedGeneration: '2'"), "Ready: ..."},
			{argo + "Rollout", "spec: {paused: true, strategy: {blueGreen: {}}}, " + status("phase: Healthy"), "Suspended: ..."},
			{argo + "Rollout", "spec: {}, " + status("phase: Degraded, abort: true"), "Failed: ..."},
			{argo + "Rollout", "spec: {}, " + status("phase: Paused, pauseConditions: [{reason: CanaryPauseStep}]"), "Suspended: ..."},
			{argo + "Rollout rollout.argoproj.io/workload-generation: '5'", "spec: {workloadRef: {}}, " + status("phase: Healthy, workloadObservedGeneration: '4'"), "Progressing: ..."},
		},
		"argo-runs": {
			{argo + "AnalysisRun", status("phase: Running"), "Progressing: ..."},
			{argo + "Workflow", status("phase: Succeeded"), "Ready: ..."},
			{argo + "Workflow", status("phase: Error, message: no such template"), "Failed: Error: no such template"},
		},
		"argo-cron-workflows": {
			{argo + "CronWorkflow", "spec: {}", "Ready: ..."},
			{argo + "CronWorkflow", status(c("SpecError=True")), "Failed?: ..."},
		},
		"argo-promoter": {
			{"promoter." + argo + "ChangeTransferPolicy", status(c("Ready=True"), "active: {dry: {sha: a}}, proposed: {dry: {sha: b}}"), "Progressing: ..."},
			{"promoter." + argo + "PromotionStrategy", status(c("Ready=True"), "environments: [{active: {dry: {sha: a}}, proposed: {dry: {sha: a}}}]"), "Ready: ..."},
			{"promoter." + argo + "PromotionStrategy", status(c("Ready=True"), "environments: [{active: {dry: {sha: a}}, proposed: {dry: {sha: a}}}, {active: {dry: {sha: b}}, proposed: {dry: {sha: b}}}]"), "Progressing: ..."},
		},
		"crossplane-managed-resources": {
			{bucket, status(c("Synced=True")), "Progressing: ..."},
			{bucket, status(c("Synced=True", "Ready=True")), "Ready: ..."},
			{bucket, status(c("Synced=False/ReconcileError", "Ready=True")), "Failed?: ..."},
			{bucket + " crossplane.io/paused: 'true'", status(c("Synced=True@1", "Ready=True")), "Suspended: ..."},
		},
		"crossplane-packages": {
			{"pkg.crossplane.io/v1 Provider", "spec: {package: p2}, " + status("currentIdentifier: p1", c("Installed=True", "Healthy=True")), "Progressing: ...p1..."},
			{"pkg.crossplane.io/v1 Provider", "spec: {package: p2}, " + status("currentIdentifier: p2", c("Installed=True", "Healthy=True")), "Ready: ..."},
			{"pkg.crossplane.io/v1 Provider", status(c("Installed=True")), "Progressing: ..."},
			{"pkg.crossplane.io/v1 Provider", status(c("Installed=True", "Healthy=True")), "Ready: ..."},
		},
		"crossplane-configuration": {{"rds.aws.upbound.io/v1 ProviderConfig", status("users: 1"), "Ready: exists"}},
		"cert-manager-certificates": {
			{"cert-manager.io/v1 Certificate", status(c("Ready=True@2")), "Ready: ..."},
			{"cert-manager.io/v1 Certificate", status(c("Ready=False/Expired", "Issuing=True")), "Progressing: ..."},
			{"cert-manager.io/v1 Certificate", status(c("Ready=True", "Issuing=False/Failed")), "Failed?: ..."},
		},
		"cert-manager-requests": {
			{"cert-manager.io/v1 CertificateRequest", status(c("Denied=True")), "Failed: ..."},
			{"cert-manager.io/v1 CertificateRequest", status(c("Approved=True", "Ready=True")), "Ready: ..."},
		},
		"cert-manager-acme": {
			{"acme.cert-manager.io/v1 Order", status("state: ready"), "Progressing: ..."},
			{"acme.cert-manager.io/v1 Order", status("state: valid"), "Ready: ..."},
			{"acme.cert-manager.io/v1 Challenge", status("state: invalid, reason: no record"), "Failed: invalid: no record"},
		},
		"gateway-api-routes": {
			{route, twoParents + status("parents: ["+parent("a", "Accepted=True@2")+"]"), "Progressing: 1 of 2 parents have answered"},
			{route, twoParents + status("parents: ["+parent("a", "Accepted=True@2"), parent("b", "Accepted=True@2")+"]"), "Ready: ..."},
			{route, twoParents + status("parents: ["+parent("a", "Accepted=True@2"), parent("b", "Accepted=True@1")+"]"), "Progressing: a parent's answer is stale"},
			{route, twoParents + status("parents: ["+parent("a", "ResolvedRefs=False/BackendNotFound@2")+"]"), "Failed?: ...a: ResolvedRefs=False (BackendNotFound) m"},
		},
		"gateway-api-gateways": {
			{gateway, status(c("Accepted=True")), "Progressing: ..."},
			{gateway, status(c("Accepted=True", "Programmed=True")), "Ready: ..."},
			{gateway, status(c("Programmed=True"), "listeners: [{name: web, conditions: [{type: Accepted, status: 'False', reason: PortUnavailable, message: m}]}]"), "Failed?: listener web: Accepted=False (PortUnavailable) m"},
		},
		"carvel-apps": {
			{"kappctrl.k14s.io/v1alpha1 App", status(c("ReconcileSucceeded=True")), "Ready: ..."},
			{"kappctrl.k14s.io/v1alpha1 App", "spec: {canceled: true}, " + status(c("ReconcileSucceeded=True")), "Suspended: ..."},
			{"packaging.carvel.dev/v1alpha1 PackageInstall", status(c("ReconcileFailed=True"), "usefulErrorMessage: no such version"), "Failed?: no such version"},
		},
		"carvel-packages": {{"data.packaging.carvel.dev/v1alpha1 Package", "spec: {}", "Ready: exists"}},
		"external-secrets": {
			{"external-secrets.io/v1 ExternalSecret", "spec: {}, " + status(c("Ready=True"), "syncedResourceVersion: 2-abc"), "Ready: ..."},
			{"external-secrets.io/v1 ExternalSecret", "spec: {}, " + status(c("Ready=True"), "syncedResourceVersion: 1-abc"), "Progressing: ..."},
			{"external-secrets.io/v1 ExternalSecret", "spec: {refreshPolicy: CreatedOnce}, " + status(c("Ready=True"), "syncedResourceVersion: 1-abc"), "Ready: ..."},
		},
		"external-secrets-cluster": {
			{"external-secrets.io/v1 ClusterExternalSecret", status(c("NotReady=True", "Ready=True")), "Ready: ..."},
			{"external-secrets.io/v1 ClusterExternalSecret", status(c("Ready=True", "NotReady=True")), "Progressing: ..."},
		},
		"keda-scalers": {
			{"keda.sh/v1alpha1 ScaledObject", status(c("Ready=True", "Active=False")), "Ready: ..."},
			{"keda.sh/v1alpha1 ScaledObject", status(c("Ready=True", "Fallback=True")), "Failed?: ..."},
			{"keda.sh/v1alpha1 ScaledObject autoscaling.keda.sh/paused-replicas: '0'", status(c("Ready=True")), "Suspended: ..."},
		},
		"keda-authentication": {{"keda.sh/v1alpha1 TriggerAuthentication", "spec: {}", "Ready: exists"}},
		"strimzi": {
			{"kafka.strimzi.io/v1 Kafka", status(c("Warning=True", "Ready=True")), "Ready: ..."},
			{"kafka.strimzi.io/v1 Kafka", status(c("NotReady=True/Creating")), "Progressing: ..."},
			{"kafka.strimzi.io/v1 Kafka", status(c("NotReady=True/KafkaException")), "Failed?: ..."},
			{"kafka.strimzi.io/v1 KafkaTopic", status(c("Ready=False/TopicIdChanged")), "Failed?: ..."},
		},
		"cloudnative-pg-clusters": {
			{postgres, healthy, "Ready: ..."},
			{postgres, image("imageName: pg17", "image: pg17"), "Ready: ..."},
			{postgres, image("imageName: pg17", "image: pg16"), "Progressing: status is about the image pg16, and the spec has pg17"},
			{postgres, image("imageCatalogRef: {major: 17}", "image: pg17"), "Ready: ..."},
			{postgres, strings.Replace(healthy, "instances: 2", "instances: 3", 1), "Progressing: ..."},
			{postgres + " cnpg.io/hibernation: 'on'", healthy, "Suspended: ..."},
		},
		"cloudnative-pg-backups": {
			{"postgresql.cnpg.io/v1 Backup", status("phase: completed"), "Ready: ..."},
			{"postgresql.cnpg.io/v1 Backup", status("phase: failed, error: no bucket"), "Failed: no bucket"},
		},
		"cloudnative-pg-schedules": {{"postgresql.cnpg.io/v1 ScheduledBackup", "spec: {}", "Ready: ..."}},
		"prometheus-configuration": {{"monitoring.coreos.com/v1 ServiceMonitor", "spec: {}", "Ready: exists"}},
		"gloo-edge": {
			{"gloo.solo.io/v1 Upstream", status("state: 1"), "Ready: ..."},
			{"gloo.solo.io/v1 Upstream", status("statuses: {}"), "Progressing: ..."},
			{"gloo.solo.io/v1 Upstream", status("statuses: {a: {state: Accepted}, b: {state: Pending}}"), "Progressing: ..."},
			{"gloo.solo.io/v1 Upstream", status("statuses: {a: {state: Warning, reason: no endpoints}}"), "Failed?: no endpoints"},
		},
		"openshift-routes": {
			{"route.openshift.io/v1 Route", "spec: {host: new}, " + status("ingress: [{host: old, "+c("Admitted=True")+"}]"), "Progressing: ..."},
			{"route.openshift.io/v1 Route", "spec: {host: new}, " + status("ingress: [{host: new, "+c("Admitted=True")+"}]"), "Ready: ..."},
			{"route.openshift.io/v1 Route", status("ingress: [{" + c("Admitted=True") + "}]"), "Ready: ..."},
			{"route.openshift.io/v1 Route", status("ingress: []"), "Progressing: ..."},
		},
		"openshift-deployment-configs": {
			{"apps.openshift.io/v1 DeploymentConfig", "spec: {replicas: 0}, " + status(c("Progressing=True/NewReplicationControllerAvailable")), "Ready: ..."},
			{"apps.openshift.io/v1 DeploymentConfig", "spec: {replicas: 1}, " + status("availableReplicas: 1", c("Progressing=Unknown")), "Progressing: ..."},
			{"apps.openshift.io/v1 DeploymentConfig", "spec: {replicas: 1}, " + status("availableReplicas: 1", c("Progressing=True/NewReplicationControllerAvailable")), "Ready: ..."},
		},
		"olm-subscriptions": {
			{"operators.coreos.com/v1alpha1 Subscription", status("state: AtLatestKnown, installedCSV: a, currentCSV: b"), "Progressing: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", status("state: AtLatestKnown, installedCSV: a"), "Ready: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", pinned + status("state: UpgradePending, installedCSV: a, currentCSV: b", unapproved), "Ready: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", pinned + status("state: UpgradePending, currentCSV: a", unapproved), "Progressing: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", pinned + status("state: UpgradePending, installedCSV: b, currentCSV: c", unapproved), "Progressing: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", pinned + status("state: UpgradePending, installedCSV: a, currentCSV: b", c("InstallPlanPending=True/Installing")), "Progressing: ..."},
			{"operators.coreos.com/v1alpha1 Subscription", status(c("ResolutionFailed=True")), "Failed?: ..."},
		},
		"elasticsearch": {
			{"elasticsearch.k8s.elastic.co/v1 Elasticsearch", "spec: {nodeSets: [{count: 1}, {count: 2}]}, " + status("phase: Ready, health: green, availableNodes: 3"), "Ready: ..."},
			{"elasticsearch.k8s.elastic.co/v1 Elasticsearch", "spec: {nodeSets: [{count: 1}, {count: 2}]}, " + status("phase: Ready, health: green, availableNodes: 2"), "Progressing: ..."},
		},
		"kubevirt-instances": {
			{"kubevirt.io/v1 VirtualMachineInstance", status("phase: Running, phaseTransitionTimestamps: [{phase: Pending}]", c("Ready=True")), "Ready: ..."},
			{"kubevirt.io/v1 VirtualMachineInstance", status("phase: Running", c("Ready=True", "Paused=True")), "Suspended: ..."},
			{"kubevirt.io/v1 VirtualMachineInstance", status("phase: Scheduled", c("Ready=False")), "Progressing: ..."},
			{"kubevirt.io/v1 VirtualMachineInstance", status("phase: Failed"), "Failed?: ..."},
			{"kubevirt.io/v1 VirtualMachineInstance", status("phase: Succeeded"), "Suspended: ..."},
		},
		"karmada-bindings": {
			{"work.karmada.io/v1alpha2 ResourceBinding", status("schedulerObservedGeneration: 1", c("FullyApplied=True"), "aggregatedStatus: [{applied: true}]"), "Progressing: ..."},
			{"work.karmada.io/v1alpha2 ResourceBinding", "spec: {clusters: [{name: a}, {name: b}]}, " + status(c("FullyApplied=True"), "aggregatedStatus: [{clusterName: a, applied: true}]"), "Progressing: ..."},
			{"work.karmada.io/v1alpha2 ResourceBinding", "spec: {clusters: [{name: a}]}, " + status("schedulerObservedGeneration: 2", c("FullyApplied=True"), "aggregatedStatus: [{clusterName: a, applied: true}]"), "Ready: ..."},
			{"work.karmada.io/v1alpha2 ResourceBinding", status(c("FullyApplied=True"), "aggregatedStatus: [{applied: true, health: Unknown}]"), "Ready: ..."},
			{"work.karmada.io/v1alpha2 ResourceBinding", status(c("FullyApplied=True"), "aggregatedStatus: [{health: Unknown}]"), "Progressing: ..."},
		},
	}
}

func TestCatalogue(t *testing.T) {
	cases := catalogueCases()
	maps.Copy(cases, operatorCases())
	for _, p := range profile.Catalogue() {
		if !profile.Ready(p) {
			continue
		}
		t.Run(p.Name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Check(p)).To(Succeed())
			needed := false
			for i, tc := range cases[p.Name] {
				v := judgeWith(t, "", tc.document())
				g.Expect(v.Rule).To(Equal(p.String()))
				t.Run(fmt.Sprint(i), func(t *testing.T) { expectLine(t, v, tc.want) })

				without := Judge{Profiles: &profile.Set{}, Kinds: Definitions{}}
				guess := without.Verdict(t.Context(), parse(t, tc.document())[0], nil)
				needed = needed || guess.State != v.State || guess.Tentative != v.Tentative
			}
			g.Expect(needed).To(BeTrue(), "a Profile needs a case that the generic rule gets wrong")
		})
		delete(cases, p.Name)
	}
	NewWithT(t).Expect(cases).To(BeEmpty(), "these cases have no Profile")
}

func TestKindsThatFollowTheConventionsNeedNoProfile(t *testing.T) {
	c := conditionList
	const kustomization, prometheus = "kustomize.toolkit.fluxcd.io/v1 Kustomization", "monitoring.coreos.com/v1 Prometheus"
	for _, tc := range []catalogueCase{
		{kustomization, "status: {observedGeneration: 2, " + c("Ready=False/DependencyNotReady@2") + "}", "Progressing: ..."},
		{kustomization, "status: {observedGeneration: 2, " + c("Ready=False/BuildFailed@2", "Reconciling=True/ProgressingWithRetry@2") + "}", "Failed?: ..."},
		{"helm.toolkit.fluxcd.io/v2 HelmRelease", "status: {" + c("Stalled=True/RetriesExceeded@2", "Ready=False/UpgradeFailed@2") + "}", "Failed: ..."},
		{"helm.toolkit.fluxcd.io/v2 HelmRelease", "status: {" + c("Ready=True/UpgradeSucceeded@2", "Released=True@1") + "}", "Ready: ..."},
		{prometheus, "status: {" + c("Available=True@2", "Reconciled=True@2") + "}", "Ready: ..."},
		{prometheus, "status: {" + c("Available=Degraded/SomePodsNotReady@2", "Reconciled=True@2") + "}", "Progressing: ..."},
	} {
		v := judgeWith(t, "", tc.document())
		NewWithT(t).Expect(v.Rule).To(Equal("generic"))
		expectLine(t, v, tc.want)
	}
}
