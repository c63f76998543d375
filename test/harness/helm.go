package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Chart writes a chart, and returns its directory. files are by their path in it.
func (s *Scenario) Chart(files map[string]string) string {
	s.T.Helper()
	dir := s.T.TempDir()
	s.Expect(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600)).To(Succeed())
	for path, content := range files {
		s.Expect(os.MkdirAll(filepath.Join(dir, filepath.Dir(path)), 0o700)).To(Succeed())
		s.Expect(os.WriteFile(filepath.Join(dir, path), []byte(strings.ReplaceAll(s.Expand(content), "\t", " ")), 0o600)).To(Succeed())
	}
	return dir
}

// RunHelm runs Helm 3 or 4.
func (u User) RunHelm(major int, line string) Result {
	identity := u.scenario.Identities[u.Name]
	helm := identity.Helm
	if major == 3 {
		helm = identity.Helm3
	}
	return u.Run(helm, "", append([]string{"-n", "$NS"}, strings.Fields(line)...))
}

// Revisions returns the namespace's Helm records, such as "1 superseded".
func (s *Scenario) Revisions() (revisions []string) {
	s.T.Helper()
	var records corev1.SecretList
	s.Expect(s.Client.List(s.T.Context(), &records, client.InNamespace(s.NS), client.MatchingLabels{"owner": "helm"})).To(Succeed())
	for _, record := range records.Items {
		revisions = append(revisions, record.Labels["version"]+" "+record.Labels["status"])
	}
	slices.Sort(revisions)
	return revisions
}

// StoredBy returns, from the audit log, the writes of user in the namespace that the API server has accepted, such as
// "create configmaps/web". It leaves out dry runs, and writes to subresources, Events and the kinds of Flux and Interlock.
func (s *Scenario) StoredBy(user string) (writes []string) {
	s.T.Helper()
	// An event is logged just after its response, so those of earlier requests are there once this one is.
	mark := fmt.Sprint("mark-", roles.Add(1))
	s.Expect(s.Client.Get(s.T.Context(), client.ObjectKey{Namespace: s.NS, Name: mark}, &corev1.ConfigMap{})).NotTo(Succeed())
	s.Eventually(func() (marked bool, _ error) {
		events, err := s.AuditEvents()
		writes = nil
		for _, e := range events {
			ref := e.ObjectRef
			if ref == nil || ref.Namespace != s.NS || e.ResponseStatus == nil {
				continue
			}
			marked = marked || ref.Name == mark
			ours := strings.HasSuffix(ref.APIGroup, "fluxcd.io") || ref.APIGroup == "interlock.dev" || ref.Resource == "events"
			isWrite := slices.Contains([]string{"create", "update", "patch", "delete"}, e.Verb) && !strings.Contains(e.RequestURI, "dryRun")
			if e.User.Username == user && isWrite && !ours && ref.Subresource == "" && e.ResponseStatus.Code < 300 {
				writes = append(writes, e.Verb+" "+ref.Resource+"/"+ref.Name)
			}
		}
		return marked, err
	}).Should(BeTrue())
	return writes
}
