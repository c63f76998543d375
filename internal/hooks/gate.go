package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
)

const (
	// keepOpen is how long a person's call waits for its run. If the object changes meanwhile, the API server
	// calls again within the same request, and gives up on the request after 34 seconds.
	keepOpen = 8 * time.Second
	// answerWithin is for everything: past webhookTimeout, a request under Ignore would go through.
	answerWithin = webhookTimeout - 3*time.Second
	// maxOpenCalls is low because each takes one of the API server's fairness seats from other users.
	maxOpenCalls = 32
)

// gate answers admission.
type gate struct {
	*cluster
	synced    chan struct{}
	openCalls *semaphore.Weighted
}

func newGate(c *cluster) *gate {
	return &gate{cluster: c, synced: make(chan struct{}), openCalls: semaphore.NewWeighted(maxOpenCalls)}
}

// Start is called once the cache has synced. The webhook server starts before that.
func (g *gate) Start(context.Context) error {
	close(g.synced)
	return nil
}

// NeedLeaderElection is false, since every replica answers.
func (*gate) NeedLeaderElection() bool { return false }

func (g *gate) ready(*http.Request) error {
	select {
	case <-g.synced:
		return nil
	default:
		return errStarting
	}
}

var errStarting = errors.New("the operator is still reading Hooks and runs")

// route is which door of which Hook the API server has called.
type route struct {
	door       door
	hook       string
	uid        types.UID
	generation int64
}

func routeOf(r *http.Request) (route, bool) {
	generation, err := strconv.ParseInt(r.PathValue("generation"), 10, 64)
	return route{door(r.PathValue("door")), r.PathValue("name"), types.UID(r.PathValue("uid")), generation}, err == nil
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to, ok := routeOf(r)
	if !ok {
		http.NotFound(w, r)
		return
	}
	(&webhook.Webhook{Handler: webhook.HandlerFunc(func(ctx context.Context, review webhook.Request) webhook.Response {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		req := &request{gate: g, review: review, door: to.door, resource: review.Resource.Resource, arrived: time.Now(), patient: g.patient(review.UserInfo.Username), namespaces: map[string]namespace{}}
		response, err := req.admit(ctx, to)
		if err != nil {
			response = req.troubled(ctx, to.hook, err)
		}
		return response.WithWarnings(req.warnings...)
	})}).ServeHTTP(w, r)
}

// request is one call from the API server.
type request struct {
	*gate
	review webhook.Request
	door   door
	// resource is the plural of the guarded kind.
	resource string
	arrived  time.Time
	patient  bool

	// guard is the Hook whose webhook was called. guards are all Hooks of its kind, since they share one run.
	guard  *guard
	guards []*guard

	// deletion is the delete of a namespace or CRD that the request is part of, if any.
	deletion *deletion

	namespaces map[string]namespace
	warnings   []string
	// nearMiss is added to the message for a held request.
	nearMiss string
}

// load reads the Hooks, and reports whether the one that was called is still in effect.
func (r *request) load(ctx context.Context, to route) (bool, error) {
	select {
	case <-r.synced:
	case <-ctx.Done():
		return false, errStarting
	}
	if installation, err := admission.ReadInstallation(ctx, r.client); err != nil || installation.Disarmed != "" {
		return false, client.IgnoreNotFound(err)
	}
	err := r.loadGuards(ctx, to)
	return err == nil && r.guard != nil, err
}

func (r *request) admit(ctx context.Context, to route) (webhook.Response, error) {
	if armed, err := r.load(ctx, to); !armed {
		return allow(), err
	}
	switch r.door {
	case createDoor, updateDoor, scaleDoor:
		return r.admitWrite(ctx)
	case deleteDoor, evictionDoor, namespaceDoor, crdDoor:
		return r.admitDelete(ctx)
	case selectionDoor, scaleSelectionDoor:
		return r.admitSelection(ctx)
	case namespaceSelectionDoor:
		return r.admitNamespaceSelection(ctx)
	case pauseDoor:
		return r.pauseInWrite(ctx)
	case finalizerDoor:
		return r.addFinalizers(ctx)
	}
	return webhook.Response{}, fmt.Errorf("this replica does not know door %q, so it must be older than the leader", r.door)
}

// loadGuards leaves r.guard nil if the Hook is gone or can hold nothing, and its webhook about to follow.
func (r *request) loadGuards(ctx context.Context, to route) error {
	var hook v1alpha1.Hook
	var list v1alpha1.HookList
	err := r.client.Get(ctx, client.ObjectKey{Name: to.hook}, &hook)
	if err == nil && hook.UID == to.uid && hook.Generation >= to.generation {
		err = r.client.List(ctx, &list, client.MatchingFields{byKind: kindOf(&hook).String()}, client.UnsafeDisableDeepCopy)
	} else if err = r.live.Get(ctx, client.ObjectKey{Name: to.hook}, &hook); apierrors.IsNotFound(err) {
		return nil
	} else if err == nil {
		err = r.live.List(ctx, &list) // the cache is behind, perhaps on other Hooks too
	}
	if err != nil {
		return fmt.Errorf("reading Hooks: %w", err)
	}
	i := slices.IndexFunc(list.Items, func(hook v1alpha1.Hook) bool { return hook.Name == to.hook })
	if i < 0 {
		return nil
	}
	called := guardOf(&list.Items[i])
	for i := range list.Items {
		g := guardOf(&list.Items[i])
		if g.kind != called.kind {
			continue
		}
		problem := g.unusable
		if problem == nil && g.pauses {
			if _, problem, err = r.switchFor(ctx, g); err != nil {
				r.guard = called // whose failure policy applies to this error
				return err
			}
		}
		if problem == nil {
			if r.guards = append(r.guards, g); g.Name == to.hook {
				r.guard = g
			}
		}
	}
	slices.SortFunc(r.guards, func(a, b *guard) int { return byOrder(a.RunHook, b.RunHook) })
	return nil
}
