package match

import (
	"crypto/sha256"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

func namesWith(key string) JobNames {
	return func(content []byte) []byte {
		sum := sha256.Sum256(append([]byte(key), content...))
		return sum[:]
	}
}

func TestOnlyHooksOwnWorkIsMarked(t *testing.T) {
	s := namesWith("key")
	ours, controller := s.New("shop", "backup", "run/1"), jobControllers[0]
	for name, tc := range map[string]struct {
		apiVersion, kind, name, owner, creator string
		want                                   bool
	}{
		"our Job":                                {"batch/v1", "Job", ours, "", "", true},
		"our Job, as we create it":               {"batch/v1", "Job", ours, "", "operator", true},
		"its document":                           {"v1", "Secret", ours, "", "operator", true},
		"its Pod":                                {"v1", "Pod", ours + "-x7k2p", ours, "", true},
		"its Pod, as its controller creates it":  {"v1", "Pod", ours + "-0-x7k2p", ours, controller, true},
		"another Job of the operator's identity": {"batch/v1", "Job", "backup-1", "", "operator", false},
		"a tenant's new Job of our name":         {"batch/v1", "Job", ours, "", "tenant", false},
		"a tenant's new Pod named like ours":     {"v1", "Pod", ours + "-x7k2p", ours, "tenant", false},
		"a Pod that is given our Job as owner":   {"v1", "Pod", "database-0", ours, "", false},
		"a Pod of a Job whose name extends ours": {"v1", "Pod", ours + "-b-x7k2p", ours + "-b", controller, false},
		"a Pod with no owner":                    {"v1", "Pod", ours + "-x7k2p", "", "", false},
		"a name from another namespace":          {"batch/v1", "Job", s.New("other", "backup", "run/1"), "", "", false},
		"a name made with another key":           {"batch/v1", "Job", namesWith("guess").New("shop", "backup", "run/1"), "", "", false},
		"our signature on another name":          {"batch/v1", "Job", "x" + ours, "", "", false},
		"another kind":                           {"example.com/v1", "Job", ours, "", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": tc.apiVersion, "kind": tc.kind}}
			object.SetNamespace("shop")
			object.SetName(tc.name)
			object.SetLabels(map[string]string{"interlock.dev/hook": "backup"})
			if tc.owner != "" {
				object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: tc.owner, Controller: new(true)}})
			}
			NewWithT(t).Expect(s.Recognizes(object, tc.creator, "operator")).To(Equal(tc.want))
		})
	}
}

func TestJobNamesAreValidAndDistinctForTheLongestHookNames(t *testing.T) {
	g, s, long := NewWithT(t), namesWith("key"), strings.Repeat("a.", 31)
	name := s.New("shop", long+"a", "run/1")
	g.Expect(validation.IsDNS1123Label(name)).To(BeEmpty())
	g.Expect(len(name)).To(BeNumerically("<=", 50))
	g.Expect(name).NotTo(BeElementOf(s.New("shop", long+"b", "run/1"), s.New("shop", long+"a", "run/2")))
}
