package readiness

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/internal/kube"
)

var (
	podKind        = kube.PodKind
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
)

// builtInRule is the rule of one of Kubernetes' own kinds, or of Interlock's.
type builtInRule struct {
	judge func(node) Verdict
	// fields are those that it reads, separated by spaces.
	fields string
	// runsPods adds the cause from an unfinished object's Pods to its message.
	runsPods bool
}

const replicaFields = "spec.replicas status.replicas status.availableReplicas status.conditions"

var builtInRules = map[string]builtInRule{
	"Deployment.apps":       {deployment, "spec.paused status.updatedReplicas " + replicaFields, true},
	"ReplicaSet.apps":       {replicaSet, replicaFields, true},
	"ReplicationController": {replicaSet, replicaFields, true},
	"StatefulSet.apps":      {statefulSet, "spec.updateStrategy status.updatedReplicas status.currentRevision status.updateRevision " + replicaFields, true},
	"DaemonSet.apps":        {daemonSet, "spec.updateStrategy.type status.desiredNumberScheduled status.updatedNumberScheduled status.numberAvailable", true},
	"Job.batch":             {job, "spec.suspend status.active status.succeeded status.failed status.conditions", true},
	"CronJob.batch":         {cronJob, "spec.suspend", false},
	"Pod":                   {pod, "status.phase status.conditions status.initContainerStatuses[*].state status.containerStatuses[*].state", false},

	"PersistentVolumeClaim":           {volumeClaim, "status.phase spec.resources.requests.storage status.capacity.storage status.conditions", false},
	"PersistentVolume":                {volume, "status.phase", false},
	"VolumeAttachment.storage.k8s.io": {attachment, "status.attached status.attachError", false},
	"Service":                         {service, "spec.type spec.externalIPs status.loadBalancer.ingress", false},
	"Ingress.networking.k8s.io":       {loadBalancer, "status.loadBalancer.ingress", false},
	"ServiceCIDR.networking.k8s.io":   {awaiting("Ready"), "status.conditions", false},
	"Namespace":                       {namespace, "status.phase", false},
	"ResourceQuota":                   {quota, "spec.hard status.hard", false},
	"Node":                            {clusterNode, "status.conditions", false},

	"CustomResourceDefinition.apiextensions.k8s.io": {definition, "status.conditions", false},
	"APIService.apiregistration.k8s.io":             {awaiting("Available"), "status.conditions", false},
	"CertificateSigningRequest.certificates.k8s.io": {signingRequest, "status.conditions", false},
	"HorizontalPodAutoscaler.autoscaling":           {autoscaler, "status.conditions", false},
	"PodDisruptionBudget.policy":                    {disruptionBudget, "status.currentHealthy status.desiredHealthy status.conditions", false},
	"PodCertificateRequest.certificates.k8s.io":     {podCertificateRequest, "status.conditions", false},

	"HookRun.interlock.dev":       {hookRun, "status.phase status.cancelled status.observedDecisions", false},
	"LocalRun.interlock.dev":      {hookRun, "status.phase status.cancelled status.observedDecisions", false},
	"Hook.interlock.dev":          {interlockKind, "status.conditions", false},
	"LocalHook.interlock.dev":     {interlockKind, "status.conditions", false},
	"Pause.interlock.dev":         {interlockKind, "status.conditions", false},
	"Profile.interlock.dev":       {interlockKind, "status.conditions", false},
	"Reconciler.interlock.dev":    {interlockKind, "status.conditions", false},
	"MachineDriver.interlock.dev": {interlockKind, "status.conditions", false},
}

// plainGroups are Kubernetes' own. Their kinds without a rule above have nothing to wait for.
var plainGroups = []string{
	"", "apps", "admissionregistration.k8s.io", "certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
	"flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io",
	"scheduling.k8s.io", "storage.k8s.io",
}

// plainKinds are spelled out, so that a misspelt kind in a file is not Ready.
var plainKinds = sync.OnceValue(func() sets.Set[schema.GroupKind] {
	kinds := sets.New[schema.GroupKind]()
	for kind := range scheme.Scheme.AllKnownTypes() {
		if slices.Contains(plainGroups, kind.Group) {
			kinds.Insert(kind.GroupKind())
		}
	}
	return kinds
})

// BuiltInKinds are those that need neither a Profile nor the generic rule.
func BuiltInKinds() []schema.GroupKind {
	kinds := plainKinds().UnsortedList()
	for name := range builtInRules {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	return kinds
}

func builtIn(kind schema.GroupKind) (rule, bool) {
	if kind == kube.SecretKind {
		return rule{name: "built-in", judge: secret}, true
	}
	b, ok := builtInRules[kind.String()]
	if !ok {
		return fixed("built-in", newVerdict(Ready, "exists")), plainKinds().Has(kind)
	}
	return rule{name: "built-in", judge: func(ctx context.Context, s *subject) Verdict {
		v := b.judge(s.node)
		if kind == deploymentKind {
			v = s.unlessRolledBack(ctx, v)
		}
		for field := range strings.FieldsSeq(b.fields) {
			v.Fields = append(v.Fields, "$."+field)
		}
		if b.runsPods {
			v = s.withPodCause(ctx, v)
		}
		return v
	}}, true
}

var unobserved = newVerdict(Progressing, "its controller has not reported on it yet")

// observed is for kinds whose controller always writes status.observedGeneration. Until it has, the zero counts
// in status must not be taken for an object that wants no replicas.
func observed(n node) bool {
	return n.has("status", "observedGeneration") || !n.has("metadata", "generation") && len(n.child("status")) > 0
}

// awaiting is the rule of a kind that is ready once one condition is True.
func awaiting(kind string) func(node) Verdict {
	return func(n node) Verdict {
		switch c := n.condition(kind); {
		case c.holds():
			return newVerdict(Ready, "%s", c)
		case c.exists():
			return newVerdict(Progressing, "%s", c)
		}
		return newVerdict(Progressing, "condition %s is %s", kind, absent)
	}
}

// Fallback names the rule of a kind that no Profile covers, and reports whether it was written for that kind alone.
func Fallback(kind schema.GroupKind) (name string, own bool) {
	r, ok := builtIn(kind)
	if !ok {
		return "generic", false
	}
	_, own = builtInRules[kind.String()]
	return r.name, own
}
