package harness

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// FluxName is the user name of the kustomize-controller that [sandbox.Cluster.StartFlux] runs.
const FluxName = "system:serviceaccount:flux-system:kustomize-controller"

// Kustomization makes one named web, with more fields in its spec. Flux tries again only after an hour, or when it is made to.
func (s *Scenario) Kustomization(spec string) Object {
	s.T.Helper()
	return s.Apply(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web, namespace: $NS},
		spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: web}, ` + spec + `}}`)
}

// Commit gives that Kustomization's source a new revision with these manifests, and returns the revision.
func (s *Scenario) Commit(manifests ...string) string {
	s.T.Helper()
	content := strings.ReplaceAll(s.Expand("---\n"+strings.Join(manifests, "\n---\n")), "\t", " ")
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	errHeader := files.WriteHeader(&tar.Header{Name: "all.yaml", Mode: 0o600, Size: int64(len(content))})
	_, errWrite := files.Write([]byte(content))
	s.Expect(errors.Join(errHeader, errWrite, files.Close(), zipped.Close())).To(Succeed())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
	s.T.Cleanup(server.Close)

	revision := fmt.Sprintf("main@sha1:%040d", roles.Add(1))
	s.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: web, namespace: $NS}, spec: {interval: 1h, url: "https://example.com"},
		status: {artifact: {url: %q, path: web.tar.gz, revision: %q, digest: "sha256:%x", lastUpdateTime: %q}}}`,
		server.URL, revision, sha256.Sum256(archive.Bytes()), time.Now().UTC().Format(time.RFC3339)))
	return revision
}

// AwaitApplied waits until Flux has applied all of revision.
func (s *Scenario) AwaitApplied(kustomization Object, revision string) {
	s.T.Helper()
	s.Eventually(func() (any, error) { err := s.Refresh(kustomization); return kustomization.Object["status"], err }).Should(And(
		HaveKeyWithValue("lastAppliedRevision", revision),
		HaveKeyWithValue("conditions", ContainElement(And(HaveKeyWithValue("type", "Ready"), HaveKeyWithValue("status", "True"))))))
}

// Reconcile has Flux try once, as its interval would, and waits until it has.
func (s *Scenario) Reconcile(kustomization Object) {
	s.T.Helper()
	requested := fmt.Sprint("test-", roles.Add(1))
	s.Patch(kustomization, "{metadata: {annotations: {reconcile.fluxcd.io/requestedAt: "+requested+"}}}")
	s.Eventually(func() (bool, error) {
		err := s.Refresh(kustomization)
		handled, _, _ := unstructured.NestedString(kustomization.Object, "status", "lastHandledReconcileAt")
		return handled == kustomization.GetAnnotations()["reconcile.fluxcd.io/requestedAt"], err
	}).Should(BeTrue())
}
