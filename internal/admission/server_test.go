package admission

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// configured stands for a cache whose validating configuration has one webhook.
type configured struct {
	client.Reader
	config admissionv1.WebhookClientConfig
}

func (c configured) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if validating, ok := into.(*admissionv1.ValidatingWebhookConfiguration); ok {
		validating.Webhooks = []admissionv1.ValidatingWebhook{{ClientConfig: c.config}}
	}
	return nil
}

func TestOnlyASealedOrConfiguredPathIsAdmitted(t *testing.T) {
	serverWith := func(key string) *Server {
		s := &Server{Certificates: &Certificates{}}
		s.Certificates.key.Store(new([]byte(key)))
		s.floor.Store(200)
		return s
	}
	s := serverWith("ours")
	current, retired := s.seal(200, "/pause"), s.seal(100, "/pause")
	for name, tc := range map[string]struct {
		path, inUse string
		want        bool
	}{
		"the present seal":                     {current, current, true},
		"a new leader's, before the cache":     {s.seal(300, "/pause"), current, true},
		"an earlier leader's":                  {retired, current, false},
		"that of a leader with a slow clock":   {retired, retired, true},
		"no seal":                              {"/pause", current, false},
		"no seal, as an older release left it": {"/pause", "/pause", true},
		"the seal of another path":             {current[:len(current)-len("pause")] + "report", current, false},
		"a retired seal with a later time":     {"/as/300" + retired[len("/as/100"):], current, false},
		"a seal by another key":                {serverWith("theirs").seal(200, "/pause"), current, false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, url := range []string{"https://localhost:9443", "https://interlock.platform.svc"} {
				s.cache = configured{config: Endpoint{URL: url}.At(tc.inUse)}
				NewWithT(t).Expect(s.admits(t.Context(), tc.path)).To(Equal(tc.want), url)
			}
		})
	}
}

func TestAServiceIsCalledByReference(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Endpoint{URL: "https://interlock.platform.svc:9443"}.At("/pause").Service).
		To(Equal(&admissionv1.ServiceReference{Namespace: "platform", Name: "interlock", Path: new("/pause"), Port: new(int32(9443))}))
	g.Expect(Endpoint{URL: "https://interlock.platform.svc"}.At("/pause").Service.Port).To(HaveValue(BeEquivalentTo(443)))
	g.Expect(Endpoint{URL: "https://interlock.example.com"}.At("/pause").URL).To(HaveValue(Equal("https://interlock.example.com/pause")))
}
