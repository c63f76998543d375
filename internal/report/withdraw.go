package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

// pageSize is small, since a tenant chooses how large its objects are.
const pageSize = 100

var errMore = errors.New("more reports are left")

// readReportedKinds returns the kinds that may carry reports.
func readReportedKinds(ctx context.Context, live client.Reader) (*install.KindList, error) {
	return install.ReadKindList(ctx, live, "profiles.interlock.dev", "interlock.dev/reported-kinds")
}

// withdraw removes the reports from the objects of a kind, and counts them. Past limit it stops with errMore.
func (w writer) withdraw(ctx context.Context, kind schema.GroupKind, limit int) (withdrawn int, err error) {
	r, err := w.objects.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for object, listErr := range w.objects.ListMetadata(ctx, r, "", metav1.ListOptions{Limit: pageSize}) {
		if listErr != nil {
			err = cmp.Or(client.IgnoreNotFound(listErr), err)
			break
		}
		if reportIn(object.GetAnnotations()) == (report{}) || readiness.Inherits(object) {
			continue
		}
		if withdrawn == limit {
			err = errMore
			break
		}
		// One object that refuses must not keep the others' reports in place.
		if refused := w.publish(ctx, r, object, report{}); refused == nil {
			withdrawn++
		} else {
			err = cmp.Or(err, client.IgnoreNotFound(refused))
		}
	}
	if err != nil {
		return withdrawn, fmt.Errorf("withdrawing the reports on %s: %w", kind, err)
	}
	return withdrawn, nil
}
