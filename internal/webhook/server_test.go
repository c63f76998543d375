package webhook

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// configured stands for a cache whose validating configuration has one webhook.
type configured struct {
	client.Reader
	mu     sync.Mutex
	config admissionv1.WebhookClientConfig
}

func (c *configured) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if validating, ok := into.(*admissionv1.ValidatingWebhookConfiguration); ok {
		validating.Webhooks = []admissionv1.ValidatingWebhook{{ClientConfig: c.config}}
	}
	return nil
}

func certificatesWith(key string) *Certificates {
	c := &Certificates{}
	c.key.Store(new([]byte(key)))
	c.current.Store(&keyring{})
	return c
}

func TestOnlyASignedPathIsAdmitted(t *testing.T) {
	serverWith := func(key string) *Server {
		s := newServer(nil, certificatesWith(key))
		s.minEpoch.Store(200)
		close(s.started)
		return s
	}
	s := serverWith("ours")
	current, retired := s.sign(200, "/pause"), s.sign(100, "/pause")
	for name, tc := range map[string]struct {
		path, inUse string
		want        bool
	}{
		"the present signature":                 {current, current, true},
		"a new leader's, before the cache":      {s.sign(300, "/pause"), current, true},
		"an earlier leader's":                   {retired, current, false},
		"that of a leader with a slow clock":    {retired, retired, true},
		"no signature":                          {"/pause", current, false},
		"no signature, though it is configured": {"/pause", "/pause", false},
		"the signature of another path":         {current[:len(current)-len("pause")] + "report", current, false},
		"a retired signature with a later time": {"/as/300" + retired[len("/as/100"):], current, false},
		"a signature by another key":            {serverWith("theirs").sign(200, "/pause"), current, false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, url := range []string{"https://localhost:9443", "https://interlock.platform.svc"} {
				s.cache = &configured{config: Endpoint{URL: url}.At(tc.inUse)}
				NewWithT(t).Expect(s.admits(t.Context(), tc.path)).To(Equal(tc.want), url)
			}
		})
	}
}

func TestAPathThatAnErrorHasShownIsSoonRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cache := NewWithT(t), &configured{}
		s := newServer(cache, certificatesWith("ours"))
		publish := func() string {
			cache.mu.Lock()
			defer cache.mu.Unlock()
			cache.config = s.Endpoint().At("/pause")
			return pathOf(cache.config)
		}
		ofAnEarlierLeader, shown := s.sign(100, "/pause"), publish()
		early := make(chan bool)
		go func() { early <- s.admits(t.Context(), ofAnEarlierLeader) }()
		synctest.Wait()
		go func() { _ = s.Start(t.Context()) }()
		g.Expect(<-early).To(BeFalse(), "a call that came before the cache had synced")

		time.Sleep(renewPathsAfter - time.Second)
		g.Expect(publish()).To(Equal(shown), "nothing is written in between")
		time.Sleep(2 * time.Second)
		next := publish()
		g.Expect(s.admits(t.Context(), shown)).To(BeTrue(), "an API server may not know the next yet")
		time.Sleep(2 * retireAfter)
		g.Expect(s.admits(t.Context(), shown)).To(BeFalse())
		g.Expect(s.admits(t.Context(), next)).To(BeTrue())
	})
}

func TestAServiceIsCalledByReference(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Endpoint{URL: "https://interlock.platform.svc:9443"}.At("/pause").Service).
		To(Equal(&admissionv1.ServiceReference{Namespace: "platform", Name: "interlock", Path: new("/pause"), Port: new(int32(9443))}))
	g.Expect(Endpoint{URL: "https://interlock.platform.svc"}.At("/pause").Service.Port).To(HaveValue(BeEquivalentTo(443)))
	g.Expect(Endpoint{URL: "https://interlock.example.com"}.At("/pause").URL).To(HaveValue(Equal("https://interlock.example.com/pause")))
}
