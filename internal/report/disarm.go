package report

import (
	"context"
	"errors"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
)

// MarkDisarmed turns Ready False on the Profiles that report, since no operator may be there to. It returns their names.
func MarkDisarmed(ctx context.Context, c client.Client, note string) ([]string, error) {
	var list v1alpha1.ProfileList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing Profiles: %w", err)
	}
	var names []string
	for _, p := range list.Items {
		if p.Spec.Report == "" {
			continue
		}
		patch := client.MergeFrom(p.DeepCopy())
		meta.SetStatusCondition(&p.Status.Conditions, condition.Ready(p.Generation, condition.Disarmed(note), "", ""))
		if err := c.Status().Patch(ctx, &p, patch); client.IgnoreNotFound(err) != nil {
			return names, fmt.Errorf("updating the status of Profile %s: %w", p.Name, err)
		}
		names = append(names, p.Name)
	}
	return names, nil
}

// WithdrawAll removes every report with the caller's rights, since none will be kept true. It calls done for each
// kind that had some, and goes on after an error.
func WithdrawAll(ctx context.Context, live client.Reader, objects *kube.Client, dryRun bool, done func(kind schema.GroupKind, reports int)) error {
	reported, err := readReportedKinds(ctx, live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	w := writer{objects: objects}
	if dryRun {
		w.dryRun = []string{metav1.DryRunAll}
	}
	var errs []error
	for _, kind := range reported.Sorted() {
		n, err := w.withdraw(ctx, kind, math.MaxInt)
		errs = append(errs, err)
		if n > 0 {
			done(kind, n)
		}
	}
	return errors.Join(errs...)
}
