package reconciler

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

func deployment(spec, container string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: x}},
		template: {metadata: {labels: {app: x}}, spec: {containers: [{name: c, ` + container + `}]}}, ` + spec + `}}`
}

// fromEachOrigin runs test on a child that each of origins has made.
func fromEachOrigin(t *testing.T, prepare func(*space), manifest string, test func(s *space, child object)) {
	for name, origin := range origins {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			prepare(s)
			origin(s, manifest, manifest)
			test(s, s.stored(manifest))
		})
	}
}

func asItIs(*space) {}

func TestADroppedKeyLeavesASecret(t *testing.T) {
	secret := func(keys string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {` + keys + `}}`
	}
	fromEachOrigin(t, asItIs, secret("a: x, b: x"), func(s *space, child object) {
		s.edit(child, "injector", "data: {theirs: eA==}")
		s.Expect(s.converged(secret("a: x, c: x")).Object["data"]).To(Equal(decoded(s.t, "{a: eA==, c: eA==, theirs: eA==}")))
		s.Expect(s.converged(secret("")).Object["data"]).To(Equal(decoded(s.t, "{theirs: eA==}")))
	})
}

func TestFieldsOfOthersStay(t *testing.T) {
	fromEachOrigin(t, asItIs, deployment("", "image: one"), func(s *space, child object) {
		scale := s.parse("{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web}, spec: {replicas: 7}}")
		s.Expect(s.client.SubResource("scale").Update(s.t.Context(), child, client.WithSubResourceBody(scale), client.FieldOwner("kubectl"))).To(Succeed())
		s.edit(child, "mesh", `{metadata: {finalizers: [example.com/mesh]}, spec: {template: {spec: {containers: [{name: proxy, image: p}]}}}}`)
		s.edit(child, "kubectl-rollout", `spec: {template: {metadata: {annotations: {restartedAt: noon}}}}`)
		_, _, err := claim.Writer{Client: s.client, Live: s.client}.Take(s.t.Context(), child,
			profile.Setting{Path: []string{"spec", "paused"}, Value: true}, claim.Claim{Holder: "cli", Root: kube.IDOf(child)})
		s.Expect(err).NotTo(HaveOccurred())

		before := s.stored(deployment("", ""))
		s.Expect(s.converged(deployment("", "image: one")).Object["spec"]).To(Equal(before.Object["spec"]))
		child = s.converged(deployment("paused: false, strategy: {type: Recreate}", "image: two"))
		s.Expect(child.Object["spec"]).To(And(HaveKeyWithValue("replicas", int64(7)), HaveKeyWithValue("paused", true)))
		s.Expect(at(child, "spec.template.spec.containers")).To(HaveExactElements(HaveKeyWithValue("image", "p"), HaveKeyWithValue("image", "two")))
		s.Expect(at(child, "spec.template.metadata.annotations.restartedAt")).To(Equal("noon"))
		s.Expect(child.GetFinalizers()).To(ConsistOf("example.com/mesh"))
		s.Expect(child.GetAnnotations()).To(HaveKeyWithValue(claim.Annotation, before.GetAnnotations()[claim.Annotation]))
	})
}

func TestAChildWithoutManagedFieldsKeepsItsReplicasAndMetadata(t *testing.T) {
	s := newSpace(t)
	child := s.converged(deployment("", "image: one, args: [stale]"))
	s.edit(child, "restore", "{metadata: {managedFields: [{}], labels: {restored: today}}, spec: {replicas: 7}}")
	s.Expect(child.GetManagedFields()).To(BeEmpty())
	child = s.converged(deployment("strategy: {type: Recreate}", "image: two"))
	s.Expect(at(child, "spec.replicas")).To(BeEquivalentTo(7))
	s.Expect(child.GetLabels()).To(HaveKey("restored"))
	s.Expect(at(child, "spec.template.spec.containers")).To(ConsistOf(Not(HaveKey("args"))))
}

func TestAllocatedAddressesAndPortsStay(t *testing.T) {
	service := func(spec string) string {
		return `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], ` + spec + `}}`
	}
	fromEachOrigin(t, asItIs, service("type: NodePort"), func(s *space, before object) {
		child := s.converged(service("type: LoadBalancer"))
		s.Expect(at(child, "spec.ports")).To(Equal(at(before, "spec.ports")))
		s.Expect(at(s.converged(service("")), "spec.clusterIP")).To(Equal(at(before, "spec.clusterIP")))
	})
}

