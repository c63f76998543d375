// Package author keeps a LocalHook within the rights of whoever last changed its spec. A webhook records that user on the
// LocalHook and refuses what they may not ask for, and their rights are checked again whenever the LocalHook sends something out.
package author

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// ErrNotAllowed means that a LocalHook's author lacks a right, or is not known.
var ErrNotAllowed = errors.New("the LocalHook is not allowed to")

// Authors reads and checks the authors of LocalHooks.
type Authors struct {
	Client client.Writer
	// Fingerprint is the operator's keyed hash.
	Fingerprint func([]byte) []byte
}

// record is the value of match.AuthorAnnotation. It is signed, since nothing guards the annotation while Interlock is disarmed.
type record struct {
	authenticationv1.UserInfo
	Signature string `json:"signature"`
}

// sign covers all that the author's rights were checked for. What it marshals is a stored format.
func (a Authors) sign(id types.NamespacedName, spec *v1alpha1.HookSpec, user authenticationv1.UserInfo) string {
	var job any
	if spec.Job != nil {
		_ = json.Unmarshal(spec.Job.Spec.Raw, &job) // so that the order of its keys does not count
	}
	signed := []any{"author/1", id.String(), user, spec.Target, spec.Events, spec.HTTP, job, spec.Until}
	if len(spec.Notify) > 0 {
		signed = append(signed, spec.Notify)
	}
	content, _ := json.Marshal(signed) // it came from JSON
	return hex.EncodeToString(a.Fingerprint(content))
}

func (a Authors) annotation(hook *v1alpha1.LocalHook, user authenticationv1.UserInfo) string {
	content, _ := json.Marshal(record{user, a.sign(client.ObjectKeyFromObject(hook), &hook.Spec, user)}) // plain text
	return string(content)
}

func (a Authors) of(hook *match.Hook) (authenticationv1.UserInfo, error) {
	var r record
	if json.Unmarshal([]byte(hook.Author), &r) != nil || !hmac.Equal([]byte(r.Signature), []byte(a.sign(hook.ID(), &hook.Spec, r.UserInfo))) {
		return r.UserInfo, fmt.Errorf("%w send anything out, since its author is not on record; %s", ErrNotAllowed, takeOver(hook))
	}
	return r.UserInfo, nil
}

func takeOver(hook *match.Hook) string {
	return fmt.Sprintf("to become its author, run `kubectl annotate localhook %s -n %s --overwrite %s=me`", hook.Name, hook.Namespace, match.AuthorAnnotation)
}

// Check fails with ErrNotAllowed unless the author of a LocalHook may do all that it does to objects of those resources.
// name, if set, is the one object. It never fails for a Hook.
func (a Authors) Check(ctx context.Context, hook *match.Hook, name string, resources ...schema.GroupResource) error {
	if !hook.IsLocal() {
		return nil
	}
	return a.check(ctx, hook, needs(hook, name, resources))
}

// CheckTarget is Check for one target of notifications. It is apart, so that a target never stands in a run's way.
func (a Authors) CheckTarget(ctx context.Context, hook *match.Hook, target v1alpha1.NotifyTarget) error {
	return a.check(ctx, hook, needsToNotify(target))
}

func (a Authors) check(ctx context.Context, hook *match.Hook, rights []authorizationv1.ResourceAttributes) error {
	if !hook.IsLocal() {
		return nil
	}
	user, err := a.of(hook)
	if err != nil {
		return err
	}
	missing, err := a.firstMissing(ctx, user, hook, rights)
	if missing != "" {
		return fmt.Errorf("%w %s, since its author %s may not; %s", ErrNotAllowed, missing, text.Line(user.Username), takeOver(hook))
	}
	return err
}

// CheckObject is Check for the object of a run.
func (a Authors) CheckObject(ctx context.Context, hook *match.Hook, object v1alpha1.ObjectReference) error {
	if hookrun.IsHelmRelease(object) { // all that its run shows is in its records
		return a.Check(ctx, hook, "", schema.GroupResource{Resource: "secrets"})
	}
	group := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).Group
	return a.Check(ctx, hook, object.Name, schema.GroupResource{Group: group, Resource: object.Resource})
}

// firstMissing words a right that hook needs and user lacks, if there is one.
func (a Authors) firstMissing(ctx context.Context, user authenticationv1.UserInfo, hook *match.Hook, rights []authorizationv1.ResourceAttributes) (string, error) {
	for _, right := range rights {
		right.Namespace = hook.Namespace
		what := strings.TrimSuffix(fmt.Sprintf("%s %s/%s", right.Verb, schema.GroupResource{Group: right.Group, Resource: right.Resource}, right.Name), "/")
		if allowed, err := kube.UserMay(ctx, a.Client, user, right); err != nil {
			return "", fmt.Errorf("asking whether the LocalHook's author may %s: %w", what, err)
		} else if !allowed {
			return what, nil
		}
	}
	return "", nil
}

// needs returns the rights that someone would need to do by hand what hook has the operator do.
func needs(hook *match.Hook, name string, resources []schema.GroupResource) (rights []authorizationv1.ResourceAttributes) {
	for _, r := range resources {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "get", Group: r.Group, Resource: r.Resource, Name: name})
		if hook.NeedsWatch() {
			rights = append(rights, authorizationv1.ResourceAttributes{Verb: "patch", Group: r.Group, Resource: r.Resource, Name: name})
		}
	}
	if http := hook.Spec.HTTP; http != nil && http.SecretRef != nil {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: http.SecretRef.Name})
	}
	if hook.Spec.Job != nil {
		rights = append(rights,
			authorizationv1.ResourceAttributes{Verb: "create", Group: batchv1.GroupName, Resource: "jobs"},
			authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Name: serviceAccountOf(hook.Spec.Job)})
	}
	return rights
}

// needsToNotify is needs for targets, which are told nothing that a LocalRun does not show.
func needsToNotify(targets ...v1alpha1.NotifyTarget) (rights []authorizationv1.ResourceAttributes) {
	for _, target := range targets {
		_, server := target.Service()
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: server.SecretRef.Name})
	}
	if len(targets) > 0 {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: "localruns"})
	}
	return rights
}

// serviceAccountOf is empty, which stands for all, if the name depends on the object.
func serviceAccountOf(job *v1alpha1.JobSubscriber) string {
	var spec batchv1.JobSpec
	_ = utiljson.Unmarshal(job.Spec.Raw, &spec) // a spec that cannot be read makes no Job
	name := cmp.Or(spec.Template.Spec.ServiceAccountName, spec.Template.Spec.DeprecatedServiceAccount, "default")
	if strings.Contains(name, "$(") {
		return ""
	}
	return name
}
