package reconciler

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

var (
	seed   = flag.Uint64("seed", 1, "for the answers in TestAChildEndsAsIfItsLastAnswerWereItsFirst")
	rounds = flag.Int("rounds", 1, "how often that test tries each kind from each origin")
)

// In these manifests, <a|b|> stands for one of a, b and nothing.
const (
	anyMetadata = `metadata: {name: NAME, <labels: {a: b},|labels: {a: c, d: e},|> <annotations: {k: v}|>}`
	anyPod      = `<serviceAccountName: one,|serviceAccountName: two,|serviceAccount: old,||> <nodeSelector: {a: b},|nodeSelector: {c: d},|>
		<hostNetwork: true,||> <securityContext: {runAsUser: 1},|> <tolerations: [{key: k, operator: Exists}],|>
		<volumes: [{name: v}],|volumes: [{name: v, configMap: {name: c}}],|volumes: [{name: v, secret: {secretName: s}}, {name: w, hostPath: {path: /w}}],|>
		containers: [<{name: first, image: f},||> {name: c, image: <"app:latest"|"app:1">,
			<readinessProbe: {httpGet: {port: 80}},|readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 3},|readinessProbe: {exec: {command: [ok]}},|>
			<env: [{name: A, value: a}, {name: B, value: b}],|env: [{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: A}],|>
			<ports: [{containerPort: 53}],|ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53, name: tcp}],|>
			<resources: {limits: {cpu: 0.5}}|resources: {requests: {memory: 1024Mi}}|>}]`
	anyWorkload = `selector: {matchLabels: {app: x}}, template: {metadata: {labels: {app: x}}, spec: {` + anyPod + `}}`
)

var anyChild = map[string]string{
	"Secret":    `apiVersion: v1, <stringData: {a: one, b: two},|stringData: {a: three, c: four},|> <data: {a: eA==, d: eA==},|> <type: example.com/key,||> <immutable: true|||>`,
	"ConfigMap": `apiVersion: v1, <data: {a: one, b: two},|data: {a: one, c: two},|binaryData: {a: eA==},|> <immutable: true|||>`,
	"Service": `apiVersion: v1, spec: {<selector: {a: b},|selector: {c: d},> <sessionAffinity: ClientIP,|>
		<type: NodePort,|type: LoadBalancer, externalTrafficPolicy: Local,|type: LoadBalancer,|type: ExternalName, externalName: example.com,|clusterIP: None,|ipFamilyPolicy: PreferDualStack,|>
		ports: [<{name: a, port: 80}|{name: a, port: 81}|{name: a, port: 80, targetPort: web}, {name: b, port: 80, protocol: UDP}>]}`,
	"Deployment":    `apiVersion: apps/v1, spec: {<replicas: 3,|> <strategy: {type: Recreate},|strategy: {rollingUpdate: {maxSurge: 2}},|>` + anyWorkload + `}`,
	"DaemonSet":     `apiVersion: apps/v1, spec: {<updateStrategy: {type: OnDelete},|>` + anyWorkload + `}`,
	"StatefulSet":   `apiVersion: apps/v1, spec: {<updateStrategy: {type: OnDelete},|> <podManagementPolicy: Parallel,|||>` + anyWorkload + `}`,
	"CronJob":       `apiVersion: batch/v1, spec: {schedule: "@daily", <suspend: true,|> jobTemplate: {spec: {template: {spec: {restartPolicy: Never, ` + anyPod + `}}}}}`,
	"Job":           `apiVersion: batch/v1, spec: {<parallelism: 2,|> completions: 4, template: {spec: {restartPolicy: Never, containers: [{name: c, image: <a|a|b>}]}}}`,
	"NetworkPolicy": `apiVersion: networking.k8s.io/v1, spec: {<egress: [{ports: [{port: 53}]}],|> <ingress: [{}],|> podSelector: {<matchLabels: {a: b}|>}}`,
	"HorizontalPodAutoscaler": `apiVersion: autoscaling/v2, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 5, <minReplicas: 2,|>
		<behavior: {scaleUp: {selectPolicy: Min}},|behavior: {scaleDown: {selectPolicy: Disabled}},|>
		<metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]|>}`,
	"PodDisruptionBudget": `apiVersion: policy/v1, spec: {<minAvailable: 1|maxUnavailable: 1>, selector: {<matchLabels: {a: b}|>}}`,
	"RoleBinding":         `apiVersion: rbac.authorization.k8s.io/v1, roleRef: {kind: Role, name: <a|b>}, <subjects: [{kind: User, name: u}]|subjects: [{kind: Group, name: g}]|>`,
	"Feed": `apiVersion: example.com/v1, spec: {<git: {url: u},|git: {url: u, branch: b},|bucket: {name: b},|> <selector: {a: b},|selector: {c: d},|>
		<values: {a: {b: 1}, c: [1]},|values: {a: 1},|values: {a: {}},|> <tags: [a, b],|tags: [c, a],|tags: [],|>
		<targets: [{name: t, weight: 1}]|targets: [{name: t, zone: b}, {name: t}]|>}`,
}