// The default class is given only to an Ingress that is being created.
func TestWhatAdmissionAddedAtCreationStays(t *testing.T) {
	ingress := func(backend string) string {
		return `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {defaultBackend: {service: {name: ` + backend + `, port: {number: 80}}}}}`
	}
	s := newSpace(t)
	class := s.parse(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/main},
		metadata: {name: main, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}`)
	s.Expect(s.client.Create(t.Context(), class)).To(Succeed())
	defer func() { s.Expect(s.client.Delete(t.Context(), class)).To(Succeed()) }()
	s.Eventually(func() (any, error) {
		made, err := create(t.Context(), s.client, s.child(ingress("one")), client.DryRunAll)
		return at(made, "spec.ingressClassName"), err
	}).Should(Equal("main"))
	fromEachOrigin(t, asItIs, ingress("one"), func(s *space, _ object) {
		for _, backend := range []string{"two", "three"} {
			s.Expect(at(s.converged(ingress(backend)), "spec.ingressClassName")).To(Equal("main"))
		}
	})
}

func TestARunningPodIsKeptWhoeverMadeIt(t *testing.T) {
	pod := func(labels string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {` + labels + `}}, spec: {containers: [{name: c, image: one}]}}`
	}
	withAdmission := func(s *space) {
		for _, manifest := range []string{
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
			`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 1}}]}}`,
		} {
			s.converged(manifest)
		}
		s.Eventually(func() (any, error) {
			made, err := create(t.Context(), s.client, s.child(pod("")), client.DryRunAll)
			return at(made, "spec.containers"), err
		}).Should(ConsistOf(HaveKeyWithValue("resources", HaveKey("limits"))))
	}
	fromEachOrigin(t, withAdmission, pod("a: b"), func(s *space, child object) {
		binding := s.parse(`{apiVersion: v1, kind: Binding, metadata: {name: p}, target: {name: node}}`)
		s.Expect(s.client.SubResource("binding").Create(s.t.Context(), child, binding)).To(Succeed())
		// An annotation that the response lacks is a difference, unless it is a copy of the object.
		if child.GetAnnotations()["example.com/revision"] == "" {
			s.update = v1alpha1.UpdateRecreate
			s.Expect(s.converged(pod("a: b")).GetUID()).To(Equal(child.GetUID()))
		}
		s.update = ""
		s.Expect(s.converged(pod("c: d")).GetLabels()).To(Equal(map[string]string{"c": "d"}))
	})
}

func TestAFieldOfAnothersGoesOnlyIfItExcludesOneOfTheAnswer(t *testing.T) {
	s := newSpace(t)
	manifest := deployment("", "image: one, readinessProbe: {httpGet: {port: 80}}, env: [{name: A, value: a}]")
	s.edit(s.converged(manifest), "kubectl-edit", `spec: {replicas: 7, template: {spec: {containers: [{name: c, workingDir: /theirs,
		readinessProbe: {httpGet: null, exec: {command: [ok]}}, env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}`)
	child := s.converged(manifest)
	s.Expect(at(child, "spec.replicas")).To(BeEquivalentTo(7))
	s.Expect(at(child, "spec.template.spec.containers")).To(ConsistOf(And(HaveKey("workingDir"),
		HaveKeyWithValue("readinessProbe", And(HaveKey("httpGet"), Not(HaveKey("exec")))), HaveKeyWithValue("env", ConsistOf(Not(HaveKey("valueFrom")))))))

	const feed = `{apiVersion: example.com/v1, kind: Feed, metadata: {name: f}, spec: {git: {url: u}, selector: {a: b}, targets: [{name: t}]}}`
	s.edit(s.converged(feed), "kubectl-edit", `spec: {git: null, bucket: {name: b}, selector: {c: d}, tags: [theirs], targets: [{name: t, weight: 2}]}`)
	s.Expect(s.converged(feed).Object["spec"]).To(Equal(decoded(t, "{git: {url: u, branch: main}, selector: {a: b}, tags: [theirs], targets: [{name: t, zone: a, weight: 2}]}")))
}

func TestAnImmutableFieldCostsNoAddressOrVolumeUnlessAsked(t *testing.T) {
	for before, after := range map[string]string{
		`kind: Service, spec: {clusterIP: None, ports: [{port: 80}]}`: `kind: Service, spec: {ports: [{port: 80}]}`,
		`kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`: `kind: PersistentVolumeClaim,
			spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}`,
	} {
		s := newSpace(t)
		before, after = "{apiVersion: v1, metadata: {name: x}, "+before+"}", "{apiVersion: v1, metadata: {name: x}, "+after+"}"
		child := s.converged(before)
		s.Expect(s.sync(after)).To(MatchError(ContainSubstring("update: InPlaceOrRecreate")))
		s.Expect(s.stored(before)).To(Equal(child))
	}
}

func TestARefusalDeletesNothingAndQuotesNoSecret(t *testing.T) {
	s := newSpace(t)
	secret := func(more string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {key: c2VjcmV0}, ` + more + `}`
	}
	child := s.converged(secret(""))
	for more, cause := range map[string]string{"dtaa: {}": "dtaa", "immutable: maybe": "immutable", "stringData: {a: 1}": "stringData", "type: kubernetes.io/tls": "tls.crt"} {
		s.Expect(s.sync(secret(more))).To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("c2VjcmV0")))))
		s.Expect(s.stored(secret(""))).To(Equal(child))
	}
}
