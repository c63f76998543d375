package machine_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

// signed follows the manual, not the library.
func signed(key, body string, age time.Duration) http.Header {
	at, mac := fmt.Sprint(time.Now().Add(-age).Unix()), hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("id." + at + "." + body))
	return http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {at}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
}

func TestOnlySignedAndWellFormedCallsReachTheDriver(t *testing.T) {
	const key, create = "only for examples and tests", `{"operation":"create","request":{"key":"k"}}`
	for name, tc := range map[string]struct {
		method, body string
		header       http.Header // by default, rightly signed
		want         int
	}{
		"a signed call":           {"POST", create, nil, 200},
		"a field from the future": {"POST", `{"operation":"create","request":{"key":"k","new":1}}`, nil, 200},
		"no signature":            {"POST", create, http.Header{}, 401},
		"another key":             {"POST", create, signed("other", create, 0), 401},
		"another body":            {"POST", create, signed(key, `{"operation":"list"}`, 0), 401},
		"an old signature":        {"POST", create, signed(key, create, 6*time.Minute), 401},
		"GET":                     {"GET", create, nil, 405},
		"at the limit":            {"POST", create + strings.Repeat(" ", 4<<20-len(create)), nil, 200},
		"past the limit":          {"POST", create + strings.Repeat(" ", 4<<20), nil, 413},
		"no body":                 {"POST", "", nil, 400},
		"an unknown operation":    {"POST", `{"operation":"reboot"}`, nil, 400},
		"create without a key":    {"POST", `{"operation":"create","request":{}}`, nil, 400},
		"get of nothing":          {"POST", `{"operation":"get","query":{}}`, nil, 400},
		"get by both":             {"POST", `{"operation":"get","query":{"key":"k","providerID":"p"}}`, nil, 400},
		"delete by key":           {"POST", `{"operation":"delete","query":{"key":"k"}}`, nil, 400},
	} {
		t.Run(name, func(t *testing.T) {
			g, driver := NewWithT(t), newCloud()
			handler, err := machine.NewHandler(driver, secret+"\r\n")
			g.Expect(err).NotTo(HaveOccurred())
			call, answer := httptest.NewRequest(tc.method, "/", strings.NewReader(tc.body)), httptest.NewRecorder()
			if call.Header = tc.header; tc.header == nil {
				call.Header = signed(key, tc.body, 0)
			}
			handler.ServeHTTP(answer, call)
			g.Expect(answer.Code).To(Equal(tc.want), answer.Body.String())
			_, reached := driver.byKey["k"]
			g.Expect(reached).To(Equal(tc.want == 200))
		})
	}
}

func TestABadSecretGivesNoHandlerAndNoClient(t *testing.T) {
	g := NewWithT(t)
	for _, bad := range []string{"\n", "whsec_", "whsec_not base64", "\ufeff" + secret} {
		g.Expect(machine.NewHandler(newCloud(), bad)).Error().To(MatchError(ContainSubstring("whsec_ followed by")))
		g.Expect(machine.NewClient("http://127.0.0.1", nil, bad)).Error().To(MatchError(ContainSubstring("whsec_ followed by")))
	}
}

// failing answers every call with one error, and with half a result.
type failing struct{ err error }

func (f failing) Create(context.Context, machine.Request) (machine.Instance, error) {
	return one, f.err
}
func (f failing) Get(context.Context, machine.Query) (machine.Instance, error) { return one, f.err }
func (f failing) Delete(context.Context, string) error                         { return f.err }
func (f failing) List(context.Context) ([]machine.Instance, error) {
	return []machine.Instance{one}, f.err
}

func TestErrorsCrossTheWire(t *testing.T) {
	g := NewWithT(t)
	for _, cause := range []error{errors.New("quota"), fmt.Errorf("%w: no such size", machine.ErrInvalid), fmt.Errorf("i-1: %w", machine.ErrNotFound)} {
		handler, err := machine.NewHandler(failing{cause}, "")
		g.Expect(err).NotTo(HaveOccurred())
		for operation, err := range callAll(t, clientOf(t, handler.ServeHTTP)) {
			gone := operation == "get" && errors.Is(cause, machine.ErrNotFound)
			g.Expect(errors.Is(err, machine.ErrNotFound)).To(Equal(gone), "%s: %v", operation, err)
			g.Expect(errors.Is(err, machine.ErrInvalid)).To(Equal(errors.Is(cause, machine.ErrInvalid)), "%s: %v", operation, err)
			if !gone {
				g.Expect(err).To(MatchError(ContainSubstring(cause.Error())))
			}
		}
	}
}
