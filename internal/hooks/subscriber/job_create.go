package subscriber

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
)

var errForeignJob = errors.New("a Job of that name exists, and is not what this run would make; retry the run")

// create creates the step's Job, suspended, and reports it for the record.
func (j *Jobs) create(ctx context.Context, hook *match.Hook, step Step) hookrun.Report {
	run := step.Run
	namespace := j.namespaceFor(hook, run.Spec.Object.Namespace)
	if namespace == "" {
		return hookrun.Reportf(hookrun.Unable, "cannot make the Job: %v", errNoNamespace)
	}
	nameOf := func(attempt int32) string {
		return j.namesFor(hook).New(namespace, hook.Name, fmt.Sprintf("%s/%d", run.UID, attempt))
	}
	job, err := jobFor(hook, run.Spec.Object, namespace, nameOf(step.Attempt))
	if err != nil {
		return hookrun.Reportf(hookrun.Unable, "cannot make the Job: %v", err)
	}
	job.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "HookRun", Name: run.Name, UID: run.UID, Controller: new(true),
	}}
	if step.Attempt > 1 {
		// A run that was refused and reopened in one write never showed the last attempt as over.
		err = j.retireNamed(ctx, namespace, nameOf(step.Attempt-1))
	}
	if err == nil {
		job, err = j.createOnce(ctx, job)
	}
	what := fmt.Sprintf("cannot make Job %s/%s", namespace, nameOf(step.Attempt))
	switch {
	case errors.Is(err, errForeignJob):
		return hookrun.Reportf(hookrun.Unable, "%s: %v", what, err)
	case err != nil:
		return j.reportError(ctx, namespace, what, err)
	}
	r := awaiting(job)
	r.Job = referenceTo(job)
	return r
}

// createOnce creates wanted, or finds it where an operator was killed before it could record it.
// A name proves nothing, so the Job that it finds must never have run, and must be just what it would create.
func (j *Jobs) createOnce(ctx context.Context, wanted *batchv1.Job) (*batchv1.Job, error) {
	created := wanted.DeepCopy()
	if err := j.client.Create(ctx, created); !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	found := &batchv1.Job{}
	if err := j.live.Get(ctx, client.ObjectKeyFromObject(wanted), found); err != nil {
		return nil, err
	}
	// The dry run adds defaults, and whatever other webhooks add.
	twin := wanted.DeepCopy()
	twin.Name = j.names.New(twin.Namespace, "dry-run", "")
	if err := j.client.Create(ctx, twin, client.DryRunAll); err != nil {
		return nil, err
	}
	untouched := found.Generation == 1 && endOf(found) == nil && found.Annotations[secondsLeftAnnotation] == ""
	if !untouched || !equality.Semantic.DeepEqual(found.OwnerReferences, wanted.OwnerReferences) || !equality.Semantic.DeepEqual(workOf(found), workOf(twin)) {
		return nil, errForeignJob
	}
	return found, nil
}

// workOf is the Job's spec without the parts that the API server derives from its name and UID.
func workOf(job *batchv1.Job) batchv1.JobSpec {
	spec := job.Spec
	spec.Selector, spec.Template.Labels = nil, nil
	return spec
}
