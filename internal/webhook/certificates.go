// Package webhook keeps what the API server needs to call Interlock: certificates and webhook configuration.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// SecretName is that of the Secret which all replicas share.
	SecretName = "interlock-webhook-tls"
	// The Secret holds the newest certificate and the one before it, each followed by its CA.
	newestCert, newestKey     = corev1.TLSCertKey, corev1.TLSPrivateKeyKey
	previousCert, previousKey = "previous.crt", "previous.key"
	// fingerprintKey is never rotated, since stored fingerprints depend on it.
	fingerprintKey = "fingerprint.key"

	// backdating is how much of MaxAge client-go spends in the past, against clock skew.
	backdating = time.Hour
)

// Certificates keeps the webhook's certificates in a Secret that all replicas share, and rotates them with no outage:
// the next is issued and trusted when half of the lifetime is left, and served only when a quarter is.
type Certificates struct {
	// Client must not be cached.
	Client    client.Client
	Namespace string
	Host      string
	Lifetime  time.Duration

	current atomic.Pointer[keyring]
	key     atomic.Pointer[[]byte]

	mu        sync.Mutex
	observers []func()
}

// keyring is the usable part of the Secret, oldest first.
type keyring []tls.Certificate

// GetCertificate is for a tls.Config. Sync must have succeeded once.
func (c *Certificates) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.current.Load().serving(time.Now(), c.Lifetime), nil
}

// Bundle returns the CAs that the API server must trust. Sync must have succeeded once.
func (c *Certificates) Bundle() []byte {
	return c.current.Load().bundle()
}

// Fingerprint is a hash of content that all replicas agree on, and that nobody else can compute or test guesses
// against. Sync must have succeeded once.
func (c *Certificates) Fingerprint(content []byte) []byte {
	mac := hmac.New(sha256.New, *c.key.Load())
	mac.Write(content)
	return mac.Sum(nil)
}

// OnRotation adds a function to call whenever Bundle changes. It must not block.
func (c *Certificates) OnRotation(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observers = append(c.observers, f)
}

func (c *Certificates) rotated() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.observers {
		f()
	}
}

// Start syncs until ctx ends.
func (c *Certificates) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := c.Sync(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot sync the webhook's certificates; the last ones stay in use")
		}
	}, min(c.Lifetime/20, 10*time.Second))
	return nil
}

// NeedLeaderElection is false, since every replica serves.
func (*Certificates) NeedLeaderElection() bool { return false }

// Sync loads the Secret, and issues a certificate if one is due. Of replicas that race, all take the winner's.
func (c *Certificates) Sync(ctx context.Context) error {
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: SecretName}}
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := c.replenish(ctx, secret); err != nil {
			return err
		}
		c.key.Store(new(secret.Data[fingerprintKey]))
		ring := c.parse(secret)
		if len(ring) == 0 {
			return fmt.Errorf("no certificate can be issued for host %q", c.Host)
		}
		if old := c.current.Swap(&ring); old != nil && !bytes.Equal(old.bundle(), ring.bundle()) {
			c.rotated()
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("keeping certificates in Secret %s/%s: %w", c.Namespace, SecretName, err)
	}
	return nil
}

// replenish stores what the Secret lacks.
func (c *Certificates) replenish(ctx context.Context, secret *corev1.Secret) error {
	due, key := c.parse(secret).due(time.Now(), c.Lifetime), secret.Data[fingerprintKey]
	if !due && len(key) > 0 {
		return nil
	}
	if due {
		cert, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: c.Host, MaxAge: backdating + c.Lifetime})
		if err != nil {
			return err
		}
		secret.Data = map[string][]byte{
			newestCert: cert, newestKey: key,
			previousCert: secret.Data[newestCert], previousKey: secret.Data[newestKey],
		}
	}
	if len(key) == 0 {
		key = []byte(rand.Text())
	}
	secret.Data[fingerprintKey] = key
	if secret.ResourceVersion == "" {
		return c.Client.Create(ctx, secret)
	}
	return c.Client.Update(ctx, secret)
}

// parse leaves out what is damaged or for another host, so that Sync replaces it.
func (c *Certificates) parse(secret *corev1.Secret) keyring {
	var ring keyring
	for _, keys := range [][2]string{{previousCert, previousKey}, {newestCert, newestKey}} {
		if pair, err := tls.X509KeyPair(secret.Data[keys[0]], secret.Data[keys[1]]); err == nil && pair.Leaf.VerifyHostname(c.Host) == nil {
			ring = append(ring, pair)
		}
	}
	return ring
}

func (r keyring) due(now time.Time, lifetime time.Duration) bool {
	return len(r) == 0 || r[len(r)-1].Leaf.NotAfter.Sub(now) < lifetime/2
}

func (r keyring) serving(now time.Time, lifetime time.Duration) *tls.Certificate {
	if r[0].Leaf.NotAfter.Sub(now) > lifetime/4 {
		return &r[0]
	}
	return &r[len(r)-1]
}

func (r keyring) bundle() []byte {
	var bundle []byte
	for _, pair := range r {
		ca := pair.Certificate[len(pair.Certificate)-1]
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: ca})...)
	}
	return bundle
}

// Expiry returns when the last CA of a bundle expires, and whether an operator that works would have issued the next by now.
func Expiry(bundle []byte, now time.Time) (expiry time.Time, overdue bool, err error) {
	authorities, err := certutil.ParseCertsPEM(bundle)
	if err != nil {
		return time.Time{}, false, err
	}
	newest := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	lifetime := newest.NotAfter.Sub(newest.NotBefore) - backdating
	return newest.NotAfter, newest.NotAfter.Sub(now) < lifetime/4, nil
}
