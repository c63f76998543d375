package wait

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// maxNamespaces is how many are read one by one. For names in more, one list of the whole cluster is tried first.
const maxNamespaces = 4

// stream is one list and watch.
type stream struct {
	kube.Query
	// names are the objects that it is for. If it is nil, it is for all that it finds.
	names sets.Set[types.NamespacedName]
	order int
	// related, if set, is given its objects. They are not selected, and the wait can do without them.
	related func(kube.Change)
	// stop ends it. What it has sent is dropped once it is retired.
	stop    context.CancelFunc
	retired bool

	// synced is whether it has ever been, and err why it is not now.
	synced bool
	err    error
}

type update struct {
	stream *stream
	kube.Change
}

// streamsFor returns a bounded number of streams for names, each as narrow as possible.
func streamsFor(resource kube.Resource, names sets.Set[types.NamespacedName]) []*stream {
	namespaces := sets.New[string]()
	s := &stream{Query: kube.Query{Resource: resource}, names: names}
	for name := range names {
		namespaces.Insert(name.Namespace)
		s.Namespace, s.Name = name.Namespace, name.Name
	}
	if len(names) > 1 {
		s.Name = ""
	}
	if len(namespaces) > 1 {
		s.Namespace = ""
		if len(namespaces) <= maxNamespaces {
			return s.split()
		}
	}
	return []*stream{s}
}

// split returns streams that need fewer rights: one for each namespace, or else for each name. There may be none.
func (s *stream) split() []*stream {
	if s.Name != "" {
		return nil
	}
	parts := map[string]sets.Set[types.NamespacedName]{}
	for name := range s.names {
		part := name.Name
		if s.Resource.Namespaced && s.Namespace == "" {
			part = name.Namespace
		}
		if parts[part] == nil {
			parts[part] = sets.New[types.NamespacedName]()
		}
		parts[part].Insert(name)
	}
	var streams []*stream
	for _, names := range parts {
		streams = append(streams, streamsFor(s.Resource, names)...)
	}
	return streams
}

// start follows s in the background. If the first response is a refusal, the stream ends.
func (t *tracker) start(ctx context.Context, s *stream) {
	t.unanswered.Insert(s)
	include(t.outdated, s, s.related == nil)
	if s.related == nil {
		ctx = kube.WithWarnings(ctx)
	}
	ctx, s.stop = context.WithCancel(ctx)
	t.running.Go(func() {
		synced := false
		for change := range t.client.Follow(ctx, s.Query) {
			if change.Name.Name != "" && s.names != nil && !s.names.Has(change.Name) {
				continue
			}
			select {
			case t.updates <- update{s, change}:
			case <-ctx.Done():
				return
			}
			synced = synced || change.Type == kube.Synced
			if !synced && refused(change.Err) || t.once && change.Type != kube.Put {
				return
			}
		}
	})
}

// refused reports whether asking again is of no use.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch status.Status().Code {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed:
		return true
	}
	return false
}

// apply takes in one update. An error ends the command.
func (t *tracker) apply(ctx context.Context, u update) error {
	s := u.stream
	if s.related != nil {
		t.applyRelated(s, u.Change)
	}
	if s.related != nil || s.retired {
		return nil
	}
	switch u.Type {
	case kube.Put:
		t.put(ctx, s, u.Change)
	case kube.Removed:
		t.remove(ctx, key{s.Resource.GroupKind(), u.Name})
	case kube.Polling:
		t.warnOnce(fmt.Sprintf("cannot watch %s, so they are read every %s; to see changes at once, ask for the verbs list and watch",
			s.Resource.GroupResource(), text.Duration(kube.PollInterval)))
	case kube.Rereading:
		t.outdated.Insert(s)
	case kube.Synced, kube.Unserved:
		first := !s.synced && (u.Type == kube.Synced || s.names != nil)
		s.synced, s.err = s.synced || u.Type == kube.Synced, nil
		t.unanswered.Delete(s)
		t.outdated.Delete(s)
		t.setServed(s, u.Type == kube.Synced)
		t.reportOutage()
		if first && s.names == nil && t.goal.wantsGone() && !t.once {
			t.followByName(ctx, s)
		} else if first {
			t.markAbsent(ctx, s)
		}
	case kube.Lost:
		return t.handleLost(ctx, s, u.Err)
	}
	return nil
}

func (t *tracker) applyRelated(s *stream, change kube.Change) {
	if change.Type == kube.Put || change.Type == kube.Removed {
		s.related(change)
		return
	}
	t.unanswered.Delete(s)
	if apierrors.IsForbidden(change.Err) && isRun(s.Resource.GroupKind()) {
		t.warnOnce("you may not list runs, so it is not known whether a Hook has held or refused a change; ask for the role edit or interlock-approver")
	}
}

// followByName replaces a selector with the names that it has found, for a wait on their deletion. A replacement is
// not waited for, and an object that only stops matching has not been deleted.
func (t *tracker) followByName(ctx context.Context, s *stream) {
	s.retired = true
	s.stop()
	names := sets.New[types.NamespacedName]()
	for _, e := range t.entries {
		if e.stream == s {
			names.Insert(e.key.name)
		}
	}
	if len(names) > 0 {
		for _, named := range streamsFor(s.Resource, names) {
			t.start(ctx, named)
		}
	}
}

func (t *tracker) handleLost(ctx context.Context, s *stream, err error) error {
	t.unanswered.Delete(s)
	t.outdated.Insert(s)
	if err == nil {
		return nil
	}
	if !s.synced && apierrors.IsForbidden(err) {
		if parts := s.split(); len(parts) > 0 {
			t.outdated.Delete(s)
			for _, part := range parts {
				t.start(ctx, part)
			}
			return nil
		}
	}
	s.err = fmt.Errorf("reading %s: %w", s.Resource.GroupResource(), err)
	switch {
	case !s.synced && (apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err)):
		return InputError{s.err}
	case !s.synced && refused(err), t.once:
		return s.err
	}
	if !apierrors.IsNotFound(err) { // a kind that is coming or going is no outage
		t.reportOutage()
	}
	return nil
}

// outage returns why some objects cannot be seen, if any.
func (t *tracker) outage() error {
	for s := range t.outdated {
		if s.err != nil {
			return s.err
		}
	}
	return t.discoveryErr
}

// reportOutage notifies the user when an outage starts or ends.
func (t *tracker) reportOutage() {
	switch err := t.outage(); {
	case err != nil && !t.disconnected:
		t.notify("Warning: lost touch with the cluster, and trying again: " + err.Error())
		t.disconnected = true
	case err == nil && t.disconnected:
		t.notify("Watching again.")
		t.disconnected = false
	}
}
