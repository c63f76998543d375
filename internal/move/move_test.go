package move

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

const (
	deployment = "apps/v1 Deployment"
	pod        = "metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: none, envFrom: [{configMapRef: {name: settings}}]}]"
)

func TestADeploymentMovesWithItsServiceAndConfigMap(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.from.make(configMap, "settings", "data: {a: b}")
	web := s.root(s.from.make(deployment, "web", "spec: {selector: {matchLabels: {app: web}}, template: {"+pod+"}}}"))
	service := s.root(s.from.make("v1 Service", "web", "spec: {selector: {app: web}, ports: [{port: 80}]}"))
	s.Eventually(s.from.list).WithArguments("v1 Pod").Should(HaveLen(1))
	s.Eventually(s.from.list).WithArguments("discovery.k8s.io/v1 EndpointSlice").Should(HaveLen(1))
	// The target has given that address to another.
	s.to.makeNamespace()
	squatter := s.named("v1 Service", "squatter", fmt.Sprintf("spec: {clusterIP: %s, ports: [{port: 80}]}", field(service, "spec.clusterIP")))
	s.Expect(s.to.client.Create(t.Context(), squatter)).To(Or(Succeed(), MatchError(ContainSubstring("already allocated"))))

	m := s.mover(once(&origin, http.MethodDelete, "/deployments/web", func() {
		if field(s.to.get(deployment, "web"), "spec.paused") != true || len(s.to.list("v1 Pod")) > 0 {
			t.Error("the copy runs before its source has gone")
		}
	}))
	p, err := m.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	actions := map[string]Action{}
	for _, e := range p.Entries {
		actions[e.Kind] = e.Action
	}
	s.Expect(actions).To(Equal(map[string]Action{"ConfigMap": Copy, "Deployment": Move, "Service": Move, "ReplicaSet": Leave, "Pod": Leave, "EndpointSlice": Leave}))
	s.Expect(m.Run(t.Context(), p)).To(Succeed())

	s.Expect(s.to.get(deployment, "web").Object["spec"]).To(Equal(web.Object["spec"]))
	s.Expect(field(s.to.get("v1 Service", "web"), "spec.clusterIP")).NotTo(Equal(field(service, "spec.clusterIP")))
	s.Expect([]object{s.from.get(configMap, "settings"), s.to.get(configMap, "settings")}).NotTo(ContainElement(BeNil()))
	s.Eventually(s.to.list).WithArguments("v1 Pod").Should(HaveLen(1))
	s.Eventually(s.from.list).WithArguments("v1 Pod").Should(BeEmpty())
}

// The target gives a Job a selector, which cannot be changed.
func TestAJobThatWasHalfCopiedIsFinished(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.to.makeNamespace()
	s.root(s.from.make("batch/v1 Job", "work", "spec: {suspend: true, template: {"+pod+", restartPolicy: Never}}}"))
	s.Expect(s.move(s.mover(&wire{}))).To(MatchError(ContainSubstring("--allow-unpaused Job.batch")))

	w := &wire{}
	w.before = func(next write) {
		if next.is(&home, http.MethodPost, "/jobs") {
			w.killAt = len(w.writes) + 1
		}
	}
	killed, resumed := s.mover(w), s.mover(&wire{})
	killed.AllowUnpaused = []schema.GroupKind{{Group: "batch", Kind: "Job"}}
	resumed.AllowUnpaused = killed.AllowUnpaused
	s.Expect(s.move(killed)).To(MatchError(errCut))
	s.expire()
	p, err := resumed.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(p.Entries).To(ContainElement(HaveField("Notes", ContainElement(ContainSubstring("will run twice")))))
	s.Expect(resumed.Run(t.Context(), p)).To(Succeed())
	s.Expect(s.from.get("batch/v1 Job", "work")).To(BeNil())
	s.Expect(s.to.get("batch/v1 Job", "work").GetAnnotations()).NotTo(HaveKey(claim.MoveAnnotation))
}

