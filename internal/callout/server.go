package callout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Server is [Secrets.Endpoint] for a server with credentials, which are read anew. No error quotes them.
func (s Secrets) Server(ctx context.Context, spec *v1alpha1.Server) (*Endpoint, error) {
	subscriber := spec.HTTPSubscriber
	if from := spec.CABundleFrom; from != nil {
		values, err := s.entries(ctx, from.Kind, from.SourceReference, cmp.Or(from.Key, "ca.crt"))
		if err != nil {
			return nil, fmt.Errorf("caBundleFrom: %w", err)
		}
		subscriber.CABundle = []byte(values[0])
	}
	e, err := s.Endpoint(ctx, &subscriber)
	if err != nil {
		return nil, err
	}
	if e.authorization, err = s.authorization(ctx, spec); err != nil {
		return nil, err
	}
	if spec.ClientCertificate != nil {
		if e.client, err = s.withCertificate(ctx, e.client, spec.ClientCertificate); err != nil {
			return nil, fmt.Errorf("clientCertificate: %w", err)
		}
	}
	if spec.Timeout != nil {
		timed := *e.client
		timed.Timeout, e.client = spec.Timeout.Duration, &timed
	}
	return e, nil
}

// authorization returns the value of that header, or nothing.
func (s Secrets) authorization(ctx context.Context, spec *v1alpha1.Server) (string, error) {
	if ref := spec.BasicAuth; ref != nil {
		values, err := s.entries(ctx, "Secret", ref.SourceReference, cmp.Or(ref.UsernameKey, corev1.BasicAuthUsernameKey), cmp.Or(ref.PasswordKey, corev1.BasicAuthPasswordKey))
		if err != nil {
			return "", fmt.Errorf("basicAuth: %w", err)
		}
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(values[0]+":"+values[1])), nil
	}
	ref := spec.BearerToken
	if ref == nil {
		return "", nil
	}
	values, err := s.entries(ctx, "Secret", ref.SourceReference, cmp.Or(ref.Key, "token"))
	if err != nil {
		return "", fmt.Errorf("bearerToken: %w", err)
	} else if strings.ContainsFunc(values[0], unicode.IsControl) {
		return "", fmt.Errorf("bearerToken: the token in Secret %s has a line break or another control character; store it on one line", ref.Name)
	}
	return cmp.Or(ref.Scheme, "Bearer") + " " + values[0], nil
}

// certified is the key of a client that withCertificate has made of another.
type certified struct {
	base *http.Client
	pair [sha256.Size]byte
}

func (s Secrets) withCertificate(ctx context.Context, base *http.Client, ref *v1alpha1.ClientCertificate) (*http.Client, error) {
	values, err := s.entries(ctx, "Secret", ref.SourceReference, cmp.Or(ref.CertKey, corev1.TLSCertKey), cmp.Or(ref.PrivateKeyKey, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, err
	}
	key := certified{base, sha256.Sum256([]byte(values[0] + values[1]))}
	if known, ok := clients.Get(key); ok {
		return known.(*http.Client), nil
	}
	pair, err := tls.X509KeyPair([]byte(values[0]), []byte(values[1]))
	if err != nil { // which may quote a part of the Secret
		return nil, fmt.Errorf("the entries of Secret %s must hold a PEM certificate and its private key", ref.Name)
	}
	made, transport := *base, base.Transport.(*http.Transport).Clone()
	transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, &tls.Config{})
	transport.TLSClientConfig.Certificates, made.Transport = []tls.Certificate{pair}, transport
	clients.Add(key, &made)
	return &made, nil
}

// unreadError is an [ErrUnread] in its own words.
type unreadError struct{ error }

func (unreadError) Is(target error) bool { return target == ErrUnread }

// entries reads those keys of a Secret or a ConfigMap, without the line break that a file ends in.
func (s Secrets) entries(ctx context.Context, kind string, ref v1alpha1.SourceReference, keys ...string) (values []string, _ error) {
	name := client.ObjectKey{Namespace: cmp.Or(ref.Namespace, s.Namespace), Name: ref.Name}
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	var source client.Object = &secret
	if kind == "ConfigMap" {
		source = &configMap
	}
	switch err := s.Live.Get(ctx, name, source); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no %s %s; create it", kind, name)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("the operator may not get %s %s; give it that right with a Role in %s", kind, name, name.Namespace)
	case err != nil:
		return nil, unreadError{fmt.Errorf("reading %s %s: %w", kind, name, err)}
	}
	for _, key := range keys {
		values = append(values, strings.TrimRight(cmp.Or(string(secret.Data[key]), configMap.Data[key]), "\r\n"))
	}
	if i := slices.Index(values, ""); i >= 0 {
		return nil, fmt.Errorf("%s %s has nothing under the key %q; add it, or name another key", kind, name, keys[i])
	}
	return values, nil
}
