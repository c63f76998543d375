package subscriber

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

// maxRetiring limits how many Jobs are looked at together, since a new leader looks at those of all stored runs.
const maxRetiring = 8

// Retire stops or releases the Job of a step that is over, and keeps trying for some minutes.
// After that it is left to its own deadline, and goes with its run.
func (j *Jobs) Retire(ctx context.Context, ref v1alpha1.JobReference) {
	var err error
	_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.1, Steps: 9}, func(ctx context.Context) (bool, error) {
		if err := j.retiring.Acquire(ctx, 1); err != nil {
			return false, err
		}
		defer j.retiring.Release(1)
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		var job *batchv1.Job
		if job, err = j.recorded(ctx, ref); err == nil {
			err = j.retire(ctx, job)
		} else if errors.Is(err, errJobGone) {
			err = nil
		}
		return err == nil || permanent(err), nil
	})
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot retire a hook's Job", "namespace", ref.Namespace, "job", ref.Name)
	}
}

func (j *Jobs) retireNamed(ctx context.Context, namespace, name string) error {
	job := &batchv1.Job{}
	if err := j.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, job); err != nil {
		return client.IgnoreNotFound(err)
	}
	return j.retire(ctx, job)
}

// retire deletes a Job that has not ended. One that has gets back its time to live, now that its result is stored.
func (j *Jobs) retire(ctx context.Context, job *batchv1.Job) error {
	if endOf(job) == nil {
		// By default a Job's Pods would outlive it.
		return client.IgnoreNotFound(j.client.Delete(ctx, job, client.Preconditions{UID: &job.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	if ttl, err := strconv.ParseInt(job.Annotations[ttlAnnotation], 10, 32); err == nil && job.Spec.TTLSecondsAfterFinished == nil {
		patch := patchOfJob(job)
		job.Spec.TTLSecondsAfterFinished = new(int32(ttl))
		return client.IgnoreNotFound(j.client.Patch(ctx, job, patch))
	}
	return nil
}
