package hooks

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// secondsLeftAnnotation is how long the step had left when its Job was started. A Job without it has not been.
const secondsLeftAnnotation = "interlock.dev/seconds-left"

var errJobGone = errors.New("it was deleted or replaced before its end was seen")

// jobSubscriber makes a Job suspended, and starts it only once its UID is stored in the run. So wherever
// the operator is killed, and however far a cache lags, one Job runs and only that one counts.
// It polls, since the operator may see Jobs in some namespaces only.
func (c *cluster) jobSubscriber(run *v1alpha1.HookRun, hook v1alpha1.RunHook, step v1alpha1.Step) subscriber {
	return subscriber{firstPause: 250 * time.Millisecond, lastPause: 4 * time.Second, ask: func(ctx context.Context) (report, time.Duration) {
		if step.Job.UID == "" {
			return c.makeJob(ctx, run, hook, step), 0
		}
		return c.followJob(ctx, run, step), 0
	}}
}

func (c *cluster) followJob(ctx context.Context, run *v1alpha1.HookRun, step v1alpha1.Step) report {
	job, err := c.recordedJob(ctx, step.Job)
	switch {
	case errors.Is(err, errJobGone):
		return reportf(unable, "%s cannot count: %v", describeJob(step.Job), err)
	case err != nil: // even a lack of rights: the Job may be at work
		return reportf(waiting, "cannot read %s: %v", describeJob(step.Job), err)
	case job.Annotations[secondsLeftAnnotation] == "":
		if err := c.startJob(ctx, run, step, job); err != nil {
			return c.setback(ctx, job.Namespace, "cannot start "+describeJob(step.Job), err)
		}
	}
	return c.judgeJob(ctx, job)
}

func (c *cluster) recordedJob(ctx context.Context, ref v1alpha1.JobReference) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	err := c.live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, job)
	if apierrors.IsNotFound(err) || err == nil && job.UID != ref.UID {
		return nil, errJobGone
	}
	return job, err
}

// startJob gives the Job its document, and a limit that stops it at the deadline even if the operator is down.
func (c *cluster) startJob(ctx context.Context, run *v1alpha1.HookRun, step v1alpha1.Step, job *batchv1.Job) error {
	document, err := c.documentOf(ctx, run, step, corev1.MaxSecretSize)
	if err != nil {
		return err
	}
	if err := c.client.Create(ctx, documentSecret(job, document)); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	left := max(int64(math.Ceil(time.Until(step.Deadline.Time).Seconds())), 1)
	patch := patchOfJob(job)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, secondsLeftAnnotation, strconv.FormatInt(left, 10))
	job.Spec.Suspend, job.Spec.ActiveDeadlineSeconds = new(false), new(min(left, ptr.Deref(job.Spec.ActiveDeadlineSeconds, left)))
	return c.client.Patch(ctx, job, patch)
}

// patchOfJob names the UID, so that it fits no other Job. A resourceVersion would race with the Job's controller.
func patchOfJob(job *batchv1.Job) client.Patch {
	base := job.DeepCopy()
	base.UID = ""
	return client.MergeFrom(base)
}

func (c *cluster) judgeJob(ctx context.Context, job *batchv1.Job) report {
	name, end := describeJob(referenceTo(job)), endOf(job)
	switch {
	case end == nil:
		return awaiting(job)
	case end.Type == batchv1.JobComplete:
		return reportf(done, "%s is complete", name)
	case end.Reason == batchv1.JobReasonDeadlineExceeded &&
		job.Annotations[secondsLeftAnnotation] == strconv.FormatInt(ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0), 10):
		return awaiting(job) // our limit and not its own, so this is silence
	}
	r := reportf(refused, "%s failed: %s", name, end.Message)
	r.log = c.failureLog(ctx, job)
	return r
}

// addOverdueJobs looks once more at each Job whose time is up: it may have ended while the operator was down.
func (c *cluster) addOverdueJobs(ctx context.Context, run *v1alpha1.HookRun, reports map[string]report, now time.Time) {
	for _, hook := range hooksIn(run, is(waiting)) {
		step := stepOf(run, hook.Name)
		if step.Job.UID == "" || now.Before(step.Deadline.Time) || !reports[hook.Name].state.open() {
			continue
		}
		// An error leaves the step to its deadline.
		if job, err := c.recordedJob(ctx, step.Job); err == nil {
			reports[hook.Name] = c.judgeJob(ctx, job)
		}
	}
}

// setback reports an error in making or starting a Job. One that will last ends the step at once.
func (c *cluster) setback(ctx context.Context, namespace, what string, err error) report {
	if !permanent(err) {
		return reportf(waiting, "%s: %v", what, err)
	}
	// Our rights there go with the namespace, so the error may blame those.
	var ns corev1.Namespace
	if c.live.Get(ctx, client.ObjectKey{Name: namespace}, &ns) == nil && ns.DeletionTimestamp != nil {
		return reportf(unable, "%s: namespace %s is terminating; set job.namespace to one that outlives the object", what, namespace)
	}
	return reportf(unable, "%s: %v", what, err)
}

func permanent(err error) bool {
	if apierrors.IsForbidden(err) {
		// A quota makes room as other Jobs go. Its errors have no type of their own.
		return !strings.Contains(err.Error(), "exceeded quota: ") && !strings.Contains(err.Error(), "status unknown for quota: ")
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// endOf returns the Job's Complete or Failed condition, or nil while it has neither.
func endOf(job *batchv1.Job) *batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			return &c
		}
	}
	return nil
}

func awaiting(job *batchv1.Job) report {
	return reportf(waiting, "waits for %s", describeJob(referenceTo(job)))
}

func reportf(s state, format string, args ...any) report {
	return report{state: s, message: text.Clip(fmt.Sprintf(format, args...), maxReason)}
}

func referenceTo(job *batchv1.Job) v1alpha1.JobReference {
	return v1alpha1.JobReference{Namespace: job.Namespace, Name: job.Name, UID: job.UID}
}

func describeJob(job v1alpha1.JobReference) string { return "Job " + job.Namespace + "/" + job.Name }
