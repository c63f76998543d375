package engine_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

func TestAControllerWaitsForAllItsKinds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	var r recorder
	f.run("notes", r.spec(f.note, engine.Kind{Group: f.group, Kind: "Tag"}))
	f.await("notes", engine.KindMissing, "no kind Tag."+f.group, "install its CustomResourceDefinition")
	f.Expect(r.setups.Load()).To(BeZero())

	f.install(f.crd("Tag"))
	f.await("notes", engine.Running)
	f.expectWorking(&r)
}

// https://github.com/kubernetes/kubernetes/issues/84494
func TestDeletingACRDEndsItsWatchAndItsReturnResumesWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note"))
	f.start()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.await("notes", engine.Running)

	f.remove(crd)
	f.await("notes", engine.KindMissing, "no kind Note."+f.group)
	f.Eventually(f.openWatches).Should(BeZero())
	// Discovery may lag, and earn the kind one more try. After that, nothing may ask for it.
	f.Eventually(func() error {
		_, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerResourcesForGroupVersionWithContext(t.Context(), f.group+"/v1")
		return err
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	f.awaitMore(1, "/apis/"+f.group)
	f.Consistently(f.wire.count, 3*time.Second).WithArguments("/notes").Should(Equal(f.wire.count("/notes")))
	f.Expect(f.engine.Status("notes").State).To(Equal(engine.KindMissing))

	f.install(f.crd("Note"))
	f.await("notes", engine.Running)
	f.expectWorking(&r)
}

func TestAKindMayComeBackWithAnotherScopeAndPlural(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note"))
	f.start()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.expectWorking(&r)
	f.Expect(f.mgr.GetClient().IsObjectNamespaced(f.object("Note", ""))).To(BeTrue(), "the manager's mapper now remembers the kind")

	f.remove(crd)
	f.await("notes", engine.KindMissing)
	crd = f.crd("Note")
	crd.Name, crd.Spec.Names.Plural, crd.Spec.Scope = "notae."+f.group, "notae", apiextensionsv1.ClusterScoped
	f.install(crd)
	f.await("notes", engine.Running)

	note := f.object("Note", "global")
	note.SetNamespace("")
	f.Expect(r.env.Load().Client.Create(t.Context(), note)).To(Succeed())
	f.Eventually(r.seen).Should(ContainElement("global@v1"))
}

func TestARecreationThatArrivesAsOneUpdateRestartsTheController(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note"))
	f.start()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.await("notes", engine.Running)

	f.wire.refuse("/customresourcedefinitions", http.StatusInternalServerError)
	f.remove(crd)
	f.install(f.crd("Note"))
	f.wire.heal()

	f.Eventually(r.setups.Load).Should(BeNumerically(">", 1))
	f.expectWorking(&r)
}

func TestAControllerFollowsThePreferredVersionUnlessPinned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note", "v1", "v2beta1"))
	f.create(f.object("Note", "first"))
	f.start()
	var following, pinned recorder
	f.run("following", following.spec(f.note))
	f.run("pinned", pinned.spec(engine.Kind{Group: f.group, Version: "v1", Kind: "Note"}))
	f.Eventually(following.seen).Should(ConsistOf("first@v1"))
	f.await("pinned", engine.Running)

	f.edit(crd, func() { crd.Spec.Versions[1].Name = "v2" })
	f.Eventually(following.seen).Should(ContainElement("first@v2"))
	f.expectWorking(&pinned)
	f.Expect(pinned.setups.Load()).To(BeEquivalentTo(1))

	f.edit(crd, func() { crd.Spec.Versions[0].Served = false })
	f.await("pinned", engine.KindMissing, "version v1 of Note."+f.group+" is not served: use v2")
	f.await("following", engine.Running)

	f.edit(crd, func() { crd.Spec.Versions[1].Served = false })
	f.await("following", engine.KindMissing, "no version of Note."+f.group+" is served")
}

