package engine_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

// envFor runs a controller that does nothing, and returns what it was given.
func (f *fixture) envFor(name string, kind engine.Kind) *engine.Env {
	f.t.Helper()
	envs := make(chan *engine.Env, 1)
	f.run(name, settingUp(kind, func(env *engine.Env) error {
		envs <- env
		return nil
	}))
	f.await(name, engine.Running)
	return <-envs
}

func metadataOf(obj client.Object) *metav1.PartialObjectMetadata {
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return partial
}

func TestTheSpecsKindsAreReadFromACacheWithoutManagedFields(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.install(f.crd("Note"))
	note := f.object("Note", "first")
	note.Object["text"] = "hello"
	f.create(note)
	f.start()
	full := f.envFor("full", f.note)
	trimmed := f.envFor("trimmed", engine.Kind{Group: f.group, Kind: "Note", MetadataOnly: true})
	ctx, key, requests := t.Context(), client.ObjectKeyFromObject(note), f.wire.count("/notes")

	whole, partial := f.object("Note", ""), metadataOf(note)
	f.Expect(full.Client.Get(ctx, key, whole)).To(Succeed())
	f.Expect(whole.Object).To(HaveKeyWithValue("text", "hello"))
	f.Expect(whole.GetManagedFields()).To(BeEmpty())
	f.Expect(trimmed.Client.Get(ctx, key, partial)).To(Succeed())
	f.Expect(partial.UID).To(Equal(note.GetUID()))
	f.Expect(partial.ManagedFields).To(BeEmpty())
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(note.GroupVersionKind().GroupVersion().WithKind("NoteList"))
	f.Expect(trimmed.Client.List(ctx, list)).To(Succeed())
	f.Expect(list.Items).To(HaveLen(1))
	f.Expect(f.wire.count("/notes/first")).To(BeZero())
	f.Expect(f.wire.count("/notes")).To(Equal(requests))

	f.Expect(full.APIReader.Get(ctx, key, whole)).To(Succeed())
	f.Expect(whole.GetManagedFields()).NotTo(BeEmpty())
}

func TestOtherReadsAndWritesGoToTheAPIServerAndStartNoWatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.install(f.crd("Tag"))
	f.create(f.object("Tag", "old"))
	f.startWithNotes()
	ctx, env := t.Context(), f.envFor("notes", f.note)

	tag := f.object("Tag", "new")
	f.Expect(env.Client.Create(ctx, tag)).To(Succeed())
	f.Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(tag), tag)).To(Succeed())
	note := f.object("Note", "first")
	f.Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(note), metadataOf(note))).To(Succeed())
	f.Expect(env.Client.Get(ctx, client.ObjectKey{Name: f.name}, &corev1.Namespace{})).To(Succeed())

	f.Expect(f.wire.count("/tags/new")).To(Equal(1))
	f.Expect(f.wire.count("/notes/first")).To(Equal(1))
	f.Expect(f.openWatches()).To(Equal(1))
}

func TestWatchIsRefusedAfterSetup(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	err := f.envFor("notes", f.note).Watch(f.note, &handler.EnqueueRequestForObject{})
	f.Expect(err).To(MatchError(ContainSubstring("after Setup has returned")))
}

func TestAParentIsToldOfItsChildrenAndFindsThemByOwner(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	f.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "unowned"}})
	configMaps := engine.Kind{Kind: "ConfigMap", Verbs: []string{"create"}}
	child := func() *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "child"}}
	}
	spec := reconciling(f.note, func(ctx context.Context, env *engine.Env, req reconcile.Request) error {
		parent := f.object("Note", "")
		if err := env.Client.Get(ctx, req.NamespacedName, parent); err != nil {
			return err
		}
		owned := &unstructured.UnstructuredList{}
		owned.SetGroupVersionKind(env.GVK(configMaps))
		if err := env.Client.List(ctx, owned, client.MatchingFields{engine.OwnerIndex: string(parent.GetUID())}); err != nil || len(owned.Items) > 0 {
			return err
		}
		missing := child()
		if err := controllerutil.SetControllerReference(parent, missing, env.Client.Scheme()); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(env.Client.Create(ctx, missing))
	})
	watchParents := spec.Setup
	spec.Kinds = append(spec.Kinds, configMaps)
	spec.Setup = func(ctx context.Context, env *engine.Env) (reconcile.Reconciler, error) {
		toParent := handler.EnqueueRequestForOwner(env.Client.Scheme(), env.Client.RESTMapper(), f.object("Note", ""))
		if err := env.Watch(configMaps, toParent); err != nil {
			return nil, err
		}
		return watchParents(ctx, env)
	}
	f.run("notes", spec)

	for range 3 {
		f.Eventually(func() error { return admin.Delete(t.Context(), child()) }).Should(Succeed(), "the child is made again")
	}
}
