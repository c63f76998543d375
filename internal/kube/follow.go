package kube

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	// PollInterval is how often Follow reads what it may not watch.
	PollInterval = 2 * time.Second

	minRetry, maxRetry = 200 * time.Millisecond, 3 * time.Second
)

// Query selects objects of one kind. An empty field selects all.
type Query struct {
	Resource        Resource
	Namespace, Name string
	Labels, Fields  string
}

// ChangeType says what Follow has learnt.
type ChangeType int

const (
	// Put gives an object's latest state.
	Put ChangeType = iota
	// Removed says that an object is deleted, or no longer selected.
	Removed
	// Synced says that the changes so far give the current state. That remains true until Lost.
	Synced
	// Unserved is Synced for a kind that has been removed from the cluster.
	Unserved
	// Lost says that changes may be missed until the next Synced.
	Lost
	// Polling says that watching is forbidden, so changes come up to PollInterval late.
	Polling
	// Rereading starts a poll. Until the next Synced, old and new states are mixed.
	Rereading
)

// Change is one step of Follow.
type Change struct {
	Type ChangeType
	// Name and UID are set for Put and Removed, and Object for Put.
	Name   types.NamespacedName
	UID    types.UID
	Object *unstructured.Unstructured
	// Err is the cause of Lost, unless a watch merely ended.
	Err error
}

// Follow lists and then watches, until ctx ends or the caller stops. It never gives up by itself.
//
// Unlike an informer it keeps no objects, and reports when it is disconnected. It lists again whenever a watch ends:
// a resumed watch replays the past, with no sign of when it has caught up.
func (c *Client) Follow(ctx context.Context, q Query) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		f := follower{client: c, Query: q, known: map[types.NamespacedName]types.UID{}, emit: func(change Change) {
			if ctx.Err() == nil && !yield(change) {
				stop()
			}
		}}
		for retry := minRetry; ctx.Err() == nil; retry = min(2*retry, maxRetry) {
			began := time.Now()
			if f.round(ctx) {
				retry = PollInterval
			} else if time.Since(began) > maxRetry {
				retry = minRetry
			}
			select {
			case <-ctx.Done():
			case <-time.After(wait.Jitter(retry, 0.1)):
			}
		}
	}
}

type follower struct {
	Query
	client *Client
	emit   func(Change)
	known  map[types.NamespacedName]types.UID

	// A refusal after a success is an outage, not a lack of rights: an API server that is starting forbids everything.
	listed, watched   bool
	getOnly, polling  bool
	kindKnownToBeGone bool
}

// round reads everything, and watches for as long as it can. It reports whether the next round is just a poll.
func (f *follower) round(ctx context.Context) (poll bool) {
	if f.polling {
		f.emit(Change{Type: Rereading})
	}
	version, err := f.read(ctx)
	if apierrors.IsNotFound(err) {
		if err = f.rediscover(ctx, err); errors.Is(err, ErrNoSuchKind) {
			f.removeAllBut(nil)
			f.emit(Change{Type: Unserved})
			return true
		}
	}
	if err != nil {
		f.emit(Change{Type: Lost, Err: err})
		return false
	}
	f.kindKnownToBeGone = false
	f.emit(Change{Type: Synced})
	if f.polling || ctx.Err() != nil {
		return true
	}
	if !f.getOnly {
		err = f.watch(ctx, version)
	}
	f.polling = f.getOnly || !f.watched && (apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err))
	if f.polling {
		f.emit(Change{Type: Polling})
	} else {
		f.emit(Change{Type: Lost, Err: err})
	}
	return f.polling
}

// rediscover finds out whether a 404 means that the kind is gone. Discovery alone cannot tell, since it is incomplete while an API server starts.
func (f *follower) rediscover(ctx context.Context, notFound error) error {
	if !f.kindKnownToBeGone {
		f.client.Forget()
	}
	resource, err := f.client.Resolve(ctx, f.Resource.GroupKind())
	f.kindKnownToBeGone = errors.Is(err, ErrNoSuchKind)
	if err != nil {
		return err
	}
	f.Resource = resource.In(f.Resource.Version)
	return notFound
}

func (f *follower) collection() dynamic.ResourceInterface {
	return f.client.Resource(f.Resource.GroupVersionResource).Namespace(f.Namespace)
}

// options select a name by field, which is what a rule with resourceNames allows.
func (f *follower) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: f.Labels, FieldSelector: f.Fields}
	if f.Name != "" {
		options.FieldSelector = strings.TrimSuffix(fields.OneTermEqualSelector("metadata.name", f.Name).String()+","+f.Fields, ",")
	}
	return options
}

// read emits the current objects, and returns the resourceVersion to watch from.
func (f *follower) read(ctx context.Context) (string, error) {
	if f.getOnly {
		return "", f.get(ctx)
	}
	options, present := f.options(), map[types.NamespacedName]bool{}
	options.Limit = pageSize
	version, err := ListJSON(ctx, f.client.rest, f.Resource, f.Namespace, options, func(fields map[string]any) {
		present[f.put(f.Resource.object(fields))] = true
	})
	if apierrors.IsForbidden(err) && f.Name != "" && !f.listed {
		f.getOnly = true
		return "", f.get(ctx)
	} else if err == nil {
		f.listed = true
		f.removeAllBut(present)
	}
	return version, err
}

func (f *follower) get(ctx context.Context) error {
	object, err := f.collection().Get(ctx, f.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		f.removeAllBut(nil)
		return nil
	} else if err == nil {
		f.put(object)
	}
	return err
}

func (f *follower) watch(ctx context.Context, version string) error {
	options := f.options()
	options.ResourceVersion = version
	w, err := f.collection().Watch(ctx, options)
	if err != nil {
		return err
	}
	defer w.Stop()
	f.watched = true
	for event := range w.ResultChan() {
		switch object, ok := event.Object.(*unstructured.Unstructured); {
		case !ok || event.Type == watch.Error:
			return nil // mostly an expiry; anything lasting will show in the next list
		case event.Type == watch.Deleted:
			f.remove(nameOf(object))
		case event.Type != watch.Bookmark:
			f.put(object)
		}
	}
	return nil
}

func nameOf(object *unstructured.Unstructured) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (f *follower) put(object *unstructured.Unstructured) types.NamespacedName {
	name, uid := nameOf(object), object.GetUID()
	if f.known[name] != uid {
		f.remove(name) // it was replaced between two reads
	}
	f.known[name] = uid
	f.emit(Change{Type: Put, Name: name, UID: uid, Object: object})
	return name
}

func (f *follower) remove(name types.NamespacedName) {
	if uid, ok := f.known[name]; ok {
		delete(f.known, name)
		f.emit(Change{Type: Removed, Name: name, UID: uid})
	}
}

func (f *follower) removeAllBut(present map[types.NamespacedName]bool) {
	for name := range f.known {
		if !present[name] {
			f.remove(name)
		}
	}
}
