package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/kube"
)

// ReleaseAll takes the claims and finalizers of Hooks off every object, with the caller's rights. It calls done for each
// object, and goes on after an error.
func ReleaseAll(ctx context.Context, writer claim.Writer, cluster *kube.Client, done func(kube.ID)) error {
	hooked, err := readHookedKinds(ctx, writer.Live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var errs []error
	for _, kind := range hooked.Sorted() {
		for object, err := range waitingObjects(ctx, cluster, kind) {
			if err != nil {
				errs = append(errs, fmt.Errorf("listing %s: %w", kind, err))
			} else if err := releaseOne(ctx, writer, claim.SwitchFinder{Kinds: cluster, Cluster: writer.Live}, object); err == nil {
				done(kube.IDOf(object))
			} else if !errors.Is(err, kube.ErrGone) && !apierrors.IsNotFound(err) {
				errs = append(errs, fmt.Errorf("letting go of %s: %w", kube.IDOf(object), err))
			}
		}
	}
	return errors.Join(errs...)
}

func releaseOne(ctx context.Context, writer claim.Writer, finder claim.SwitchFinder, object *unstructured.Unstructured) error {
	if err := writer.Live.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	var stillPaused error // which must not keep the finalizers on
	_, err := writer.Update(ctx, object, func(object *unstructured.Unstructured) error {
		switches, err := finder.Find(ctx, object)
		if err == nil {
			stillPaused = pending.Clear(object, switches)
		}
		return err
	})
	return cmp.Or(err, stillPaused)
}

// waitingObjects yields the metadata of the objects that have a claim or finalizer of a Hook. An error comes last.
func waitingObjects(ctx context.Context, c *kube.Client, kind schema.GroupKind) iter.Seq2[*unstructured.Unstructured, error] {
	return func(yield func(*unstructured.Unstructured, error) bool) {
		resource, err := c.Resolve(ctx, kind)
		if err != nil {
			if !errors.Is(err, kube.ErrNoSuchKind) {
				yield(nil, err)
			}
			return
		}
		for object, err := range c.ListMetadata(ctx, resource, "", metav1.ListOptions{}) {
			if (err != nil || pending.Any(object)) && !yield(object, err) {
				return
			}
		}
	}
}
