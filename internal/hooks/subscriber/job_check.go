package subscriber

import (
	"cmp"
	"context"
	"fmt"
	"path"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// localRunnerRole is what a namespace's admin binds to the operator, so that LocalHooks can run Jobs and sign calls.
const localRunnerRole = "interlock-localhook-runner"

// jobRights are those of ClusterRole interlock-job-runner.
var jobRights = []authorizationv1.ResourceAttributes{
	{Verb: "create", Group: "batch", Resource: "jobs"},
	{Verb: "get", Group: "batch", Resource: "jobs"},
	{Verb: "patch", Group: "batch", Resource: "jobs"},
	{Verb: "delete", Group: "batch", Resource: "jobs"},
	{Verb: "create", Resource: "secrets"},
	{Verb: "list", Resource: "pods"},
	{Verb: "get", Resource: "pods", Subresource: "log"},
}

func (j *Jobs) check(ctx context.Context, hook *match.Hook) *condition.Problem {
	if err := j.tryJob(ctx, hook); err != nil {
		return condition.Problemf("InvalidSubscriber", "the Job cannot be made: %v", err)
	}
	return nil
}

// tryJob tries hook's Job on a made-up object, in a dry run.
func (j *Jobs) tryJob(ctx context.Context, hook *match.Hook) error {
	target := &hook.Target
	namespace := j.namespaceFor(hook, target.Namespace)
	known := namespace != ""
	if !known {
		if resource, err := j.objects.Resolve(ctx, hook.Kind); err == nil && !resource.Namespaced {
			return errNoNamespace
		}
		namespace = j.namespace
	}
	object := v1alpha1.ObjectReference{Namespace: cmp.Or(target.Namespace, "example"), Name: cmp.Or(target.Name, "example")}
	job, err := jobFor(hook, object, namespace, j.names.New(namespace, hook.Name, "dry-run"))
	if err != nil {
		return err
	}
	if known {
		if err := j.checkRights(ctx, hook, namespace); err != nil {
			return err
		}
	}
	// In a namespace that only stands in for the object's, just what is wrong everywhere counts.
	if err := j.client.Create(ctx, job, client.DryRunAll); known || apierrors.IsInvalid(err) {
		return err
	}
	return nil
}

func (j *Jobs) checkRights(ctx context.Context, hook *match.Hook, namespace string) error {
	role := "interlock-job-runner"
	if hook.IsLocal() {
		role = localRunnerRole
	}
	for _, right := range jobRights {
		right.Namespace = namespace
		allowed, err := kube.May(ctx, j.client, right)
		if err != nil {
			return fmt.Errorf("checking the operator's rights in namespace %s: %w", namespace, err)
		}
		if !allowed {
			return fmt.Errorf("the operator may not %s %s in namespace %s; run `kubectl create rolebinding %s -n %[3]s --clusterrole %[4]s --user %s`",
				right.Verb, path.Join(right.Resource, right.Subresource), namespace, role, j.username)
		}
	}
	return nil
}
