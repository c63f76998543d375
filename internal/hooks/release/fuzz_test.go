package release

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An error that quoted a record could show the data of a Secret, so each must be one of these.
const plainErrors = `^(it (has more than \d+ objects|unpacks to more than \d+ MiB|does not unpack to the JSON of a release)` +
	`|its manifest (would take|and hooks have) more than [ ,\w]+` +
	`|an object in its (manifest|hooks) has no kind, or a name that is too long` +
	`|document \d+ of its manifest, or of a hook, is not the YAML of an object, or has too many aliases)$`

func expectMembersOrPlainError(t *testing.T, record *unstructured.Unstructured) {
	g := NewWithT(t)
	m, err := read(record)
	if err != nil {
		g.Expect(err.Error()).To(MatchRegexp(plainErrors))
		return
	}
	for _, member := range m.Members() {
		g.Expect(member.Kind).NotTo(BeEmpty())
		g.Expect(member.Object.GetName()+member.Object.GetGenerateName()).NotTo(BeEmpty(), "it would cover a write under any name")
		clusterScoped := member.Namespace == ""
		g.Expect(clusterScoped).To(Equal(member.Kind == "ClusterRole"), "the namespace of %s", member.ID)
		g.Expect(m.find(member.Object)).To(ContainElement(HaveField("Object", BeIdenticalTo(member.Object))), "a write of %s", member.ID)
	}
}

func FuzzAManifestGivesMembersThatCanBeFound(f *testing.F) {
	f.Add(configMap("a", "k: v")+secret("k: aHVudGVyMg=="), "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}")
	f.Add("kind: List\nitems: [{kind: ClusterRole, metadata: {name: a, namespace: b}}]\n--- # next\n", "a: &a [*a]")
	f.Add("{kind: A, metadata: {}}", "{kind: A, metadata}")
	f.Fuzz(func(t *testing.T, manifest, hook string) {
		expectMembersOrPlainError(t, recordOf(manifest, "pre-upgrade", hook))
	})
}

func FuzzARecordIsReadOrRefusedWithoutAQuote(f *testing.F) {
	f.Add(`{"manifest": "kind: Pod", "hooks": [{"manifest": "kind: Job", "events": ["pre-install"]}], "chart": {"metadata": {"name": "web", "version": "1"}}}`)
	f.Add(`{"hooks": [null], "config": {"password": "hunter2"`)
	f.Fuzz(func(t *testing.T, unpacked string) { expectMembersOrPlainError(t, secretWith(unpacked)) })
}

func FuzzARecordsNameGivesItsRevision(f *testing.F) {
	f.Add("web", 1)
	f.Add("web.v2.v", 10)
	f.Fuzz(func(t *testing.T, release string, number int) {
		record := &unstructured.Unstructured{}
		record.SetName(RecordName(release, strconv.Itoa(number)))
		NewWithT(t).Expect(RevisionOf(record)).To(Equal(Revision{Release: release, Number: number}))
	})
}
