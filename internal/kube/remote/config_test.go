package remote

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}, {name: unused, user: {exec: {command: none}}}]
`, cluster, user)
}

func TestRefusals(t *testing.T) {
	const server = "server: 'https://cluster.invalid'"
	file := filepath.Join(t.TempDir(), "absent")
	good := kubeconfig(server, "token: hunter2")
	for want, data := range map[string]string{
		"has exec, but":                  kubeconfig(server, "token: hunter2, exec: {command: "+file+"}"),
		"has auth-provider, but":         kubeconfig(server, "auth-provider: {name: oidc}"),
		"has tokenFile, but":             kubeconfig(server, "tokenFile: "+file),
		"has client-certificate, but":    kubeconfig(server, "client-certificate: "+file),
		"has client-key, but":            kubeconfig(server, "client-key: "+file),
		"has certificate-authority, but": kubeconfig(server+", certificate-authority: "+file, ""),
		"server is not":                  kubeconfig("", ""),
		"proxy-url is not":               kubeconfig(server+", proxy-url: 'ftp://me:hunter2@proxy.invalid'", ""),
		"none of its contexts":           "",
		"none of its clusters":           strings.Replace(good, "cluster: c", "cluster: d", 1),
		"none of its users":              strings.Replace(good, "user: u", "user: v", 1),
		"not valid YAML or JSON":         "hunter2",
		"the limit is 1048576":           good + strings.Repeat("#", 1<<20),
		"its aliases expand too far":     good + "\nx: &a " + strings.Repeat("hunter2", 10_000) + "\ny: [" + strings.Repeat("*a,", 300) + "]",
	} {
		t.Run(want, func(t *testing.T) {
			NewWithT(t).Expect(Config([]byte(data))).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))))
		})
	}
}

func TestInlineCredentialsAreUsed(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), " as ", r.Header.Get("Impersonate-User"))
	}))
	t.Cleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	plain := kubeconfig(fmt.Sprintf("server: %q, certificate-authority-data: %s", server.URL, ca), "token: hunter2, as: reader")
	for _, data := range []string{plain, "\ufeff# saved on Windows\r\n" + strings.ReplaceAll(plain, "\n", "\r\n")} {
		config, err := Config([]byte(data))
		g.Expect(err).NotTo(HaveOccurred())
		client, err := rest.HTTPClientFor(config)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(client.Get(config.Host)).To(HaveHTTPBody("Bearer hunter2 as reader")) //nolint:bodyclose // the matcher closes it
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func (e endless) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: io.NopCloser(e)}, nil
}

func TestAnEndlessResponseIsCutOff(t *testing.T) {
	g := NewWithT(t)
	config, err := Config([]byte(kubeconfig("server: 'https://cluster.invalid'", "")))
	g.Expect(err).NotTo(HaveOccurred())
	response, err := config.WrapTransport(endless{}).RoundTrip(nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	n, err := io.Copy(io.Discard, response.Body)
	g.Expect(err).To(HaveOccurred())
	g.Expect(n).To(BeEquivalentTo(maxResponseBytes))
}
