package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

// errForbiddenServer means that a LocalHook names a server that it may not call.
var errForbiddenServer = errors.New("a LocalHook may not call")

// localServers decides where LocalHooks may call. The operator's network reaches more than a tenant's.
type localServers struct {
	live client.Reader
	// allowedHosts are HOST, HOST:PORT or *.DOMAIN.
	allowedHosts []string
}

// resolve returns the IP address that a call to a Service must go to. It is empty for an allowed URL.
func (s localServers) resolve(ctx context.Context, spec *v1alpha1.HTTPSubscriber) (string, error) {
	if spec.Service == nil {
		address, err := url.Parse(spec.URL)
		if err != nil {
			return "", fmt.Errorf("%w a URL that cannot be read", errForbiddenServer)
		} else if !slices.ContainsFunc(s.allowedHosts, func(allowed string) bool { return allows(allowed, address) }) {
			return "", fmt.Errorf("%w host %s; use a Service of its namespace, or ask an administrator to add the host to the chart's localHooks.allowedHosts", errForbiddenServer, address.Host)
		}
		return "", nil
	}
	var service corev1.Service
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: spec.Service.Namespace, Name: spec.Service.Name}, &service); err != nil {
		return "", fmt.Errorf("reading its Service: %w", err)
	}
	// Each of these lets a tenant choose the address. The cluster IP is dialled, not the name, so a later edit changes nothing.
	if service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Selector) == 0 || net.ParseIP(service.Spec.ClusterIP) == nil {
		return "", fmt.Errorf("%w Service %s, which could stand for any host; use one that has a selector and a cluster IP", errForbiddenServer, service.Name)
	}
	return service.Spec.ClusterIP, nil
}

func allows(allowed string, address *url.URL) bool {
	allowed, host := strings.ToLower(allowed), strings.ToLower(address.Hostname())
	if domain, wild := strings.CutPrefix(allowed, "*."); wild {
		return strings.HasSuffix(host, "."+domain)
	}
	defaultPort := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	return allowed == host || allowed == net.JoinHostPort(host, cmp.Or(address.Port(), defaultPort))
}

// CheckAllowed says why a LocalHook may not call its server. A Service that does not exist yet is checked at each call.
func (s *Set) CheckAllowed(ctx context.Context, hook *match.Hook) error {
	if hook.Spec.HTTP == nil {
		return nil
	}
	if _, err := s.localServers.resolve(ctx, hook.Spec.HTTP); errors.Is(err, errForbiddenServer) {
		return err
	}
	return nil
}
