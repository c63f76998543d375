package subscriber

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// secondsLeftAnnotation is how long the step had left when its Job was started. A Job without it has not been.
const secondsLeftAnnotation = "interlock.dev/seconds-left"

var errJobGone = errors.New("it was deleted or replaced before its end was seen")

// Jobs runs a Job for a step. It creates the Job suspended, and starts it only once its UID is stored in the run. So
// wherever the operator is killed, and however far a cache lags, one Job runs and only that one counts.
// It polls, since the operator may see Jobs in some namespaces only.
type Jobs struct {
	client    client.Client
	live      client.Reader
	objects   *kube.Client
	pods      corev1client.PodsGetter
	documents documents
	clock     clock.PassiveClock
	names     match.JobNames
	// namespace and username are the operator's.
	namespace, username string
	retiring            *semaphore.Weighted
}

func (*Jobs) intervals() (first, last time.Duration) { return 250 * time.Millisecond, 4 * time.Second }

func (j *Jobs) ask(ctx context.Context, hook *match.Hook, step Step) (hookrun.Report, time.Duration) {
	if step.Job.UID == "" {
		return j.create(ctx, hook, step), 0
	}
	return j.follow(ctx, step), 0
}

func (j *Jobs) follow(ctx context.Context, step Step) hookrun.Report {
	job, err := j.recorded(ctx, step.Job)
	switch {
	case errors.Is(err, errJobGone):
		return hookrun.Reportf(hookrun.Unable, "%s cannot count: %v", describeJob(step.Job), err)
	case err != nil: // even a lack of rights: the Job may be at work
		return hookrun.Reportf(hookrun.Waiting, "cannot read %s: %v", describeJob(step.Job), err)
	case job.Annotations[secondsLeftAnnotation] == "":
		if err := j.start(ctx, step, job); err != nil {
			return j.reportError(ctx, job.Namespace, "cannot start "+describeJob(step.Job), err)
		}
	}
	return j.judge(ctx, job)
}

func (j *Jobs) recorded(ctx context.Context, ref v1alpha1.JobReference) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	err := j.live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, job)
	if apierrors.IsNotFound(err) || err == nil && job.UID != ref.UID {
		return nil, errJobGone
	}
	return job, err
}

// start gives the Job its document, and a limit that stops it at the deadline even if the operator is down.
func (j *Jobs) start(ctx context.Context, step Step, job *batchv1.Job) error {
	document, err := j.documents.of(ctx, step, corev1.MaxSecretSize)
	if err != nil {
		return err
	}
	if err := j.client.Create(ctx, documentSecret(job, document)); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	left := max(int64(math.Ceil(step.Deadline.Sub(j.clock.Now()).Seconds())), 1)
	patch := patchOfJob(job)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, secondsLeftAnnotation, strconv.FormatInt(left, 10))
	job.Spec.Suspend, job.Spec.ActiveDeadlineSeconds = new(false), new(min(left, ptr.Deref(job.Spec.ActiveDeadlineSeconds, left)))
	return j.client.Patch(ctx, job, patch)
}

// patchOfJob names the UID, so that it fits no other Job. A resourceVersion would race with the Job's controller.
func patchOfJob(job *batchv1.Job) client.Patch {
	base := job.DeepCopy()
	base.UID = ""
	return client.MergeFrom(base)
}

func (j *Jobs) judge(ctx context.Context, job *batchv1.Job) hookrun.Report {
	name, end := describeJob(referenceTo(job)), endOf(job)
	switch {
	case end == nil:
		return awaiting(job)
	case end.Type == batchv1.JobComplete:
		return hookrun.Reportf(hookrun.Done, "%s is complete", name)
	case end.Reason == batchv1.JobReasonDeadlineExceeded &&
		job.Annotations[secondsLeftAnnotation] == strconv.FormatInt(ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0), 10):
		return awaiting(job) // our limit and not its own, so the failure policy applies
	}
	r := hookrun.Reportf(hookrun.Refused, "%s failed: %s", name, end.Message)
	r.Log = j.failureLog(ctx, job)
	return r
}

// LastReport looks once more at the Job of a step whose time is up, since it may have ended while the operator was down.
func (j *Jobs) LastReport(ctx context.Context, ref v1alpha1.JobReference) (hookrun.Report, error) {
	job, err := j.recorded(ctx, ref)
	if err != nil {
		return hookrun.Report{}, err
	}
	return j.judge(ctx, job), nil
}

// reportError reports an error in making or starting a Job. One that will last ends the step at once.
func (j *Jobs) reportError(ctx context.Context, namespace, what string, err error) hookrun.Report {
	if !permanent(err) {
		return hookrun.Reportf(hookrun.Waiting, "%s: %v", what, err)
	}
	// Our rights there go with the namespace, so the error may blame those.
	var ns corev1.Namespace
	if j.live.Get(ctx, client.ObjectKey{Name: namespace}, &ns) == nil && ns.DeletionTimestamp != nil {
		return hookrun.Reportf(hookrun.Unable, "%s: namespace %s is terminating; set job.namespace to one that outlives the object", what, namespace)
	}
	return hookrun.Reportf(hookrun.Unable, "%s: %v", what, err)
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

func awaiting(job *batchv1.Job) hookrun.Report {
	return hookrun.Reportf(hookrun.Waiting, "waits for %s", describeJob(referenceTo(job)))
}

func referenceTo(job *batchv1.Job) v1alpha1.JobReference {
	return v1alpha1.JobReference{Namespace: job.Namespace, Name: job.Name, UID: job.UID}
}

func describeJob(job v1alpha1.JobReference) string { return "Job " + job.Namespace + "/" + job.Name }
