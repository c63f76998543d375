package hookrun

import (
	"crypto/sha256"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
)

var sized = change.Shape{ReplicasPath: []string{"spec", "size"}, Fingerprint: func(content []byte) []byte { return new(sha256.Sum256(content))[:] }}

// pod is a Pod with that YAML as the rest of it.
func pod(t *testing.T, rest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+rest+"}"), object)).To(Succeed())
	return object
}

// writeOf is the request of a write, for Hooks that each ignore some paths. old is empty for a create.
func writeOf(t *testing.T, old, next string, ignores ...[]string) Request {
	var before *unstructured.Unstructured
	if old != "" {
		before = pod(t, old)
	}
	queries := make([][]*expr.Query, max(len(ignores), 1))
	for i, paths := range ignores {
		for _, path := range paths {
			query, err := expr.ParseQuery(path)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			queries[i] = append(queries[i], query)
		}
	}
	e, r := sized.Events(before, pod(t, next))[0], asking(0)
	r.Event = e.Type
	r.Object, r.Change = sized.Identify(e, "pods")
	r.Change.Fields, r.IgnoredFields = sized.Fields(e, r.Object, queries)
	return r
}

func TestWhichWritesRepeatARequest(t *testing.T) {
	type write struct{ old, next string }
	type ignores = [][]string
	image := func(a, b string, rest string) string {
		return fmt.Sprintf("spec: {containers: [{name: a, image: %s}, {name: b, image: %s}], %s}", a, b, rest)
	}
	annotated := func(key, value string) string {
		return fmt.Sprintf("spec: {template: {metadata: {annotations: {%s: %s}}}}", key, value)
	}
	const restartedAt, rollme = "kubectl.kubernetes.io/restartedAt", "$.spec.template.metadata.annotations.rollme"
	const plain = "spec: {template: {metadata: {labels: {}}}}"
	newImage := write{image("v1", "v1", "size: 1"), image("v2", "v1", "size: 1")}
	for name, tc := range map[string]struct {
		passed, repeat write
		ignore         ignores
		same           bool
		// hint is how the message for the repeat ends, if it says anything.
		hint string
	}{
		"after an autoscaler":         {newImage, write{image("v1", "v1", "size: 5"), image("v2", "v1", "size: 5")}, nil, true, ""},
		"after another container's":   {newImage, write{image("v1", "v9", "size: 1"), image("v2", "v9", "size: 1")}, nil, true, ""},
		"not from another value":      {newImage, write{image("v0", "v1", "size: 1"), image("v2", "v1", "size: 1")}, nil, false, ""},
		"not in another container":    {newImage, write{image("v1", "v1", "size: 1"), image("v1", "v2", "size: 1")}, nil, false, ""},
		"not to another value":        {newImage, write{newImage.old, image("v3", "v1", "size: 1")}, nil, false, "differs from it in $.spec.containers[?@.name=='a'].image."},
		"unless its path is ignored":  {newImage, write{newImage.old, image("v3", "v1", "size: 1")}, ignores{{"$.spec.containers[?@.name=='a'].image"}}, true, ""},
		"not with one more field":     {newImage, write{newImage.old, image("v2", "v1", "size: 1, hostPID: true")}, nil, false, "differs from it in $.spec.hostPID."},
		"not with one more empty map": {newImage, write{newImage.old, image("v2", "v1", "size: 1, emptyDir: {}")}, nil, false, "differs from it in $.spec.emptyDir."},
		"not with scaling as well":    {newImage, write{newImage.old, image("v2", "v1", "size: 2")}, nil, false, "differs from it in $.spec.size."},
		"not in another order": {
			write{"spec: {env: []}", "spec: {env: [{name: a}, {name: b}]}"}, write{"spec: {env: []}", "spec: {env: [{name: b}, {name: a}]}"}, nil, false, "of the run.",
		},
		"a scaling after a new image": {
			write{image("v1", "v1", "size: 3"), image("v1", "v1", "size: 2")}, write{image("v2", "v1", "size: 3"), image("v2", "v1", "size: 2")}, nil, true, "",
		},
		"a restart":                      {write{plain, annotated(restartedAt, "a")}, write{plain, annotated(restartedAt, "b")}, nil, true, ""},
		"not a second restart":           {write{plain, annotated(restartedAt, "a")}, write{annotated(restartedAt, "b"), annotated(restartedAt, "c")}, nil, false, ""},
		"a random value that is ignored": {write{plain, annotated("rollme", "a")}, write{plain, annotated("rollme", "b")}, ignores{{rollme}}, true, ""},
		"or lies below what is":          {write{plain, annotated("rollme", "a")}, write{plain, annotated("rollme", "b")}, ignores{{".spec.template"}}, true, ""},
		"not beside it":                  {write{plain, annotated("rollme2", "a")}, write{plain, annotated("rollme2", "b")}, ignores{{"$.spec.template.metadata.annotations.rollme"}}, false, "of the run."},
		"not if one Hook minds":          {write{plain, annotated("rollme", "a")}, write{plain, annotated("rollme", "b")}, ignores{{rollme}, nil}, false, "of the run."},
		"an ignored item of a list":      {write{"spec: {}", "spec: {args: [a, b]}"}, write{"spec: {}", "spec: {args: [a, c]}"}, ignores{{"$.spec.args[1]"}}, true, ""},
		"a create by kubectl apply": {
			write{"", "metadata: {name: p, uid: uid-1, annotations: {kubectl.kubernetes.io/last-applied-configuration: a}}, id: uid-1, data: {key: a}"},
			write{"", "metadata: {name: p, uid: uid-2, annotations: {kubectl.kubernetes.io/last-applied-configuration: b}}, id: uid-2, data: {key: b}"},
			ignores{{"$.data.key"}}, true, "",
		},
		"not a wildcard for a generated name": {
			write{"", "metadata: {generateName: a-, name: a-bcdfg}, resources: [a-bcdfg]"}, write{"", "metadata: {generateName: a-, name: a-bcdfg}, resources: ['*']"}, nil, false, "of the run.",
		},
		"not a create with other labels": {write{"", "metadata: {name: p}, data: {key: a}"}, write{"", "metadata: {name: p, labels: {a: b}}, data: {key: a}"}, ignores{{"$.data"}}, false, "$.metadata.labels.a."},
	} {
		t.Run(name, func(t *testing.T) {
			g, first, repeat := NewWithT(t), writeOf(t, tc.passed.old, tc.passed.next), writeOf(t, tc.repeat.old, tc.repeat.next, tc.ignore...)
			run := begin(backup).hear(backup, Done).run
			run.Spec.Object, run.Spec.Change = first.Object, first.Change
			g.Expect(repeat.Repeats(run)).To(Equal(tc.same))
			hint := NearMiss([]v1alpha1.HookRun{*run}, repeat, epoch)
			if tc.hint == "" {
				g.Expect(hint).To(BeEmpty())
			}
			g.Expect(hint).To(HaveSuffix(tc.hint))
		})
	}
}

