package store

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// RecordAdmission notes on run that its pass has been used for request. It writes only what someone will read.
func (s *Store) RecordAdmission(ctx context.Context, run *v1alpha1.HookRun, request hookrun.Request) error {
	used := run.DeepCopy()
	firstUse := run.Spec.Release == nil && change.IsUpdate(run.Spec.Event) && run.Status.AdmittedGeneration == nil
	if firstUse {
		used.Status.AdmittedGeneration = &request.Object.Generation
	}
	// An earlier request may have been admitted here, and then held by another webhook.
	known := hookrun.Written(run) || hookrun.Unconfirmed(run) && run.Status.Admission.User == request.Requester && s.clock.Since(run.Status.Admission.Time.Time) < hookrun.WrittenWithin(run)/2
	forHistory := !known && (s.Retention.History || hookrun.InHistory(run))
	patch := client.MergeFrom(run)
	if forHistory {
		used.Status.Admission = &v1alpha1.Admission{User: request.Requester, Time: metav1.NewTime(s.clock.Now().Truncate(time.Second))}
		// The patch must clear written, also if that was set after our copy was read.
		base := run.DeepCopy()
		base.Status.Admission = &v1alpha1.Admission{Written: new(false)}
		patch = client.MergeFrom(base)
	}
	if firstUse || forHistory {
		if err := s.client.Status().Patch(ctx, used, patch); err != nil {
			return fmt.Errorf("recording the use of run %s: %w", run.Name, err)
		}
	}
	if run.Spec.Release != nil {
		return s.begin(ctx, run, request)
	}
	return nil
}
