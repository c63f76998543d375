package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

var errMore = errors.New("more reports are left")

// readLedger returns the kinds that may carry reports.
func readLedger(ctx context.Context, live client.Reader) (*install.KindList, error) {
	return install.ReadKindList(ctx, live, "profiles.interlock.dev", "interlock.dev/reported-kinds")
}

// withdraw removes the reports from the objects of a kind, and counts them. Past limit it stops with errMore.
func (c *cluster) withdraw(ctx context.Context, kind schema.GroupKind, limit int) (withdrawn int, err error) {
	r, err := c.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var refusal error // of one object, which must not keep the others' reports in place
	err = c.eachMetadata(ctx, r, func(object *metav1.PartialObjectMetadata) error {
		if reportIn(object.Annotations) == (report{}) || inherits(r, object) {
			return nil
		}
		if withdrawn == limit {
			return errMore
		}
		err := c.publish(ctx, r, object, report{})
		if refusal = cmp.Or(refusal, client.IgnoreNotFound(err)); err == nil {
			withdrawn++
		}
		return nil
	})
	if err = cmp.Or(client.IgnoreNotFound(err), refusal); err != nil {
		return withdrawn, fmt.Errorf("withdrawing the reports on %s: %w", kind, err)
	}
	return withdrawn, nil
}

func inherits(r kube.Resource, object *metav1.PartialObjectMetadata) bool {
	node := &unstructured.Unstructured{}
	node.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	node.SetOwnerReferences(object.OwnerReferences)
	return readiness.Inherits(node)
}
