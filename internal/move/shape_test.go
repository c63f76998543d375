package move

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/readiness"
)

type object = *unstructured.Unstructured

// parse takes the fields of an object, with no outer braces. kind is "APIVERSION KIND".
func parse(kind, fields string) object {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", "+strings.ReplaceAll(fields, "\t", " ")+"}"), o); err != nil {
		panic(err)
	}
	return o
}

func oldToNew(uid types.UID) types.UID { return map[types.UID]types.UID{"old": "new"}[uid] }

func TestShape(t *testing.T) {
	for _, tc := range []struct{ kind, source, want string }{
		{
			ship, `metadata: {name: a-1, generateName: a-, namespace: ns, uid: u, resourceVersion: "7", generation: 3, labels: {a: b},
				creationTimestamp: "2026-01-01T00:00:00Z", deletionTimestamp: "2026-01-02T00:00:00Z", managedFields: [{manager: m}]}, spec: {providerID: p}, status: {id: i}`,
			`metadata: {name: a-1, generateName: a-, namespace: ns, labels: {a: b}}, spec: {providerID: p}, status: {id: i}`,
		},
		{
			ship, `metadata: {ownerReferences: [{apiVersion: v1, kind: A, name: a, uid: old, controller: true}, {apiVersion: v1, kind: B, name: b, uid: stays}]}`,
			`metadata: {ownerReferences: [{apiVersion: v1, kind: A, name: a, uid: new, controller: true}]}`,
		},
		{
			ship, `metadata: {finalizers: [hook.interlock.dev/backup, example.com/sink], annotations: {interlock.dev/move: m/1, pre-drain.example.com/interlock: x,
				pre-drain.example.com/other: x, clusterctl.cluster.x-k8s.io/delete-for-move: ""}}`,
			`metadata: {finalizers: [example.com/sink], annotations: {pre-drain.example.com/other: x}}`,
		},
		{
			"v1 Service", `spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], healthCheckNodePort: 30001, ports: [{port: 80, nodePort: 30000}]}, status: {loadBalancer: {}}`,
			`spec: {ports: [{port: 80}]}`,
		},
		{"v1 Service", `spec: {clusterIP: None, clusterIPs: [None]}`, `spec: {clusterIP: None, clusterIPs: [None]}`},
		{"v1 Pod", `spec: {nodeName: a, hostname: b}, status: {phase: Running}`, `spec: {hostname: b}`},
		{"v1 ServiceAccount", `metadata: {name: ci}, secrets: [{name: ci-token-x7k2p}, {name: git}], imagePullSecrets: [{name: ci-dockercfg-x7k2p}]`, `metadata: {name: ci}, secrets: [{name: git}]`},
		{
			secret, `metadata: {annotations: {kubernetes.io/service-account.name: ci, kubernetes.io/service-account.uid: u}}, type: kubernetes.io/service-account-token, data: {token: YQ==, own: Yg==}`,
			`metadata: {annotations: {kubernetes.io/service-account.name: ci}}, type: kubernetes.io/service-account-token, data: {own: Yg==}`,
		},
		{"batch/v1 CronJob", `status: {active: [{name: a}], lastScheduleTime: then}`, `status: {lastScheduleTime: then}`},
		{
			"batch/v1 Job", `spec: {selector: {}, template: {metadata: {labels: {controller-uid: u, batch.kubernetes.io/controller-uid: u, a: b}}}}`,
			`spec: {template: {metadata: {labels: {a: b}}}}`,
		},
		{"batch/v1 Job", `spec: {manualSelector: true, selector: {}}`, `spec: {manualSelector: true, selector: {}}`},
	} {
		g, source := NewWithT(t), parse(tc.kind, tc.source)
		g.Expect(shape(source, oldToNew).Object).To(Equal(parse(tc.kind, tc.want).Object), tc.source)
		g.Expect(source).To(Equal(parse(tc.kind, tc.source)), "the source is left alone")
	}
}

func TestGenerations(t *testing.T) {
	for name, tc := range map[string]struct {
		generations
		observed, want int64
	}{
		"current":                             {generations{0, 5, 1}, 5, 1},
		"stale":                               {generations{0, 5, 1}, 4, 0},
		"never observed":                      {generations{0, 1, 1}, 0, 0},
		"has seen the hold":                   {generations{5, 6, 1}, 6, 1},
		"stale only by the hold":              {generations{5, 6, 1}, 5, 2},
		"stale before the hold":               {generations{5, 6, 1}, 4, 0},
		"changed since the hold":              {generations{5, 7, 1}, 5, 0},
		"stale, in a copy that was rewritten": {generations{0, 5, 3}, 4, 2},
	} {
		NewWithT(t).Expect(tc.translate(tc.observed)).To(Equal(tc.want), name)
	}
}

func TestEveryObservedGenerationIsRewritten(t *testing.T) {
	g := NewWithT(t)
	status := func(fields string) any { return parse(ship, "status: {"+fields+"}").Object["status"] }
	source := status(`observedGeneration: 5, conditions: [{observedGeneration: 4}], text: {observedGeneration: "5"}, hash: {observedGeneration: abc}`)
	g.Expect(generations{0, 5, 1}.rewrite(source, func(int64) bool { return true })).To(Equal(
		status(`observedGeneration: 1, conditions: [{observedGeneration: 0}], text: {observedGeneration: "1"}, hash: {observedGeneration: abc}`)))
	g.Expect(generations{0, 5, 1}.rewrite(source, func(n int64) bool { return n > 0 })).To(Equal(
		status(`observedGeneration: 1, conditions: [{}], text: {observedGeneration: "1"}, hash: {observedGeneration: abc}`)))
}

func TestACopiedStatusShowsUntilTheTargetsControllerWritesIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	copied := func(p place) bool {
		_, moved := readiness.Moved(p.get(fleet, "main"))
		return moved
	}
	s.root(s.from.make(fleet, "main", "spec: {size: 1}, status: {id: f-1, observedGeneration: 1}"))
	s.Expect(copied(s.from)).To(BeFalse())
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.Expect(copied(s.to)).To(BeTrue())
	s.to.patch(fleet, "main", "metadata: {labels: {seen: by-a-person}}")
	s.Expect(copied(s.to)).To(BeTrue())
	s.to.patch(fleet, "main", "status: {id: f-2}")
	s.Expect(copied(s.to)).To(BeFalse())
}
