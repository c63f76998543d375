package machine_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

// cannedResponse answers every call, with no network.
type cannedResponse struct {
	code int
	body []byte
}

func (c cannedResponse) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.code, Body: io.NopCloser(bytes.NewReader(c.body))}, nil
}

func FuzzADriversResponseGivesTheRightInstanceOrAnError(f *testing.F) {
	f.Add(200, []byte(`{"instance": {"providerID": "test://1", "key": "k", "state": "Running"}}`))
	f.Add(200, []byte(`{"instances": [{"providerID": "test://1", "state": "Stopped"}], "deleted": true}`))
	f.Add(200, []byte(`{"notFound": true}`))
	f.Add(404, []byte(`{"notFound": true, "deleted": true}`))
	f.Add(422, []byte(`{"error": "no such\n\u001b[2Jimage"}`))
	f.Fuzz(func(t *testing.T, code int, body []byte) {
		g := NewWithT(t)
		driver, err := machine.NewClient("http://driver.invalid", &http.Client{Transport: cannedResponse{code, body}}, "")
		g.Expect(err).NotTo(HaveOccurred())

		instances, listErr := driver.List(t.Context())
		instance, getErr := driver.Get(t.Context(), machine.Query{Key: "k"})
		if getErr == nil {
			g.Expect(instance.Key).To(Equal("k"))
			instances = append(instances, instance)
		}
		for _, instance := range instances {
			g.Expect(instance.ProviderID).NotTo(BeEmpty())
			g.Expect(instance.State).To(BeElementOf(machine.Pending, machine.Running, machine.Stopped, machine.Deleting))
		}
		for _, err := range []error{listErr, getErr, driver.Delete(t.Context(), "test://1")} {
			if err == nil || errors.Is(err, machine.ErrNotFound) {
				g.Expect(code).To(Equal(http.StatusOK), "a proxy's error must not mean that an instance is gone")
			} else {
				g.Expect(err.Error()).NotTo(MatchRegexp(`\p{Cc}`))
			}
		}
	})
}
