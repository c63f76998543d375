package hooks

import (
	"context"
	"errors"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
)

// retiring limits how many Jobs are looked at together, since a new leader looks at those of all stored runs.
var retiring = make(chan struct{}, 8)

// retireInTime retires the Job of a step that is over, and keeps trying for some minutes.
// After that it is left to its own deadline, and goes with its run.
func (c *cluster) retireInTime(ctx context.Context, ref v1alpha1.JobReference) {
	var err error
	_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.1, Steps: 9}, func(ctx context.Context) (bool, error) {
		retiring <- struct{}{}
		defer func() { <-retiring }()
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		var job *batchv1.Job
		if job, err = c.recordedJob(ctx, ref); err == nil {
			err = c.retire(ctx, job)
		} else if errors.Is(err, errJobGone) {
			err = nil
		}
		return err == nil || permanent(err), nil
	})
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot retire a hook's Job", "namespace", ref.Namespace, "job", ref.Name)
	}
}

func (c *cluster) retireNamed(ctx context.Context, namespace, name string) error {
	job := &batchv1.Job{}
	if err := c.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, job); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.retire(ctx, job)
}

// retire deletes a Job that has not ended. One that has gets back its time to live, now that its result is stored.
func (c *cluster) retire(ctx context.Context, job *batchv1.Job) error {
	if endOf(job) == nil {
		// By default a Job's Pods would outlive it.
		return client.IgnoreNotFound(c.client.Delete(ctx, job, client.Preconditions{UID: &job.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	if ttl, err := strconv.ParseInt(job.Annotations[ttlAnnotation], 10, 32); err == nil && job.Spec.TTLSecondsAfterFinished == nil {
		patch := patchOfJob(job)
		job.Spec.TTLSecondsAfterFinished = new(int32(ttl))
		return client.IgnoreNotFound(c.client.Patch(ctx, job, patch))
	}
	return nil
}
