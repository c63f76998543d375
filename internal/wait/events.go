package wait

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// eventsTimeout is short, since Events are read after the wait's own time is up.
const eventsTimeout = 2 * time.Second

var events = kube.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("events"), Kind: "Event", Namespaced: true}

// AddEvents gives each item that is not done its latest warning Event, as far as Events can be read.
func (w Waiter) AddEvents(ctx context.Context, items []Item) {
	byNamespace := map[string]map[types.UID]*Item{}
	for i, item := range items {
		if item.Outcome == Done || item.uid == "" {
			continue
		}
		namespace := cmp.Or(item.Namespace, metav1.NamespaceDefault) // which has the Events of cluster-scoped objects
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = map[types.UID]*Item{}
		}
		byNamespace[namespace][item.uid] = &items[i]
		if item.Kind == "Node" {
			byNamespace[namespace][types.UID(item.Name)] = &items[i] // the kubelet gives the name for the UID
		}
	}

	ctx, cancel := context.WithTimeout(ctx, eventsTimeout)
	defer cancel()
	var lists errgroup.Group
	lists.SetLimit(8)
	for namespace, items := range byNamespace {
		lists.Go(func() error { return w.addEventsIn(ctx, namespace, items) })
	}
	_ = lists.Wait() // Events are optional
}

func (w Waiter) addEventsIn(ctx context.Context, namespace string, items map[types.UID]*Item) error {
	latest := map[*Item]time.Time{}
	for object, err := range w.Client.List(ctx, events, namespace, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}) {
		var event corev1.Event
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &event)
		}
		if err != nil {
			return err
		}
		if item, at := items[event.InvolvedObject.UID], lastSeen(&event); item != nil && !at.Before(latest[item]) {
			latest[item], item.Event = at, text.Clip(event.Reason+": "+event.Message, maxMessage)
		}
	}
	return nil
}

func subjectOfEvent(event *corev1.Event) key {
	o := event.InvolvedObject
	return key{o.GroupVersionKind().GroupKind(), types.NamespacedName{Namespace: o.Namespace, Name: o.Name}}
}

// eventsAbout returns an object's Events, oldest first. With no uid, it returns those of all that have had the name.
func (t *tracker) eventsAbout(ctx context.Context, k key, uid types.UID) []*corev1.Event {
	t.events.follow(ctx, t, kube.Query{Resource: events, Namespace: k.name.Namespace, Fields: "involvedObject.kind=" + k.kind.Kind})
	found := slices.DeleteFunc(t.events.about(k), func(event *corev1.Event) bool { return uid != "" && event.InvolvedObject.UID != uid })
	// Times are in seconds. A name ends in the nanoseconds of the first occurrence.
	slices.SortFunc(found, func(a, b *corev1.Event) int {
		return cmp.Or(lastSeen(a).Compare(lastSeen(b)), cmp.Compare(a.Name, b.Name))
	})
	return found
}

// lastSeen reads the fields of both Event APIs.
func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	case !event.EventTime.IsZero():
		return event.EventTime.Time
	}
	return event.CreationTimestamp.Time
}
