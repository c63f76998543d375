package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/install"
)

const (
	// FieldManager is the name under which the operator writes.
	FieldManager = "interlock"

	// enforcerDisabled keeps AKS from adding to each webhook's namespaceSelector. We would take that out again, without end.
	enforcerDisabled = "admissions.enforcer/disabled"

	// proofLasts is how long webhooks that have not changed go without another probe.
	proofLasts = 30 * time.Second
)

// Share is one feature's part of a webhook configuration. Each is applied under a field manager of its own.
type Share struct {
	name, manager string
	kind          string
}

const validatingKind, mutatingKind = "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"

// The shares.
var (
	HooksValidating = Share{"hooks", FieldManager, validatingKind}
	HooksMutating   = Share{"hooks-mutating", FieldManager + "-hooks", mutatingKind}
	PauseMutating   = Share{"pause", FieldManager + "-pause", mutatingKind}
	ReportMutating  = Share{"report", FieldManager + "-report", mutatingKind}
)

// Publisher writes all of Interlock's admission configuration, on the leader. It writes only what has changed, and
// nothing while Interlock is disarmed. Each Share must have one caller at a time.
type Publisher struct {
	// client reads from the cache.
	client client.Client
	live   client.Reader
	clock  clock.PassiveClock
	server *Server

	mu      sync.Mutex
	applied map[appliedKey]*applied
}

type appliedKey struct{ kind, manager string }

// applied is the last write of one field manager to one object.
type applied struct {
	hash       [sha256.Size]byte
	uid        types.UID
	generation int64
	provedAt   time.Time
}

// NewPublisher returns a Publisher of webhooks that server answers.
func NewPublisher(cached client.Client, live client.Reader, clock clock.PassiveClock, server *Server) *Publisher {
	return &Publisher{client: cached, live: live, clock: clock, server: server, applied: map[appliedKey]*applied{}}
}

// DisarmedError means that nothing was written, since Interlock is disarmed.
type DisarmedError struct{ Note string }

func (e DisarmedError) Error() string { return "Interlock was disarmed " + e.Note }

// ProbeError means that the configuration is stored, but was not seen to work.
type ProbeError struct{ error }

// Problem turns an error of the Publisher into the reason and message of a Ready condition. It is nil if err is.
func (p *Publisher) Problem(err error) *condition.Problem {
	if disarmed, ok := errors.AsType[DisarmedError](err); ok {
		return condition.Disarmed(disarmed.Note)
	} else if err != nil {
		return condition.NotInEffect(err, p.server.WebhookURL)
	}
	return nil
}

// Publish makes webhooks the content of share, and returns once the API server is seen to call them.
func (p *Publisher) Publish(ctx context.Context, share Share, webhooks []Webhook) error {
	proof, err := newProbe(share.name, webhooks)
	if err != nil {
		return err
	}
	last, err := p.applyWebhooks(ctx, share, append(slices.Clip(webhooks), proof.webhook(p.server.Endpoint())))
	if err != nil {
		return err
	}
	return p.prove(last, func() error { return proof.await(ctx, p.client) })
}

// Withdraw removes the webhooks of share.
func (p *Publisher) Withdraw(ctx context.Context, share Share) error {
	_, err := p.applyWebhooks(ctx, share, nil)
	if _, disarmed := errors.AsType[DisarmedError](err); disarmed {
		return nil
	}
	return err
}

// PublishPolicy puts the admission policy into effect, and returns once it denies [Forge] with the words denial.
func (p *Publisher) PublishPolicy(ctx context.Context, policy *registrationv1.ValidatingAdmissionPolicy, denial string) error {
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: install.ConfigurationName, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	ofPolicy, err := p.apply(ctx, appliedKey{"ValidatingAdmissionPolicy", FieldManager}, policy)
	if err != nil {
		return err
	}
	ofBinding, err := p.apply(ctx, appliedKey{"ValidatingAdmissionPolicyBinding", FieldManager}, binding)
	if err != nil {
		return err
	}
	await := sync.OnceValue(func() error {
		return awaitDenial(ctx, "the admission policy", denial, func(ctx context.Context) error { return Forge(ctx, p.client) })
	})
	return cmp.Or(p.prove(ofPolicy, await), p.prove(ofBinding, await))
}

func (p *Publisher) prove(last *applied, probe func() error) error {
	if p.clock.Since(last.provedAt) < proofLasts {
		return nil
	}
	if err := probe(); err != nil {
		return ProbeError{err}
	}
	last.provedAt = p.clock.Now()
	return nil
}

func (p *Publisher) applyWebhooks(ctx context.Context, share Share, webhooks []Webhook) (*applied, error) {
	return p.apply(ctx, appliedKey{share.kind, share.manager}, &registrationv1.MutatingWebhookConfiguration{Webhooks: webhooks})
}

// apply writes content as an object of the key's kind, unless that is what it wrote last, and nobody has changed it since.
func (p *Publisher) apply(ctx context.Context, key appliedKey, content client.Object) (*applied, error) {
	text, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	kind := registrationv1.SchemeGroupVersion.WithKind(key.kind)
	stored, err := p.cached(ctx, kind)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(text)
	p.mu.Lock()
	last := p.applied[key]
	p.mu.Unlock()

	// Read live, and last: a stale "armed" would undo a disarm.
	installation, err := install.ReadInstallation(ctx, p.live)
	switch {
	case err != nil:
		return nil, err
	case installation.Disarmed != "":
		p.remember(key, nil)
		if stored.GetUID() != "" && strings.HasSuffix(key.kind, "WebhookConfiguration") { // one of our writes raced with the disarm
			err = install.RemoveWebhooks(ctx, p.client)
		}
		return nil, cmp.Or[error](err, DisarmedError{installation.Disarmed})
	case last != nil && last.hash == hash && last.uid == stored.GetUID() && last.generation >= stored.GetGeneration():
		return last, nil
	}

	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(text, &object.Object); err != nil {
		return nil, err
	}
	object.SetGroupVersionKind(kind)
	object.SetName(install.ConfigurationName)
	object.SetOwnerReferences([]metav1.OwnerReference{installation.Owner})
	if strings.HasSuffix(key.kind, "WebhookConfiguration") {
		object.SetAnnotations(map[string]string{enforcerDisabled: "true"})
	}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(key.manager), client.ForceOwnership); err != nil {
		return nil, fmt.Errorf("applying %s %s: %w", key.kind, install.ConfigurationName, err)
	}
	last = &applied{hash: hash, uid: object.GetUID(), generation: object.GetGeneration()}
	p.remember(key, last)
	return last, nil
}

func (p *Publisher) remember(key appliedKey, last *applied) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applied[key] = last
}

// cached returns our object of that kind, or an empty one. It must not be changed.
func (p *Publisher) cached(ctx context.Context, kind schema.GroupVersionKind) (client.Object, error) {
	object, err := p.client.Scheme().New(kind)
	if err != nil {
		return nil, err
	}
	stored := object.(client.Object)
	return stored, client.IgnoreNotFound(p.client.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, stored, client.UnsafeDisableDeepCopy))
}
