// Package console tests the console in Chromium, as users with different rights, on one cluster that trusts an OIDC issuer.
package console

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/oauth2-proxy/mockoidc"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/browser"
	. "interlock.dev/interlock/test/harness"
	"interlock.dev/interlock/test/level"
)

var (
	slots    = make(chan struct{}, 3)
	chromium *browser.Browser
	cluster  *ControlPlane
	operator *sandbox.Operator
	// trusted is the issuer that the API server trusts. All of the tests' servers have the certificate in serverTLS.
	trusted   *mockoidc.MockOIDC
	serverTLS *tls.Config
	caPEM     []byte
)

func TestMain(m *testing.M) {
	if !level.Selected(level.E2E) {
		return
	}
	log.SetLogger(logr.Discard())
	stdlog.SetOutput(io.Discard) // the issuers complain of each first try by Chromium, which does not know their certificate
	dir := must(os.MkdirTemp("", "interlock-console-"))
	defer os.RemoveAll(dir)
	server := httptest.NewTLSServer(nil)
	server.Close()
	serverTLS, caPEM = server.TLS, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	caFile := filepath.Join(dir, "ca.crt")
	must("", os.WriteFile(caFile, caPEM, 0o600))
	trusted = must(startIssuer())
	chromium = must(browser.Start())
	defer chromium.Stop()
	cluster = must(StartControlPlane(sandbox.Options{Controllers: true, APIServerArgs: []string{
		"--oidc-issuer-url=" + trusted.Issuer(), "--oidc-client-id=" + trusted.ClientID, "--oidc-ca-file=" + caFile,
		"--oidc-username-claim=preferred_username", "--oidc-username-prefix=-",
	}}))
	operator = must(cluster.StartOperator(context.Background()))
	RunTests(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startIssuer() (*mockoidc.MockOIDC, error) {
	issuer, err := mockoidc.NewServer(nil)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", serverTLS)
	if err != nil {
		return nil, err
	}
	return issuer, issuer.Start(listener, serverTLS)
}

type scenario struct{ *Scenario }

func shared(t *testing.T) scenario {
	t.Helper()
	WaitForSlot(t, slots)
	return scenario{NewScenario(t, cluster, operator.Log)}
}

// ui runs `interlock ui` as user, until the test ends.
func (s scenario) ui(user User) *sandbox.Console {
	s.T.Helper()
	console, err := s.Identities[user.Name].StartUI(s.T.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(console.Kill)
	return console
}

// open shows user a page of their own console.
func (s scenario) open(user User, path string) *browser.Tab {
	s.T.Helper()
	return chromium.Open(s.T, s.ui(user).URL+s.Expand(path))
}

// pathOf is the link that notifications have. It waits until the run's namespace can see the run.
func (s scenario) pathOf(run *v1alpha1.HookRun) string {
	s.T.Helper()
	s.AwaitLocalRun(run, HaveField("Status.Phase", run.Status.Phase))
	return "runs/" + run.Name + "?namespace=" + s.NS
}

// await waits until the elements that match selector show all of texts.
func (s scenario) await(tab *browser.Tab, selector string, texts ...string) {
	s.T.Helper()
	for _, text := range texts {
		s.Eventually(tab.Text).WithArguments(selector).Should(ContainSubstring(s.Expand(text)), selector)
	}
}

// answer is a response with its body.
type answer struct {
	StatusCode int
	Header     http.Header
	Body       string
}

// send makes a request with no browser, and follows no redirect. With a form it is a POST. headers are names and values in turn.
func (s scenario) send(url, form string, headers ...string) answer {
	s.T.Helper()
	method := http.MethodGet
	if form != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.Expand(url), strings.NewReader(form))
	s.Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caPEM)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.Expect(err).NotTo(HaveOccurred())
	return answer{response.StatusCode, response.Header, string(body)}
}

func status(code int, text string) OmegaMatcher {
	return And(HaveField("StatusCode", code), HaveField("Body", ContainSubstring(text)))
}