var choice = regexp.MustCompile(`<[^<>]*>`)

func pick(random *rand.Rand, kind, name string) string {
	return choice.ReplaceAllStringFunc("{kind: "+kind+", "+strings.Replace(anyMetadata, "NAME", name, 1)+", "+anyChild[kind]+"}", func(all string) string {
		options := strings.Split(all[1:len(all)-1], "|")
		return options[random.IntN(len(options))]
	})
}

// origins are the ways in which a child may have been written before. Each gets two manifests, the older first.
var origins = map[string]func(s *space, older, newer string){
	"an answer": func(s *space, _, manifest string) { s.converged(manifest) },
	"server-side applies of an older Interlock": func(s *space, older, newer string) {
		s.Expect(s.apply(older, fieldManager)).To(Succeed(), older)
		_ = s.apply(newer, fieldManager) // it leaves stale fields, or is refused for them
	},
	"kubectl apply --server-side": func(s *space, _, manifest string) { s.Expect(s.apply(manifest, "kubectl")).To(Succeed()) },
	"kubectl apply":               madeBy("kubectl-client-side-apply", "kubectl.kubernetes.io/last-applied-configuration"),
	"Metacontroller":              madeBy("metacontroller", "metacontroller.k8s.io/last-applied-configuration"),
	"another operator":            madeBy("manager", "example.com/revision"),
}

func madeBy(manager, annotation string) func(*space, string, string) {
	return func(s *space, _, manifest string) {
		child := s.child(manifest)
		s.Expect(unstructured.SetNestedField(child.Object, "{}", "metadata", "annotations", annotation)).To(Succeed())
		s.Expect(s.client.Create(s.t.Context(), child, client.FieldOwner(manager))).To(Succeed(), manifest)
	}
}

// allocated matches what the API server chooses anew for each object.
var allocated = regexp.MustCompile(`"(\d+\.){3}\d+"|\b3[0-2]\d{3}\b|"[0-9a-f]{8}-[-0-9a-f]{27}"`)

func (s *space) comparable(child object) map[string]any {
	child = child.DeepCopy()
	delete(child.Object, "status")
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, child.GetLabels())
	maps.Copy(annotations, child.GetAnnotations())
	// A Job that is made without labels gets those that the API server generates for its Pods.
	maps.DeleteFunc(labels, func(name, _ string) bool {
		return strings.HasSuffix(name, "controller-uid") || strings.HasSuffix(name, "job-name")
	})
	delete(annotations, "deprecated.daemonset.template.generation")
	child.Object["metadata"] = []any{labels, annotations, child.GetOwnerReferences()}
	text, err := child.MarshalJSON()
	s.Expect(err).NotTo(HaveOccurred())
	return decoded(s.t, allocated.ReplaceAllString(string(text), `"allocated"`))
}

func TestAChildEndsAsIfItsLastAnswerWereItsFirst(t *testing.T) {
	for k, kind := range slices.Sorted(maps.Keys(anyChild)) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, random := newSpace(t), rand.New(rand.NewPCG(*seed, uint64(k)))
			if kind == "Service" || kind == "StatefulSet" || kind == "Job" {
				s.update = v1alpha1.UpdateInPlaceOrRecreate
			}
			for i := range *rounds * len(origins) {
				origin, name := slices.Sorted(maps.Keys(origins))[i%len(origins)], fmt.Sprint("child-", i)
				origins[origin](s, pick(random, kind, name), pick(random, kind, name))
				for range 2 {
					manifest := pick(random, kind, name)
					before := s.stored(manifest)
					got := s.converged(manifest)
					alone := s.child(manifest)
					alone.SetNamespace("default")
					s.Expect(s.client.Create(t.Context(), alone, client.DryRunAll)).To(Succeed(), manifest)
					s.Expect(cmp.Diff(s.comparable(alone), s.comparable(got))).To(BeEmpty(), "seed %d, from %s\n%v\nto %s", *seed, origin, before, manifest)
					// The API server may tidy managedFields once, of a default that it has dropped itself.
					if again := s.converged(manifest); again.GetResourceVersion() != got.GetResourceVersion() {
						s.Expect(contentOf(again)).To(Equal(contentOf(got)), "the same answer again: %s", manifest)
						s.Expect(s.converged(manifest)).To(Equal(again), "the same answer a third time: %s", manifest)
					}
				}
				s.Expect(s.client.Delete(t.Context(), s.child(pick(random, kind, name)), client.PropagationPolicy("Background"))).To(Succeed())
			}
		})
	}
}
