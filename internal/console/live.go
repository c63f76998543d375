package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/watch"

	"interlock.dev/interlock/internal/hooks/query"
)

const (
	// streamTimeout makes a page ask again, so that credentials and rights that have ended stop counting.
	streamTimeout = 5 * time.Minute
	// refreshEvery keeps relative times current, and proxies from closing the stream.
	refreshEvery = 10 * time.Second
	// gatherFor lets a burst of changes be rendered once.
	gatherFor = 100 * time.Millisecond
)

func wantsEvents(r *http.Request) bool { return r.Header.Get("Accept") == "text/event-stream" }

// follow sends the parts of a page that change, at once and whenever a run in list does. The browser puts each element
// in the place of the one with its id. The event "again" asks it for a new stream.
func follow(w http.ResponseWriter, r *http.Request, u *user, list runList, parts func() (templ.Component, error)) error {
	ctx := r.Context()
	events, err := query.Watch(ctx, u, list.sources...)
	if err != nil {
		return err
	}
	due, changed := time.NewTimer(0), false
	for {
		select {
		case <-ctx.Done():
			return sendEvent(w, "again", "")
		case event := <-events:
			if event.Type == watch.Error {
				return sendEvent(w, "again", "")
			}
			run := query.AsHookRun(event.Object)
			run.ManagedFields = nil
			if list.runs[run.Name] = run; event.Type == watch.Deleted {
				delete(list.runs, run.Name)
			}
			if !changed {
				due.Reset(gatherFor)
				changed = true
			}
		case <-due.C:
			component, err := parts()
			var html strings.Builder
			if err == nil {
				err = component.Render(ctx, &html)
			}
			if err == nil {
				err = sendEvent(w, "update", html.String())
			}
			if err != nil && ctx.Err() == nil {
				return err
			}
			due.Reset(refreshEvery)
			changed = false
		}
	}
}

// sendEvent sends data as a JSON string, which has no line break that could end the event.
func sendEvent(w http.ResponseWriter, name, data string) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold it back
	fmt.Fprintf(w, "event: %s\ndata: ", name)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(data); err != nil {
		return err
	}
	fmt.Fprintln(w)
	return http.NewResponseController(w).Flush()
}
