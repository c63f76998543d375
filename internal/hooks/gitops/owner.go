// Package gitops finds the object whose controller applies a write, such as a Flux Kustomization, remembers what has been
// admitted at its revision, and makes its controller try again. A Profile's release section says how.
package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/webhook"
)

// Owners reads and annotates the objects that have releases.
type Owners struct {
	Objects  *kube.Client
	Profiles *profile.Cached
	// Fingerprint is the operator's keyed hash.
	Fingerprint func([]byte) []byte
}

// Owner is such an object, as it is now.
type Owner struct {
	profile.ReleaseState
	Object *unstructured.Unstructured
	Ref    v1alpha1.ObjectReference
	// Release is a fingerprint of its UID, generation and revision.
	Release string
}

// Rules returns those of all kinds.
func (o Owners) Rules(ctx context.Context) []profile.ReleaseRule {
	profiles, _ := o.Profiles.Set(ctx)
	return profiles.ReleaseRules()
}

// Of returns the owner that member names, if user applies its releases, and else nil. It reads live, since the controller
// has only just stored the revision.
func (o Owners) Of(ctx context.Context, member *unstructured.Unstructured, user string) (*Owner, error) {
	for _, rule := range o.Rules(ctx) {
		ref, named := o.named(ctx, rule, member)
		if !named || rule.RunsHelm() {
			continue
		}
		owner, err := o.read(ctx, rule, ref)
		if errors.Is(err, kube.ErrGone) {
			continue
		}
		if err != nil || owner.Applier == user && owner.Revision != "" {
			return owner, err
		}
	}
	return nil, nil
}

// RunningHelm returns the object in namespace that member names as the one whose controller runs Helm for it, or nil.
// A tenant can name any, and must not make us write outside their namespace.
func (o Owners) RunningHelm(ctx context.Context, member *unstructured.Unstructured, namespace string) *v1alpha1.ObjectReference {
	for _, rule := range o.Rules(ctx) {
		if ref, named := o.named(ctx, rule, member); named && rule.RunsHelm() && ref.Namespace == namespace {
			return &ref
		}
	}
	return nil
}

func (o Owners) named(ctx context.Context, rule profile.ReleaseRule, member *unstructured.Unstructured) (v1alpha1.ObjectReference, bool) {
	id, named := rule.Owner(ctx, member)
	if !named {
		return v1alpha1.ObjectReference{}, false
	}
	// Without the kind, the controller is in another cluster, and its writes are held one by one.
	resource, err := o.Objects.Resolve(ctx, rule.Kind)
	ref := v1alpha1.ObjectReference{APIVersion: resource.GroupVersion().String(), Kind: id.Kind, Resource: resource.Resource, Namespace: id.Namespace, Name: id.Name}
	return ref, err == nil && resource.Namespaced == (id.Namespace != "")
}

// Get reads the object of a run.
func (o Owners) Get(ctx context.Context, ref v1alpha1.ObjectReference) (*Owner, error) {
	rule, found := o.ruleOf(ctx, ref)
	if !found || rule.RunsHelm() {
		return nil, fmt.Errorf("no Profile says how %s applies releases", ref.Kind)
	}
	return o.read(ctx, rule, ref)
}

func (o Owners) ruleOf(ctx context.Context, ref v1alpha1.ObjectReference) (profile.ReleaseRule, bool) {
	rules, kind := o.Rules(ctx), schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	if i := slices.IndexFunc(rules, func(rule profile.ReleaseRule) bool { return rule.Kind == kind }); i >= 0 {
		return rules[i], true
	}
	return profile.ReleaseRule{}, false
}

func (o Owners) read(ctx context.Context, rule profile.ReleaseRule, ref v1alpha1.ObjectReference) (*Owner, error) {
	object, err := o.Objects.For(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && ref.UID != "" && ref.UID != object.GetUID():
		return nil, kube.ErrGone
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf(`%w; add the rule {apiGroups: [%q], resources: [%q], verbs: ["get", "patch"]} %s`, err, rule.Kind.Group, ref.Resource, condition.WhereRightsGo)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	state, err := rule.State(ctx, object)
	release := change.Shape{Fingerprint: o.Fingerprint}.Digest([]any{object.GetUID(), state.Generation, object.GetDeletionTimestamp() != nil, state.Revision})
	return &Owner{state, object, kube.Reference(object, ref.Resource), release}, err
}

// Retry makes the controller of ref try again, if its Profile says how.
func (o Owners) Retry(ctx context.Context, ref v1alpha1.ObjectReference, now time.Time) error {
	rule, _ := o.ruleOf(ctx, ref)
	if rule.Spec.Retry == nil {
		return nil
	}
	return o.annotate(ctx, ref, "", rule.Spec.Retry.Key, cmp.Or(rule.Spec.Retry.Value, now.UTC().Format(time.RFC3339Nano)))
}

// annotate has resourceVersion as its precondition, if that is set.
func (o Owners) annotate(ctx context.Context, ref v1alpha1.ObjectReference, resourceVersion, key, value string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: resourceVersion, Annotations: map[string]string{key: value}}})
	if err == nil {
		_, err = o.Objects.For(ref).Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: webhook.FieldManager})
	}
	return err
}