func TestASchemaEditDoesNotRestartTheController(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note"))
	f.start()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.expectWorking(&r)

	watches := f.wire.count("/notes")
	f.edit(crd, func() { crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "A note." })
	f.Eventually(f.wire.count).WithArguments("/notes").Should(BeNumerically(">", watches), "the edit cuts the watch")
	f.expectWorking(&r)
	f.Expect(r.setups.Load()).To(BeEquivalentTo(1))
}

func TestControllersRunAndStartWhileTheirCRDIsTerminating(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	crd := f.install(f.crd("Note"))
	note := f.object("Note", "held")
	note.SetFinalizers([]string{"example.com/cleanup"})
	f.create(note)
	f.start()
	var early recorder
	f.run("early", early.spec(f.note))
	f.Eventually(early.seen).Should(HaveLen(1))

	f.Expect(admin.Delete(t.Context(), crd)).To(Succeed())
	f.Eventually(early.seen).Should(HaveLen(2), "it sees the Note being deleted")
	f.Expect(early.setups.Load()).To(BeEquivalentTo(1))

	patchable := f.note
	patchable.Verbs = []string{"patch"}
	f.run("late", reconciling(patchable, func(ctx context.Context, env *engine.Env, req reconcile.Request) error {
		release := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
		return client.IgnoreNotFound(env.Client.Patch(ctx, f.object("Note", req.Name), release))
	}))
	f.awaitGone(crd)
	f.await("late", engine.KindMissing)
}

func TestACRDThatIsNotEstablishedIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	clashing := f.crd("Tag")
	clashing.Spec.Names.Singular = "note"
	f.create(clashing)
	f.run("tags", new(recorder).spec(engine.Kind{Group: f.group, Kind: "Tag"}))
	f.await("tags", engine.KindMissing, "Tag."+f.group+" is not established")

	f.edit(clashing, func() { clashing.Spec.Names.Singular = "tag" })
	f.await("tags", engine.Running)
}

func TestBuiltInKindsAreFoundByDiscovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start()
	for _, want := range []schema.GroupVersionKind{
		{Version: "v1", Kind: "Namespace"},
		{Group: "apps", Version: "v1", Kind: "Deployment"},
		{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
	} {
		var r recorder
		kind := engine.Kind{Group: want.Group, Kind: want.Kind}
		f.run(kind.Kind, r.spec(kind))
		f.await(kind.Kind, engine.Running)
		f.Expect(r.env.Load().GVK(kind)).To(Equal(want))
	}
}

func TestAKindThatCannotWorkIsExplained(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start()
	for _, tc := range []struct {
		kind  engine.Kind
		state engine.State
		cause string
	}{
		{engine.Kind{Kind: "Deployment"}, engine.KindMissing, "no kind Deployment:"},
		{engine.Kind{Group: "apps/v1", Kind: "Deployment"}, engine.KindMissing, "no kind Deployment.apps/v1"},
		{engine.Kind{Group: "apps", Kind: "Scale"}, engine.KindMissing, "no kind Scale.apps"},
		{engine.Kind{Group: "apps", Version: "v9", Kind: "Deployment"}, engine.KindMissing, "version v9 of Deployment.apps is not served: use v1"},
		{engine.Kind{Kind: "Binding"}, engine.Failed, "cannot watch Binding"},
	} {
		f.run("odd", new(recorder).spec(tc.kind))
		f.await("odd", tc.state, tc.cause)
	}
}

// Not parallel: it takes the API server from everyone.
func TestControllersRideOutAnAPIServerRestart(t *testing.T) {
	f := newFixture(t)
	f.engineOptions.RecheckInterval = 100 * time.Millisecond
	f.startWithNotes()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.await("notes", engine.Running)

	f.Expect(cluster.RestartAPIServer(t.Context())).To(Succeed())
	f.expectWorking(&r)
	f.await("notes", engine.Running)
}
