package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func secretWith(unpacked string) *unstructured.Unstructured {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(unpacked))
	_ = w.Close()
	twice := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
	return &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"release": twice}}}
}

func read(secret *unstructured.Unstructured) (*Manifest, error) {
	record, err := Decode(secret)
	if err != nil {
		return nil, err
	}
	return record.Parse("shop", func(kind schema.GroupKind) bool { return kind.Kind == "ClusterRole" })
}

// recordOf takes hooks as pairs of an event and a manifest.
func recordOf(manifest string, hooks ...string) *unstructured.Unstructured {
	var list []map[string]any
	for i := 0; i < len(hooks); i += 2 {
		list = append(list, map[string]any{"events": hooks[i : i+1], "manifest": hooks[i+1]})
	}
	content, _ := json.Marshal(map[string]any{"manifest": manifest, "hooks": list, "config": map[string]string{"password": "hunter2"}})
	return secretWith(string(content))
}

func manifestOf(t *testing.T, manifest string, hooks ...string) *Manifest {
	t.Helper()
	m, err := read(recordOf(manifest, hooks...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return m
}

func TestAManifestIsReadAsHelmReadsIt(t *testing.T) {
	m := manifestOf(t, strings.ReplaceAll(`---
# Source: empty.yaml
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: other}}
--- # a comment
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c, namespace: shop}}
`, "\n", "\r\n"), "pre-install", "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}")
	var names []string
	for _, member := range m.Members() {
		names = append(names, member.String())
	}
	NewWithT(t).Expect(names).To(Equal([]string{"ConfigMap shop/a", "ConfigMap other/b", "ClusterRole c", "Job shop/migrate-*"}))
}

func TestAnUnreadableRecordIsExplainedAndNotQuoted(t *testing.T) {
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n"
	for why, secret := range map[string]*unstructured.Unstructured{
		"not gzip in base64":           {Object: map[string]any{"data": map[string]any{"release": "hunter2"}}},
		"unpacks to more than 32 MiB":  secretWith(strings.Repeat(" ", maxUnpacked+1)),
		"the JSON of a release":        secretWith(`{"manifest": ["hunter2"]}`),
		"have more than 16 MiB":        recordOf(strings.Repeat(" ", maxManifest+1)),
		"more than 2000 objects":       recordOf(strings.Repeat(object, MaxObjects+1)),
		"has more than 2000":           secretWith(`{"hooks": [` + strings.Repeat("{},", MaxObjects) + `{}]}`),
		"document 2 of its manifest":   recordOf(object + "stringData: {password: hunter2"),
		"or one object more than 16":   recordOf("{kind: A, a: [" + strings.Repeat("a,", 300_000) + "]}"),
		"more than 48 MiB of memory":   recordOf(strings.Repeat("{kind: A, a: ["+strings.Repeat("a,", 200_000)+"]}\n---\n", 4)),
		"has too many aliases":         recordOf("{kind: A, a: &a " + strings.Repeat("hunter2", 20_000) + ", b: [" + strings.Repeat("*a,", 100) + "]}"),
		"has no kind":                  recordOf("password: hunter2"),
		"or a name that is too long":   recordOf("{kind: Secret, metadata: {name: " + strings.Repeat("hunter2", 200) + "}}"),
		"is not the YAML of an object": recordOf(object, "pre-install", "[hunter2]"),
	} {
		_, err := read(secret)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(why), Not(ContainSubstring("hunter2")))))
	}
}

func TestThePreviousRevisionIsTheOneThatHelmStartsFrom(t *testing.T) {
	for _, tc := range []struct {
		history []Status
		next    Status
		want    int
	}{
		{nil, PendingInstall, 0},
		{[]Status{"superseded", Deployed}, "pending-upgrade", 2},
		{[]Status{Deployed, "failed"}, "pending-upgrade", 1},
		{[]Status{"failed", "failed"}, "pending-upgrade", 2},
		{[]Status{Deployed, "failed"}, PendingRollback, 2},
		{[]Status{"superseded", Uninstalled}, PendingRollback, 0},
		{[]Status{"failed"}, PendingInstall, 0},
	} {
		var history []Revision
		for i, status := range tc.history {
			history = append(history, Revision{Number: i + 1, Status: status})
		}
		previous, found := Previous(history, Revision{Number: len(history) + 1, Status: tc.next})
		if found != (tc.want > 0) || found && previous.Number != tc.want {
			t.Errorf("%s after %v starts from %d (%t), want %d", tc.next, tc.history, previous.Number, found, tc.want)
		}
	}
}
