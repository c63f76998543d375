package console

import (
	"context"
	"errors"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

const (
	fieldOwner = "interlock-console"
	// maxRequests is how many pages and streams one user may have under way.
	maxRequests = 32
	// rightsLast is how long a list of runs goes by the same answer about a right.
	rightsLast = time.Minute
	maxRights  = 20_000
)

// user is a connection to the cluster with one person's credentials.
type user struct {
	client.WithWatch
	objects *kube.Client
	pods    corev1client.PodsGetter
	name    string
	// namespace is that of their kubeconfig, if they have one.
	namespace string

	requests chan struct{}
	rights   *cache.LRUExpireCache
}

func connect(ctx context.Context, config *rest.Config) (*user, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the API server has its own fairness
	config.WarningHandlerWithContext = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	u, scheme := &user{requests: make(chan struct{}, maxRequests), rights: cache.NewLRUExpireCache(maxRights)}, runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	if u.WithWatch, err = client.NewWithWatch(config, client.Options{HTTPClient: httpClient, Scheme: scheme, FieldOwner: fieldOwner}); err != nil {
		return nil, err
	}
	if u.objects, err = kube.NewClient(config, httpClient); err != nil {
		return nil, err
	}
	if u.pods, err = corev1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if u.name, err = kube.User(ctx, u); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *user) serve(w http.ResponseWriter, r *http.Request, p page) error {
	select {
	case u.requests <- struct{}{}:
		defer func() { <-u.requests }()
	default:
		return problem{status: http.StatusTooManyRequests, title: "Too many pages are open", cure: "Close some of the console's windows, and reload."}
	}
	if err := r.ParseForm(); err != nil {
		return badInput(err)
	}
	return p(w, r, u)
}

// may asks the API server each time.
func (u *user) may(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	return kube.May(ctx, u, right)
}

// mayLately is may for a list of thousands of runs. It remembers, and first asks for all names in all namespaces.
func (u *user) mayLately(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	everywhere := right
	everywhere.Namespace, everywhere.Name = "", ""
	for _, right := range []authorizationv1.ResourceAttributes{everywhere, right} {
		allowed, known := u.rights.Get(right)
		if !known {
			var err error
			if allowed, err = u.may(ctx, right); err != nil {
				return false, err
			}
			u.rights.Add(right, allowed, rightsLast)
		}
		if allowed.(bool) {
			return true, nil
		}
	}
	return false, nil
}

// disarmed says since when and by whom. It is empty if Interlock is armed, or the user may not read CRDs.
func (u *user) disarmed(ctx context.Context) string {
	installation, _ := install.ReadInstallation(ctx, u)
	return installation.Disarmed
}
