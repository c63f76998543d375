// Package routes turns all Hooks into webhooks, and has the admission policy that protects runs. It has no client.
//
// A Hook becomes one term for each route that it needs. Terms that agree in route, failure policy, resource and
// namespaceSelector share a webhook, whose match condition is true if any of them is. So a request that no Hook selects
// never reaches the operator, and one that many select is one call.
package routes

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
)

// Timeout is how long the API server waits for an answer.
const Timeout = 15 * time.Second

// Route is a kind of request by which an event can reach a selected object. Each has webhooks of its own.
type Route string

// The routes that only check a request.
const (
	Create          Route = "create"
	Update          Route = "update"
	Scale           Route = "scale"
	Delete          Route = "delete"
	Evict           Route = "evict"
	DeleteNamespace Route = "delete-namespace"
	DeleteCRD       Route = "delete-crd"
	// These three get the writes that could change whether a Hook selects an object.
	Select          Route = "select"
	SelectScale     Route = "select-scale"
	SelectNamespace Route = "select-namespace"
	// Release gets the writes with which a release begins. ReleaseProgress gets Helm's notes on a release under way,
	// and the dry runs of GitOps controllers.
	Release         Route = "release"
	ReleaseProgress Route = "release-progress"
)

// The routes that change the object.
const (
	Pause     Route = "pause"
	Finalizer Route = "finalizer"
)

// PolicyAt is what an outage or an internal error means for the requests that hook needs on a route.
func PolicyAt(hook *match.Hook, route Route) v1alpha1.FailurePolicy {
	holdsWrites := hook.On(v1alpha1.BeforeCreate) || hook.OnAny(change.IsUpdate)
	switch {
	case hook.Audit, route == Finalizer: // the object controller can add a finalizer later
		return v1alpha1.FailurePolicyIgnore
	case route == ReleaseProgress: // Helm must be able to note that it has failed, or its release would be stuck
		return v1alpha1.FailurePolicyIgnore
	case route == Create, route == Update, route == Scale, route == Pause && holdsWrites:
		return hook.Spec.FailurePolicyFor(v1alpha1.BeforeUpdate) // all events but BeforeDelete have the same
	}
	return hook.FailurePolicy
}

// Pattern is what the paths of all Addresses match.
const Pattern = "/hooks/{route}/{policy}/{revision}"

// Address is what a webhook's path tells the handler.
type Address struct {
	Route Route
	// Policy is the webhook's failure policy. The call answers for the Hooks that have it.
	Policy v1alpha1.FailurePolicy
	// Local is set if the call answers for LocalHooks. They have webhooks of their own, so that they cannot delay a Hook.
	Local bool
	// Revision lets a replica tell that its cache is behind the webhook.
	Revision uint64
}

const localPrefix = "local-"

func (a Address) name() string {
	if a.Local {
		return localPrefix + string(a.Route)
	}
	return string(a.Route)
}

// path is in lower case, as that of a Service must be.
func (a Address) path() string {
	return strings.ToLower(fmt.Sprintf("/hooks/%s/%s/%d", a.name(), a.Policy, a.Revision))
}

// AddressOf reads the path of a request that matches Pattern.
func AddressOf(r *http.Request) (Address, error) {
	revision, err := strconv.ParseUint(r.PathValue("revision"), 10, 64)
	route, local := strings.CutPrefix(r.PathValue("route"), localPrefix)
	address := Address{Route(route), v1alpha1.FailurePolicyFail, local, revision}
	if strings.EqualFold(r.PathValue("policy"), string(v1alpha1.FailurePolicyIgnore)) {
		address.Policy = v1alpha1.FailurePolicyIgnore
	}
	return address, err
}
