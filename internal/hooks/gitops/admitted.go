package gitops

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
)

// AdmittedAnnotation has, on an owner, fingerprints of the content that its objects have been given at its present
// revision. A write back to such content repairs drift, and needs no run. It cannot be in a run, since a revision
// that changes nothing has none, and runs are collected.
const AdmittedAnnotation = "interlock.dev/admitted"

// maxAdmitted keeps the annotation within half of the 256 KiB that an object may have.
const maxAdmitted = 4000

// Entry is one object's content at one revision. Its fingerprints are keyed, so nobody can forge one, or carry it to another revision.
type Entry struct{ release, object, content string }

func (e Entry) String() string { return e.object + ":" + e.content }

// Entry takes the digest of an object's content. scope keeps what one set of Hooks has admitted from counting for another.
func (o Owners) Entry(owner *Owner, scope string, id kube.ID, digest string) Entry {
	shape := change.Shape{Fingerprint: o.Fingerprint}
	return Entry{owner.Release, shape.Digest([]any{owner.Release, scope, id})[:12], shape.Digest([]any{owner.Release, scope, id, digest})[:16]}
}

// entries returns those of the owner's present revision, oldest first.
func (o *Owner) entries() []string {
	if words := strings.Fields(o.Object.GetAnnotations()[AdmittedAnnotation]); len(words) > 0 && words[0] == o.Release {
		return words[1:]
	}
	return nil
}

// Has reports whether e has been admitted.
func (o *Owner) Has(e Entry) bool { return slices.Contains(o.entries(), e.String()) }

// HasObjectOf reports whether any content has been admitted for the object of e.
func (o *Owner) HasObjectOf(e Entry) bool {
	return slices.ContainsFunc(o.entries(), func(entry string) bool { return strings.HasPrefix(entry, e.object+":") })
}

// Remember adds entries to the annotation of ref, unless that has moved on to another revision.
func (o Owners) Remember(ctx context.Context, ref v1alpha1.ObjectReference, entries []Entry) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		owner, err := o.Get(ctx, ref)
		if err != nil {
			return err
		}
		all := owner.entries()
		known := len(all)
		for _, e := range entries {
			if e.release == owner.Release && !slices.Contains(all, e.String()) {
				all = append(all, e.String())
			}
		}
		if len(all) == known {
			return nil
		}
		value := owner.Release + " " + strings.Join(all[max(len(all)-maxAdmitted, 0):], " ")
		return o.annotate(ctx, ref, owner.Object.GetResourceVersion(), AdmittedAnnotation, value)
	})
	if errors.Is(err, kube.ErrGone) {
		return nil
	}
	return err
}