func TestAPassIsNotUsedAgainOnceItsChangeIsUndone(t *testing.T) {
	g := NewWithT(t)
	at := func(generation int) Request {
		metadata := fmt.Sprintf("metadata: {generation: %d}, ", generation)
		return writeOf(t, metadata+"spec: {size: 3}", metadata+"spec: {size: 2}")
	}
	run := &v1alpha1.HookRun{Spec: at(1).HookRunSpec}
	g.Expect(at(9).Repeats(run)).To(BeTrue())
	run.Status.AdmittedGeneration = new(int64(9))
	g.Expect(at(10).Repeats(run)).To(BeTrue(), "the admitted write lost a race, and the API server asks again")
	g.Expect(at(11).Repeats(run)).To(BeFalse())
}

func TestARefusalOutlastsOtherChanges(t *testing.T) {
	g := NewWithT(t)
	run := &v1alpha1.HookRun{Spec: writeOf(t, "spec: {a: 1, b: 1}", "spec: {a: 2, b: 1}").HookRunSpec}
	g.Expect(writeOf(t, "spec: {a: 0, b: 7}", "spec: {a: 2, b: 7}").isRefusedBy(run)).To(BeTrue())
	g.Expect(writeOf(t, "spec: {a: 1, b: 1}", "spec: {a: 3, b: 1}").isRefusedBy(run)).To(BeFalse())
}
