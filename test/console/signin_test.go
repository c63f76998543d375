package console

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/test/browser"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

// deploy renders the chart with the manual's values, and runs the console's container as a kubelet would.
// It returns the console's URL, and the operator's link to a run.
func (s scenario) deploy(issuer *mockoidc.MockOIDC) (home, runURL string) {
	s.T.Helper()
	address, err := s.ReserveAddress()
	s.Expect(err).NotTo(HaveOccurred())
	key, err := x509.MarshalPKCS8PrivateKey(serverTLS.Certificates[0].PrivateKey)
	s.Expect(err).NotTo(HaveOccurred())
	dir := s.T.TempDir()
	for name, content := range map[string][]byte{
		"values.yaml":   []byte(doctest.Read(s.T, "docs/guides/console.md").Blocks("yaml")[0]),
		"client-secret": []byte(issuer.ClientSecret + "\r\n"), "issuer-ca.crt": caPEM,
		"tls.crt": caPEM, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		s.Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	render := func(template string) string {
		rendered := s.Admin.RunHelm(4, fmt.Sprintf("template ../../charts/interlock -s templates/%s -f %s/values.yaml --set-file console.issuerCA=%[2]s/issuer-ca.crt "+
			"--set console.url=https://%s/,console.issuer=%s,console.clientID=%s,console.tlsSecretName=tls", template, dir, address, issuer.Issuer(), issuer.ClientID))
		s.Expect(rendered).To(ExitZero())
		return rendered.Output
	}
	manifests := render("console.yaml")
	s.Patch(s.Namespace(), `{metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}}`)
	s.Expect(s.Admin.KubectlWithInput(manifests, "apply --dry-run=server -f -")).To(And(ExitZero(), Not(Mention("Warning"))))
	var deployment appsv1.Deployment
	s.Expect(yaml.UnmarshalStrict([]byte(regexp.MustCompile(`(?s)apiVersion: apps/v1.*?(\n---|$)`).FindString(manifests)), &deployment)).To(Succeed())
	pod := deployment.Spec.Template.Spec
	s.Expect(pod.AutomountServiceAccountToken).To(HaveValue(BeFalse()))

	args := pod.Containers[0].Args
	for i, arg := range args {
		if flag, file, found := strings.Cut(arg, "/etc/interlock/"); found {
			s.Expect(manifests).To(ContainSubstring("path: " + file + "}"))
			args[i] = flag + filepath.Join(dir, file)
		}
	}
	console, err := s.StartConsole(s.T.Context(), address, args...)
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(console.Kill)
	s.Expect(s.send(console.URL+"healthz", "", "Host", "10.0.0.1:8080")).To(HaveField("StatusCode", http.StatusOK))
	return console.URL, regexp.MustCompile(`--run-url=([^"]*)`).FindStringSubmatch(render("operator.yaml"))[1]
}

func signIn(t *testing.T, issuer *mockoidc.MockOIDC, name, url string, groups ...string) *browser.Tab {
	t.Helper()
	issuer.QueueUser(&mockoidc.MockUser{Subject: name, PreferredUsername: name, Groups: groups})
	return chromium.Open(t, url)
}

func cookieHeader(tab *browser.Tab) string {
	var pairs []string
	for name, value := range tab.Cookies() {
		pairs = append(pairs, name+"="+value)
	}
	return strings.Join(pairs, "; ")
}

// Only this test signs in at the trusted issuer, which has one queue of users.
func TestPeopleSignInAndActAsThemselves(t *testing.T) {
	s := shared(t)
	hook, data := s.Hook("sign-off", ConfigMaps, Approval), s.Guarded("data")
	run := s.Hold(data)
	s.pathOf(run)
	home, runURL := s.deploy(trusted)
	link := strings.NewReplacer("{name}", run.Name, "{namespace}", s.NS).Replace(runURL)
	s.Expect(s.send(link, "")).To(And(status(http.StatusUnauthorized, "Sign in"), HaveField("Body", Not(ContainSubstring("bob")))))
	s.Expect(s.send(link, "", "Host", "other.example.com")).To(HaveField("StatusCode", http.StatusMisdirectedRequest))
	s.Expect(s.send(link, "", "Cookie", "__Host-interlock-token-0="+s.Identities[RobotName].Config.BearerToken)).To(HaveField("StatusCode", http.StatusUnauthorized))

	nobody := signIn(t, trusted, "erin", link)
	s.await(nobody, "body", "erin", "You may not see this")
	nobody.Follow(".session button")
	s.await(nobody, "main", "You are signed out")
	s.Expect(nobody.Cookies()).To(BeEmpty())

	// The token expires while the page is open.
	trusted.AccessTTL = 8 * time.Second
	late := signIn(t, trusted, "alice", link)
	s.await(late, "#choices", "Approve")
	trusted.AccessTTL = time.Hour
	expired := cookieHeader(late)
	s.Expect(s.send(link, "", "Cookie", expired)).To(HaveField("StatusCode", http.StatusOK))
	s.Eventually(func() answer { return s.send(link, "", "Cookie", expired) }).Should(HaveField("StatusCode", http.StatusUnauthorized))
	late.Follow("button.approve")
	s.await(late, "main", "has expired", "Nothing was decided")
	s.Expect(s.Runs(data)).To(HaveEach(HaveField("Spec.Decisions", BeEmpty())))
	trusted.QueueUser(&mockoidc.MockUser{Subject: "alice", PreferredUsername: "alice"})
	late.Follow("main .button")
	s.await(late, "#choices", "Approve")

	// A token with this many groups takes several cookies.
	tab := signIn(t, trusted, "carol", link, strings.Fields(strings.Repeat("a-group-with-a-long-name ", 250))...)
	s.await(tab, "#connection", "Live")
	s.Expect(tab.URL()).To(Equal(link))
	s.Expect(tab.Cookies()).To(HaveLen(3))
	s.Expect(tab.Eval(`() => document.cookie`)).To(BeEmpty())
	form := url.Values{"decision": {"Approve/" + hook.GetName()}, "shown": {tab.Eval(`() => document.forms.decide.shown.value`)}}.Encode()
	s.Expect(s.send(link, form, "Cookie", cookieHeader(tab), "Origin", "https://other.example.com")).To(HaveField("StatusCode", http.StatusForbidden))
	tab.Follow("button.approve")
	s.AwaitRun(data, Passed(), HaveField("Spec.Decisions", HaveExactElements(HaveField("User", "carol"))))

	tooMany := signIn(t, trusted, "carol", link, strings.Fields(strings.Repeat("a-group-with-a-long-name ", 500))...)
	s.await(tooMany, "main", "fewer groups")

	// finish goes through the issuer with no browser. It returns the callback's URL, and the cookie of the attempt.
	finish := func(next string, edit func(url.Values)) (callback, cookie string) {
		begun := s.send(home+"sign-in?next="+url.QueryEscape(next), "")
		authorize, err := url.Parse(begun.Header.Get("Location"))
		s.Expect(err).NotTo(HaveOccurred())
		query := authorize.Query()
		edit(query)
		authorize.RawQuery = query.Encode()
		cookie, _, _ = strings.Cut(begun.Header.Get("Set-Cookie"), ";")
		return s.send(authorize.String(), "").Header.Get("Location"), cookie
	}
	for next, want := range map[string]string{"/hooks?name=a": "/hooks?name=a", "//example.com": "/", `/\example.com`: "/", "https://example.com": "/", "/a/..//example.com": "/example.com"} {
		callback, cookie := finish(next, func(url.Values) {})
		s.Expect(s.send(callback, "")).To(status(http.StatusUnauthorized, "has not begun this sign-in"))
		s.Expect(s.send(callback, "", "Cookie", cookie).Header.Get("Location")).To(Equal(want))
	}
	callback, cookie := finish("/", func(query url.Values) { query.Set("nonce", "another") })
	s.Expect(s.send(callback, "", "Cookie", cookie)).To(status(http.StatusUnauthorized, "for another sign-in"))
	callback, cookie = finish("/", func(query url.Values) { query.Set("code_challenge", strings.Repeat("x", 43)) })
	s.Expect(s.send(callback, "", "Cookie", cookie)).To(status(http.StatusUnauthorized, "gives no token"))
}

func TestSignInSaysWhenTheAPIServerDoesNotTrustTheIssuer(t *testing.T) {
	s := shared(t)
	issuer, err := startIssuer()
	s.Expect(err).NotTo(HaveOccurred())
	home, _ := s.deploy(issuer)
	tab := signIn(t, issuer, "alice", home)
	s.await(tab, "main", "does not trust that issuer", "Run interlock ui")
	s.Expect(tab.Cookies()).To(BeEmpty())

	s.Expect(issuer.Server.Close()).To(Succeed())
	home, _ = s.deploy(issuer)
	tab.Go(home)
	s.await(tab, "main", "Sign-in is not available", "interlock ui")
}
