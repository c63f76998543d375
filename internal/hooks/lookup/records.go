package lookup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/lru"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/kube"
)

const (
	// maxCachedManifests is in bytes. It has room for both records of the largest upgrade.
	maxCachedManifests = 2 * release.MaxMemory
	// maxUnpacking is how many records are unpacked or compared at once. One namespace gets one of these places.
	maxUnpacking = 2
)

var secrets = kube.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("secrets"), Kind: "Secret", Namespaced: true}

// Record is a Helm record, read.
type Record struct {
	Chart string
	// Digest is a fingerprint of the manifest and the hooks.
	Digest   string
	Manifest *release.Manifest
	// Unreadable is set in place of all those.
	Unreadable error
}

// Records reads Helm's records, and keeps the latest in memory, since each write of a release is compared with them.
type Records struct {
	objects     *kube.Client
	shape       change.Shape
	unpacking   *semaphore.Weighted
	inNamespace keymutex.KeyMutex

	mu       sync.Mutex
	byDigest *lru.Cache
	size     int
}

// NewRecords takes the operator's keyed hash.
func NewRecords(objects *kube.Client, fingerprint func([]byte) []byte) *Records {
	r := &Records{objects: objects, shape: change.Shape{Fingerprint: fingerprint}, unpacking: semaphore.NewWeighted(maxUnpacking), inNamespace: keymutex.NewHashed(1024)}
	r.byDigest = lru.NewWithEvictionFunc(1024, func(_ lru.Key, record any) { r.size -= record.(Record).Manifest.Memory })
	return r
}

// Turn waits until namespace may do work that grows with a record. done must follow.
func (r *Records) Turn(ctx context.Context, namespace string) (done func(), _ error) {
	r.inNamespace.LockKey(namespace)
	unlock := func() { _ = r.inNamespace.UnlockKey(namespace) } // it never fails
	if err := r.unpacking.Acquire(ctx, 1); err != nil {
		unlock()
		return nil, hookrun.Limitf("the request is held, since many Helm releases are being read")
	}
	return func() { r.unpacking.Release(1); unlock() }, nil
}

// Read unpacks secret. It fails only if it cannot tell what that holds.
func (r *Records) Read(ctx context.Context, secret *unstructured.Unstructured) (Record, error) {
	namespace := secret.GetNamespace()
	done, err := r.Turn(ctx, namespace)
	if err != nil {
		return Record{}, err
	}
	defer done()

	decoded, err := release.Decode(secret)
	if err != nil {
		return Record{Unreadable: err}, nil
	}
	record := Record{Chart: decoded.Chart, Digest: r.shape.Digest([]any{namespace, decoded.Content})}
	if cached, found := r.cached(record.Digest); found {
		record.Manifest = cached.Manifest
		return record, nil
	}
	served, _, err := r.objects.All(ctx)
	if err != nil {
		return Record{}, err
	}
	clusterScoped := sets.New[schema.GroupKind]()
	for _, resource := range served {
		if !resource.Namespaced {
			clusterScoped.Insert(resource.GroupKind())
		}
	}
	if record.Manifest, err = decoded.Parse(namespace, clusterScoped.Has); err != nil {
		return Record{Unreadable: err}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byDigest.Add(record.Digest, record)
	for r.size += record.Manifest.Memory; r.size > maxCachedManifests; {
		r.byDigest.RemoveOldest()
	}
	return record, nil
}

func (r *Records) cached(digest string) (Record, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cached, _ := r.byDigest.Get(digest)
	record, found := cached.(Record)
	return record, found
}

// Get reads a stored record. It is zero if there is none.
func (r *Records) Get(ctx context.Context, object v1alpha1.ObjectReference, revision string) (Record, error) {
	secret, err := r.objects.Resource(secrets.GroupVersionResource).Namespace(object.Namespace).Get(ctx, release.RecordName(object.Name, revision), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !release.IsRecord(secret) {
		return Record{}, nil
	} else if err != nil {
		return Record{}, cannotReadRecords(object, err)
	}
	return r.Read(ctx, secret)
}

// History returns the stored revisions of a release, or of all in its namespace if object has no name.
func (r *Records) History(ctx context.Context, object v1alpha1.ObjectReference) (history []release.Revision, _ error) {
	if len(validation.IsValidLabelValue(object.Name)) > 0 { // Helm finds no such record either
		return nil, nil
	}
	options := metav1.ListOptions{LabelSelector: "owner=helm", FieldSelector: "type=" + match.HelmRecordType}
	if object.Name != "" {
		options.LabelSelector += ",name=" + object.Name
	}
	for record, err := range r.objects.ListMetadata(ctx, secrets, object.Namespace, options) {
		if err != nil {
			return nil, cannotReadRecords(object, err)
		}
		if revision := release.RevisionOf(record); revision.Release == record.GetLabels()["name"] {
			history = append(history, revision)
		}
	}
	return history, nil
}

// Plan returns the plan that run has passed, or is asked about. A record that has changed since counts as empty.
func (r *Records) Plan(ctx context.Context, run *v1alpha1.HookRun) (release.Plan, error) {
	manifest := func(revision, digest string) (*release.Manifest, error) {
		record, found := r.cached(digest)
		if found || digest == "" {
			return record.Manifest, nil
		}
		record, err := r.Get(ctx, run.Spec.Object, revision)
		if record.Digest != digest {
			return nil, err
		}
		return record.Manifest, nil
	}
	previous, errPrevious := manifest(run.Spec.Release.PreviousRevision, run.Spec.Change.Base)
	next, errNext := manifest(run.Status.Release.Revision, run.Status.Release.Digest)
	return release.Plan{Operation: run.Spec.Release.Operation, Previous: previous, Next: next}, errors.Join(errPrevious, errNext)
}

func cannotReadRecords(object v1alpha1.ObjectReference, err error) error {
	err = fmt.Errorf("reading the records of Helm release %s/%s: %w", object.Namespace, object.Name, err)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf(`%w; add the rule {apiGroups: [""], resources: ["secrets"], verbs: ["get", "list"]} %s`, err, condition.WhereRightsGo)
	}
	return err
}