func TestFieldManagersAndHoldsArriveWhole(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.navy()
	apply := func(p place, manager, fields string) error {
		return p.client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(s.named(ship, "tender", fields)), client.FieldOwner(manager))
	}
	s.Expect(apply(s.from, "git", "spec: {colour: red, flag: blue}")).To(Succeed())
	main := s.from.get(fleet, "main")
	pause, err := profiles.PauseSwitch(t.Context(), origin.kinds, main)
	s.Expect(err).NotTo(HaveOccurred())
	main, _, err = Side{Client: origin.client}.writer().Take(t.Context(), main, pause.Setting, claim.Claim{Holder: "user/alice", Root: s.roots[0], Since: metav1.Now()})
	s.Expect(err).NotTo(HaveOccurred())

	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())

	s.Expect(s.to.get(ship, "tender").GetManagedFields()).NotTo(ContainElement(HaveField("Manager", string(asMover))))
	s.Expect(apply(s.to, "rival", "spec: {colour: green}")).To(MatchError(ContainSubstring(`conflict with "git"`)))
	s.Expect(apply(s.to, "git", "spec: {colour: green}")).To(Succeed())
	s.Expect(s.to.get(ship, "tender").Object["spec"]).To(Equal(map[string]any{"colour": "green", "providerID": "sea://2"}))
	s.Expect(s.to.make(ship, "tender", "", s.to.get(fleet, "main")).GetOwnerReferences()).To(ConsistOf(HaveField("Name", "main")), "an owner is dropped by who added it")

	arrived := s.to.get(fleet, "main")
	s.Expect(arrived.GetAnnotations()).To(Equal(main.GetAnnotations()))
	s.Expect(running(arrived)).To(BeFalse())
	s.Expect(field(arrived, "status.observedGeneration")).To(BeNumerically("<", arrived.GetGeneration()))
	arrived, _, err = Side{Client: home.client}.writer().Release(t.Context(), arrived, claim.SwitchFinder{Kinds: home.kinds, Profiles: profiles}, claim.Any)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(running(arrived)).To(BeTrue())
}

func TestWhatChangesMeanwhileIsCopiedAgain(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		to           *cluster
		method, path string
	}{
		"during the copy":  {&home, http.MethodPatch, "/tender/status"},
		"after the commit": {&origin, http.MethodPatch, "/configmaps/chart"},
		"once stripped":    {&origin, http.MethodDelete, "/tender"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			history, before := s.watchHistory(), s.navy()
			s.Expect(s.move(s.mover(once(tc.to, tc.method, tc.path, func() {
				s.from.patch(ship, "tender", "spec: {guns: 1}")
				s.from.patch(configMap, journalKey(s.roots).Name, "metadata: {labels: {seen-by: a-labeller}}")
				s.from.patch(fleet, "main", "status: {id: f-2}")
			})))).To(Succeed())
			before["tender"].Object["spec"].(map[string]any)["guns"] = int64(1)
			before["tender"].SetGeneration(2) // so its status is stale
			before["main"].Object["status"].(map[string]any)["id"] = "f-2"
			s.expectMoved(before)
			s.Expect(history()[s.ns]).To(BeEmpty())
		})
	}
}

func TestACopyThatChangesAfterItsVerificationIsReleased(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.navy()
	m := s.mover(once(&origin, http.MethodDelete, "/tender", func() { s.to.patch(fleet, "main", "metadata: {labels: {seen-by: a-labeller}}") }))
	p, err := m.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(m.Run(t.Context(), p)).To(Succeed())

	arrived := s.to.get(fleet, "main")
	s.Expect(running(arrived)).To(BeTrue())
	s.Expect(moveOf(arrived)).To(BeEmpty())
	s.Expect(arrived.GetLabels()).To(HaveKey("seen-by"))
	verdicts, err := m.Verdicts(t.Context(), p)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(verdicts[kube.IDOf(arrived)].State).To(Equal(readiness.Progressing), "it was Suspended before its release")
}

func TestAChildThatAppearsLateMovesToo(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before := s.navy()
	s.Expect(s.move(s.mover(once(&home, http.MethodPatch, "/tender/status", func() {
		before["late"] = s.from.make(ship, "late", finalized+", status: {id: s-3}", before["tender"])
	})))).To(Succeed())
	s.expectMoved(before)
}

func TestTheMoveWaitsForAcknowledgementsAndBlockMove(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.navy()
	s.from.patch(ship, "flagship", "status: {sailing: true}")
	s.from.patch(fleet, "main", "metadata: {annotations: {"+claim.BlockMoveAnnotation+": ''}}")
	timesOut := func(awaited string) {
		t.Helper()
		m := s.mover(&wire{})
		m.Timeout = time.Millisecond
		s.Expect(s.move(m)).To(And(MatchError(context.DeadlineExceeded), MatchError(ContainSubstring(awaited)), HaveField("Phase", Copying)))
		s.Expect(s.to.snapshot()).To(BeEmpty())
		s.expire()
	}
	timesOut("an acknowledgement of Ship " + s.ns + "/flagship")
	s.Expect(running(s.from.get(ship, "tender"))).To(BeTrue(), "a child is held only once its parents are")
	s.from.patch(ship, "flagship", "status: {sailing: null}")
	timesOut(claim.BlockMoveAnnotation)

	s.Expect(s.move(s.mover(&wire{before: func(w write) {
		if w.to == &origin && strings.Contains(w.body, holderKey) {
			s.from.patch(fleet, "main", "metadata: {annotations: {"+claim.BlockMoveAnnotation+": null}}")
		}
	}}))).To(Succeed())
	s.Expect(s.to.get(fleet, "main").GetAnnotations()).NotTo(HaveKey(claim.BlockMoveAnnotation))
}

