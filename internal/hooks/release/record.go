// Package release reads Helm's records, says what a release changes, and whether a write does only what its manifest gives.
// It reads nothing from the cluster.
package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// Whoever makes a record chooses its bytes.
const (
	maxUnpacked = 32 << 20
	maxManifest = 16 << 20
	// MaxObjects is how many objects a release may have.
	MaxObjects = 2000
)

var errTooManyObjects = fmt.Errorf("it has more than %d objects", MaxObjects)

// The annotations by which Helm marks the objects of a release, and its hooks.
const (
	NameAnnotation      = "meta.helm.sh/release-name"
	NamespaceAnnotation = "meta.helm.sh/release-namespace"
	HookAnnotation      = "helm.sh/hook"
)

// Status is the label of that name on a record.
type Status string

// Those that matter here.
const (
	PendingInstall  Status = "pending-install"
	PendingRollback Status = "pending-rollback"
	Deployed        Status = "deployed"
	Uninstalling    Status = "uninstalling"
	Uninstalled     Status = "uninstalled"
)

// Pending reports whether Helm is installing, upgrading or rolling back.
func (s Status) Pending() bool { return strings.HasPrefix(string(s), "pending-") }

// Revision is what the metadata of a record says.
type Revision struct {
	Namespace, Release string
	Number             int
	Status             Status
}

// IsRecord reports whether object is a Secret of the name and type that Helm gives its records.
func IsRecord(object *unstructured.Unstructured) bool {
	return kube.IsSecret(object) && object.Object["type"] == match.HelmRecordType && strings.HasPrefix(object.GetName(), match.HelmRecordPrefix)
}

// RevisionOf reads a record's name, and not its labels, since Helm gets and updates a record by its name.
func RevisionOf(record *unstructured.Unstructured) Revision {
	r := Revision{Namespace: record.GetNamespace(), Release: strings.TrimPrefix(record.GetName(), match.HelmRecordPrefix), Status: Status(record.GetLabels()["status"])}
	if i := strings.LastIndex(r.Release, ".v"); i >= 0 {
		r.Number, _ = strconv.Atoi(r.Release[i+len(".v"):]) // Helm never makes such a name, and it counts as revision 0
		r.Release = r.Release[:i]
	}
	return r
}

// RecordName is that of the Secret which has a revision of a release.
func RecordName(release, revision string) string {
	return match.HelmRecordPrefix + release + ".v" + revision
}

// Previous returns the revision that Helm compares a new record with: for an upgrade the last that was deployed, and
// else the last of all. It is false if that has left no objects.
func Previous(history []Revision, next Revision) (Revision, bool) {
	earlier := slices.DeleteFunc(slices.Clone(history), func(r Revision) bool { return r.Number == next.Number })
	deployed := slices.DeleteFunc(slices.Clone(earlier), func(r Revision) bool { return r.Status != Deployed })
	if len(deployed) > 0 && next.Status != PendingRollback {
		earlier = deployed
	}
	if len(earlier) == 0 || next.Status == PendingInstall {
		return Revision{}, false
	}
	last := slices.MaxFunc(earlier, func(a, b Revision) int { return a.Number - b.Number })
	return last, last.Status != Uninstalled
}

// Record is what Interlock takes from a Helm record. The values and the chart's files are never kept.
type Record struct {
	Content
	Chart string
}

// Content is all of a record that decides which objects are written.
type Content struct {
	Manifest string `json:"manifest"`
	Hooks    []struct {
		Manifest string   `json:"manifest"`
		Events   []string `json:"events"`
	} `json:"hooks"`
}

func (c Content) size() int {
	size := len(c.Manifest)
	for _, hook := range c.Hooks {
		size += len(hook.Manifest)
	}
	return size
}

// Decode unpacks a record. Its errors never quote the content, which holds the release's values.
func Decode(secret *unstructured.Unstructured) (Record, error) {
	data, _, _ := unstructured.NestedString(secret.Object, "data", "release")
	// The API encodes a Secret's data, and Helm has done so too.
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, strings.NewReader(data))))
	var content bytes.Buffer
	if err == nil {
		_, err = content.ReadFrom(io.LimitReader(unpacked, maxUnpacked+1))
	}
	var counted struct{ Hooks []struct{} } // which takes no memory, however many they are
	var stored struct {
		Content
		Chart struct {
			Metadata struct{ Name, Version string }
		}
	}
	switch {
	case err != nil:
		return Record{}, errors.New("its key release is not gzip in base64")
	case content.Len() > maxUnpacked:
		return Record{}, fmt.Errorf("it unpacks to more than %d MiB", maxUnpacked>>20)
	case bytes.Count(content.Bytes(), []byte(",")) > maxUnpacked/16:
		return Record{}, errTooLarge
	case json.Unmarshal(content.Bytes(), &counted) == nil && len(counted.Hooks) > MaxObjects:
		return Record{}, errTooManyObjects
	case json.Unmarshal(content.Bytes(), &stored) != nil:
		return Record{}, errors.New("it does not unpack to the JSON of a release")
	case stored.size() > maxManifest:
		return Record{}, fmt.Errorf("its manifest and hooks have more than %d MiB", maxManifest>>20)
	}
	chart := stored.Chart.Metadata
	return Record{stored.Content, text.Clip(strings.Trim(chart.Name+"-"+chart.Version, "-"), 256)}, nil
}
