package wait

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

// eventsTimeout is short, since Events are read after the wait's own time is up.
const eventsTimeout = 2 * time.Second

var events = objects.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("events")}

// AddEvents gives each item that is not done its latest warning Event, as far as Events can be read.
func (j Job) AddEvents(ctx context.Context, items []Item) {
	byNamespace := map[string]map[types.UID]*Item{}
	for i, item := range items {
		if item.Outcome == Done || item.uid == "" {
			continue
		}
		namespace := item.Namespace
		if namespace == "" {
			namespace = metav1.NamespaceDefault // where those of cluster-scoped objects go
		}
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
		lists.Go(func() error { return j.addEventsIn(ctx, namespace, items) })
	}
	_ = lists.Wait() // the causes stand without them
}

func (j Job) addEventsIn(ctx context.Context, namespace string, items map[types.UID]*Item) error {
	latest := map[*Item]time.Time{}
	for object, err := range j.Client.List(ctx, events, namespace, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}) {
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
