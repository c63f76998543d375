package harness

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/claim"
)

// The claims of docs/reference/security.md, tried by bob, who may do anything in his own namespace and nothing outside it.

// Write applies a manifest as u, and returns the object.
func (u User) Write(manifest string) Object {
	u.scenario.T.Helper()
	u.scenario.Expect(u.KubectlWithInput(manifest, "apply --server-side -f -")).To(ExitZero())
	return u.scenario.Live(u.scenario.Parse(manifest))
}

func (s *Scenario) LetBobWriteHisKinds() {
	s.T.Helper()
	s.Grant(s.NS, `{apiGroups: [$NS.example.com], resources: ["*"], verbs: ["*"]}`, "bob")
}

// CallWebhook posts straight to the operator, and returns the status code.
func (s *Scenario) CallWebhook(url, body string) int {
	s.T.Helper()
	caller := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := caller.Post(url, "application/json", strings.NewReader(body))
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

// WithRecord is the metadata of a paused object whose record says whatever the arguments do.
func WithRecord(name, about, heldSwitch, holder string) string {
	return fmt.Sprintf(`metadata: {name: %s, namespace: $NS, labels: {%s: "true"}, annotations: {%s: '{"version":1,"object":%s,
		"switches":[{%s,"unowned":true,"holders":[{"holder":"%s","root":%[4]s,"since":null}]}]}'}}`, name, claim.Label, claim.Annotation, about, heldSwitch, holder)
}

func RecordID(kind, namespace, name string) string {
	return fmt.Sprintf(`{"group":"$NS.example.com","kind":%q,"namespace":%q,"name":%q}`, kind, namespace, name)
}
