package subscriber

import (
	"context"
	"errors"
	"net/url"
	"regexp"

	"interlock.dev/interlock/api/v1alpha1"
)

var serviceHost = regexp.MustCompile(`^([-a-z0-9]+)\.([-a-z0-9]+)\.svc(\.cluster\.local)?$`)

// ResolveLocal holds a URL from a LocalHook's Secret to the rules of its http subscriber. It returns the IP address that
// a call to a Service must go to. Its errors have no part of the URL.
func (s *Set) ResolveLocal(ctx context.Context, namespace string, address *url.URL) (string, error) {
	spec := &v1alpha1.HTTPSubscriber{URL: address.String()}
	if host := serviceHost.FindStringSubmatch(address.Hostname()); host != nil && host[2] == namespace {
		spec.Service = &v1alpha1.ServiceReference{Namespace: namespace, Name: host[1]}
	}
	ip, err := s.localServers.resolve(ctx, spec)
	if err != nil {
		return "", errors.New("a LocalHook may not call its host; use NAME." + namespace + ".svc of a Service that has a selector and a cluster IP, " +
			"or ask an administrator to add the host to the chart's localHooks.allowedHosts")
	}
	return ip, nil
}
