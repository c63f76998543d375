package move

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func decodedJournal(header, entries []byte) (*journal, error) {
	var zipped bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	_, _ = zipper.Write(entries)
	_ = zipper.Close()
	j := &journal{stored: &corev1.ConfigMap{Data: map[string]string{headerKey: string(header)}, BinaryData: map[string][]byte{entriesKey: zipped.Bytes()}}}
	return j, j.decode()
}

func FuzzAJournalIsRefusedOrCanBeStoredAgain(f *testing.F) {
	const header = `{"version": 1, "id": "abc", "phase": "Copying", "roots": [{"kind": "Cluster", "name": "a"}], "user": "bob", "since": "2027-01-01T00:00:00Z"}`
	f.Add([]byte(header), []byte(`[{"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web", "version": "v1", "action": "Move", "depth": 1}]`))
	f.Add([]byte(header), []byte(`[null]`))
	f.Add([]byte(`{"version": 2}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, header, entries []byte) {
		g := NewWithT(t)
		j, err := decodedJournal(header, entries)
		if err != nil {
			g.Expect(err.Error()).To(Or(HaveSuffix("use a newer release"), HaveSuffix("restore it from a backup")))
			return
		}
		g.Expect(j.Phase).To(BeElementOf(Copying, Removing, Releasing, RollingBack))
		g.Expect(j.entries).NotTo(ContainElement(BeNil()))

		header, _ = json.Marshal(j.header)
		entries, _ = json.Marshal(j.entries)
		again, err := decodedJournal(header, entries)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(again.header)).To(Equal(header))
		g.Expect(again.entries).To(Equal(j.entries))
	})
}
