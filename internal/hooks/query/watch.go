package query

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Watch goes on from the lists that gave sources. It may also report runs that the lists' subjects do not cover.
// When one of its watches ends, it sends an event of type Error, and the caller must list again. All end with ctx.
func Watch(ctx context.Context, c client.WithWatch, sources ...Source) (<-chan watch.Event, error) {
	events := make(chan watch.Event)
	send := func(event watch.Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	for _, source := range sources {
		for _, options := range source.lists {
			w, err := c.Watch(ctx, source.NewList(), options)
			if err != nil {
				return nil, listError("runs", err)
			}
			go func() {
				defer w.Stop()
				for event := range w.ResultChan() {
					send(event)
				}
				send(watch.Event{Type: watch.Error})
			}()
		}
	}
	return events, nil
}
