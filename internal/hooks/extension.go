package hooks

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
)

// This file makes the gate a Runtime Extension of Cluster API, whose topology controller asks until it may go on.

const (
	runtimeHooks = "hooks.runtime.cluster.x-k8s.io/v1alpha1"
	// extensionPath is followed by "discovery", or by a hook and its handler.
	extensionPath = "/extension/{name}/{uid}/{generation}/" + runtimeHooks + "/{call...}"
	extensionDoor = door("extension")

	// topologyController is the requester of these runs. Cluster API does not say who caused them.
	topologyController = "system:cluster-api:topology-controller"
	// It asks again after a quarter of the run's age, and at least this often.
	slowestAsking    = 15 * time.Second
	maxExtensionCall = 4 << 20
)

var (
	clusterKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

	clusterEvents = []v1alpha1.Event{
		v1alpha1.BeforeClusterCreate, v1alpha1.AfterControlPlaneInitialized, v1alpha1.BeforeClusterUpgrade,
		v1alpha1.BeforeControlPlaneUpgrade, v1alpha1.AfterControlPlaneUpgrade, v1alpha1.BeforeWorkersUpgrade,
		v1alpha1.AfterWorkersUpgrade, v1alpha1.AfterClusterUpgrade, v1alpha1.BeforeClusterDelete,
	}
)

func ofCluster(event v1alpha1.Event) bool { return slices.Contains(clusterEvents, event) }

// tokenOf proves that a call comes from a reader of the Hook's ExtensionConfig. It is among the settings,
// since Cluster API copies the URL into errors that tenants read.
func (c *cluster) tokenOf(hook types.UID) string {
	return hex.EncodeToString(c.Certificates.Fingerprint([]byte("extension/" + hook)))
}

func (g *gate) serveExtension(w http.ResponseWriter, req *http.Request) {
	to, ok := routeOf(req)
	var call extensionCall
	if !ok || json.NewDecoder(http.MaxBytesReader(w, req.Body, maxExtensionCall)).Decode(&call) != nil {
		http.Error(w, "this is no call of Cluster API's", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(req.Context(), answerWithin)
	defer cancel()
	r := &request{gate: g, door: extensionDoor, arrived: time.Now(), namespaces: map[string]namespace{}}
	r.review.UserInfo = authenticationv1.UserInfo{Username: topologyController}

	name, _, _ := strings.Cut(req.PathValue("call"), "/")
	event := slices.IndexFunc(clusterEvents, func(event v1alpha1.Event) bool { return handlerName(event) == name })
	var answer extensionAnswer
	switch {
	case name == "discovery": // which comes without the settings
		answer = r.discover(ctx, to)
	case !hmac.Equal([]byte(call.Settings.Token), []byte(g.tokenOf(to.uid))):
		http.Error(w, "only Cluster API may start these hooks", http.StatusForbidden)
		return
	case event < 0:
		http.NotFound(w, req)
		return
	default:
		answer = r.answerTopology(ctx, to, clusterEvents[event], call)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // a caller that has gone will ask again
}

func handlerName(event v1alpha1.Event) string { return strings.ToLower(string(event)) }

// discover takes no notice of a disarm. Cluster API keeps the answer, and this replica may not know of the rearm yet.
func (r *request) discover(ctx context.Context, to route) extensionAnswer {
	err := r.checkCached(ctx, to)
	if err == nil {
		err = r.loadGuards(ctx, to)
	}
	if err != nil {
		return extensionAnswer{Status: callFailed, Message: err.Error()}
	}
	answer := goOn
	for _, event := range clusterEvents {
		if r.guard != nil && r.guard.UID == to.uid && r.guard.on(event) {
			h := extensionHandler{Name: handlerName(event), TimeoutSeconds: int32(webhookTimeout / time.Second), FailurePolicy: r.guard.policyAt(extensionDoor)}
			h.RequestHook.APIVersion, h.RequestHook.Hook = runtimeHooks, event
			answer.Handlers = append(answer.Handlers, h)
		}
	}
	return answer
}

// checkCached fails unless the cache has the Hook that to names. Discovery comes with no token, and for any other Hook
// loadGuards would list all Hooks from the API server. Cluster API repeats a discovery that has failed, until the cache
// has caught up or the leader has deleted the ExtensionConfig of a Hook that is gone.
func (r *request) checkCached(ctx context.Context, to route) error {
	var hook v1alpha1.Hook
	err := r.client.Get(ctx, client.ObjectKey{Name: to.hook}, &hook, client.UnsafeDisableDeepCopy)
	if err != nil || hook.UID != to.uid || hook.Generation < to.generation {
		return errors.New("this replica does not know that Hook, or not yet")
	}
	return nil
}

func (r *request) answerTopology(ctx context.Context, to route, event v1alpha1.Event, call extensionCall) extensionAnswer {
	var runs []*v1alpha1.HookRun
	armed, err := r.load(ctx, to)
	if armed && r.guard.UID == to.uid && r.guard.kind == clusterKind {
		runs, err = r.runsOfCluster(ctx, event, call)
	}
	waits := event != v1alpha1.AfterControlPlaneInitialized
	response, again := allow(), slowestAsking
	switch {
	case err != nil:
		response = r.troubled(ctx, to.hook, err)
	case len(runs) > 0 && waits && !r.guard.audit:
		response, again = r.answer(runs, time.Now()), min(time.Since(runs[0].CreationTimestamp.Time)/4, again)
	}
	if response.Allowed {
		return goOn
	}
	message := strings.TrimSuffix(response.Result.Message, " Repeat the request.")
	if !waits { // only a failure makes it call again
		return extensionAnswer{Status: callFailed, Message: message}
	}
	return extensionAnswer{Status: callSucceeded, Message: message, RetryAfterSeconds: max(int32(again/time.Second), 1)}
}

// runsOfCluster returns the run that the Cluster needs, if the Hook that was called selects it. It judges the stored Cluster, not the one in the call.
func (r *request) runsOfCluster(ctx context.Context, event v1alpha1.Event, call extensionCall) ([]*v1alpha1.HookRun, error) {
	resource, err := r.objects.Resolve(ctx, clusterKind)
	if err != nil {
		return nil, err
	}
	r.resource = resource.Resource
	named := call.Cluster.Metadata
	ref := v1alpha1.ObjectReference{
		APIVersion: resource.GroupVersion().String(), Kind: resource.Kind, Resource: resource.Resource,
		Namespace: named.Namespace, Name: named.Name, UID: named.UID,
	}
	object, err := r.objects.Get(ctx, ref)
	if errors.Is(err, objects.ErrGone) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", Describe(ref), err)
	}
	// The topology controller's cache is behind. No Hook applies any more, and yet it must not act.
	if object.GetDeletionTimestamp() != nil && event != v1alpha1.BeforeClusterDelete {
		return nil, busyf("%s is being deleted", Describe(ref))
	}
	s, err := r.subjectOf(ctx, occurrence{event: event, object: object, old: object}, func(*guard) bool { return true })
	if err != nil || !r.speaksFor(s) {
		return nil, err
	}
	// A pass covers the versions, and not the generation, which Cluster API raises itself along the way.
	s.Object.Generation, s.Waiter = 0, nil
	if to := cmp.Or(call.To, call.Reached); to != "" {
		s.Change = &v1alpha1.RunChange{Versions: &v1alpha1.Versions{From: call.From, To: to}, Digest: call.From + ">" + to}
	}
	return r.joinAll(ctx, []subject{s})
}