func TestTwoMovesExcludeEachOther(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	before := s.navy()
	second := s.mover(&wire{})
	plan, err := second.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	overlapping := s.mover(&wire{})
	overlapping.Roots = []kube.ID{kube.IDOf(before["tender"])}
	overlap, err := overlapping.Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())

	s.Expect(s.move(s.mover(&wire{killAt: 12}))).To(MatchError(errCut))
	s.Expect(second.Run(t.Context(), plan)).To(MatchError(ErrRunning))
	s.Expect(s.move(overlapping)).To(MatchError(ContainSubstring("is part of move")))
	s.Expect(overlapping.Run(t.Context(), overlap)).To(MatchError(ContainSubstring("is part of move")))
	s.Expect(s.rollBack(overlapping)).To(Succeed())

	journal := s.from.get(configMap, journalKey(s.roots).Name)
	j, err := second.openJournal(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(fmt.Sprint(journal, j.entries[1])).To(And(ContainSubstring("credentials"), Not(Or(ContainSubstring("hunter2"), ContainSubstring("aHVudGVyMg")))))

	elsewhere := s.mover(&wire{})
	elsewhere.Target = elsewhere.Source
	s.Expect(s.move(elsewhere)).To(MatchError(ContainSubstring("to another cluster")))

	// A runner that renews its lease keeps the move. One that does not loses it, and can write no more.
	second.Lease = 5 * time.Second
	second.Progress = func(string) { s.from.patch(configMap, journal.GetName(), "data: {runner: admin alive}") }
	s.Expect(s.move(second)).To(MatchError(ErrRunning))
	j, err = second.openJournal(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(second.awaitLeaseExpiry(t.Context(), j, 100*time.Millisecond)).To(Succeed())
	s.expire()
	s.Expect(j.record(t.Context(), Removing, nil)).To(MatchError(ErrRunning))

	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.expectMoved(before)
}

func TestARunnerThatCannotRenewItsLeaseStops(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.root(s.from.make(configMap, "root", ""))
	m := s.mover(&wire{killAt: 2})
	m.Lease = 200 * time.Millisecond
	j, err := m.openJournal(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(m.withLease(t.Context(), j, nil, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })).To(MatchError(ContainSubstring("could not be written")))
}

func TestARunnerOutlivesTheLostAnswerToARenewal(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.root(s.from.make(configMap, "root", ""))
	m := s.mover(&wire{loseAt: 2})
	j, err := m.openJournal(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(m.withLease(t.Context(), j, nil, func(ctx context.Context) error {
		_ = j.write(ctx, func(c *corev1.ConfigMap) { c.Data[holderKey] += "renewed" })
		return j.record(ctx, Removing, nil)
	})).To(Succeed())
}

func TestANamesakeOfWhatHasMovedDoesNotReplaceIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.root(s.from.make(configMap, "root", "data: {from: first}"))
	w := &wire{}
	w.before = func(next write) {
		if next.is(&origin, http.MethodPatch, "/root") && strings.Contains(next.body, `"finalizers":null`) {
			w.killAt = len(w.writes) + 1
		}
	}
	s.Expect(s.move(s.mover(w))).To(MatchError(errCut))
	s.Expect(s.expire()).To(Equal(Removing))
	namesake := s.from.make(configMap, "root", "data: {from: second}")
	s.Expect(s.move(s.mover(&wire{}))).To(MatchError(ContainSubstring("another has taken its name")))
	s.Expect(s.from.client.Delete(t.Context(), namesake)).To(Succeed())
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.Expect(field(s.to.get(configMap, "root"), "data.from")).To(Equal("first"))
}

func TestAPausedDeploymentMovesWithAWarning(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.root(s.from.make(deployment, "web", "spec: {paused: true, selector: {matchLabels: {app: web}}, template: {"+pod+"}}}"))
	p, err := s.mover(&wire{}).Plan(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(p.Problems()).To(BeEmpty())
	s.Expect(p.Warnings).To(ContainElement(ContainSubstring("no Pods at the target until it is resumed")))
}
