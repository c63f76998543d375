package manifest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
)

const (
	twoInYAML = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {count: 3, paused: true}\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: b}\n"
	aInJSON   = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"count": 3, "paused": true}}`
	bInJSON   = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}`
)

func forms() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(aInJSON + "\r\n" + bInJSON)
	return map[string]string{
		"CRLF":                 strings.ReplaceAll(twoInYAML, "\n", "\r\n"),
		"a byte-order mark":    "\ufeff" + twoInYAML,
		"UTF-16":               utf16,
		"empty documents":      "---\n# Source: none\n---\n" + twoInYAML + "--- # end\n{}\n---\n",
		"end markers":          strings.Replace(twoInYAML, "---", "...\n---", 1),
		"kubectl's booleans":   strings.Replace(twoInYAML, "true", "yes", 1),
		"a merge":              strings.Replace(twoInYAML, "{count: 3,", "{<<: {count: 1}, count: 3,", 1),
		"JSON with tabs":       "\t" + aInJSON + "\n\t" + bInJSON,
		"JSON among documents": aInJSON + "\n---\n" + bInJSON,
		"an array":             "[" + aInJSON + "," + bInJSON + "]",
		"nested Lists":         `{"apiVersion": "v1", "kind": "List", "items": [` + aInJSON + `, {"apiVersion": "v1", "kind": "List", "items": [` + bInJSON + `]}]}`,
		"a typed list":         `{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}, spec: {count: 3, paused: true}}, {metadata: {name: b}}]}`,
		"an empty List":        twoInYAML + "---\n{apiVersion: v1, kind: List}",
	}
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	want, err := Read("clean", strings.NewReader(twoInYAML))
	NewWithT(t).Expect(want, err).To(HaveLen(2))
	NewWithT(t).Expect(want[0].Object["spec"]).To(Equal(map[string]any{"count": int64(3), "paused": true}))
	for name, content := range forms() {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(Read(name, strings.NewReader(content))).To(Equal(want)) })
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "]\n"
	}
	for content, want := range map[string]string{
		strings.Replace(twoInYAML, "---\n", "", 1):                     `line 5: key "apiVersion" already set in map; remove one, or put a "---"`,
		strings.Replace(twoInYAML, "---", "...", 1):                    "expected <document start>",
		`{"apiVersion": "v1", "kind": "Pod", "kind": "Job"}`:           `duplicate field "kind"`,
		aInJSON[:len(aInJSON)-1]:                                       "did not find expected ',' or '}'",
		twoInYAML + "---\nreplicas: 3":                                 "document 3: it is not a Kubernetes object",
		"{apiVersion: v1, kind: list, items: []}":                      `"list" is not a kind`,
		"{apiVersion: v1, kind: 'Pod '}":                               `"Pod " is not a kind`,
		"apiVersion: v1\nmetadata:\n\tname: a":                         "line 3: found character that cannot start any token; if it looks right, check for tabs",
		"Error from server (NotFound)":                                 "not a Kubernetes object, but a single value",
		"{apiVersion: v1, kind: List, items: [{kind: Pod}]}":           "item 1: it is not a Kubernetes object",
		"{apiVersion: v1, kind: Pod, metadata: {namespace: no}}":       "metadata.namespace must be text",
		"{apiVersion: v1, kind: Pod, metadata: {annotations: {a: 1}}}": "annotation a must be text",
		strings.Repeat("[", 20_000):                                    "exceeded max depth",
		bomb:                                                           "excessive aliasing",
	} {
		_, err := Read("file", strings.NewReader(content))
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("file: "), ContainSubstring(want))))
	}
}

func TestAMergeDoesNotHideARepeatedKey(t *testing.T) {
	const merging = "[]\n---\n---\n{apiVersion: v1, kind: A, base: &base {a: 1}, spec: {<<: *base, a: 2}}\n---\n"
	g := NewWithT(t)
	g.Expect(Read("", strings.NewReader(merging+twoInYAML))).To(HaveLen(3))
	for content, want := range map[string]string{
		strings.Replace(twoInYAML, "---\n", "", 1):                `document 4: key "apiVersion" is repeated`,
		"{apiVersion: v1, kind: A, x: [{ready: yes, ready: no}]}": `document 4: key "ready" is repeated`,
	} {
		_, err := Read("", strings.NewReader(merging+content))
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestAKindMayEndInList(t *testing.T) {
	NewWithT(t).Expect(Read("", strings.NewReader("{apiVersion: example.com/v1, kind: AllowList, spec: {}}"))).To(HaveLen(1))
}

func TestDirectories(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	_, err := ReadPath(dir, true, nil)
	g.Expect(err).To(MatchError(ContainSubstring("has no .yaml")))
	g.Expect(os.Mkdir(filepath.Join(dir, "below"), 0o700)).To(Succeed())
	for _, name := range []string{"b.YML", "a.json", "README.md", "below/c.yaml"} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(aInJSON), 0o600)).To(Succeed())
	}
	g.Expect(ReadPath(dir, false, nil)).To(HaveExactElements(HaveField("Name", HaveSuffix("a.json")), HaveField("Name", HaveSuffix("b.YML"))))
	g.Expect(ReadPath(dir, true, nil)).To(HaveLen(3))

	linked := t.TempDir()
	for _, name := range []string{"first", "second"} {
		g.Expect(os.Symlink(dir, filepath.Join(linked, name))).To(Succeed())
	}
	g.Expect(os.Symlink(linked, filepath.Join(dir, "loop"))).To(Succeed())
	g.Expect(ReadPath(linked, true, nil)).To(HaveLen(3))
	g.Expect(os.Symlink("nowhere", filepath.Join(dir, "broken.yaml"))).To(Succeed())
	g.Expect(ReadPath(dir, true, nil)).Error().To(MatchError(ContainSubstring("broken.yaml")))
}

func TestAMisspeltFieldIsNotPassedOver(t *testing.T) {
	for content, want := range map[string]string{
		"{apiVersion: v1, kind: List, Items: [" + aInJSON + "]}":              `"Items"; did you mean items?`,
		"{apiVersion: v1, kind: PodList, item: [{}]}":                         `"item"; did you mean items?`,
		"{apiVersion: v1, kind: List, items: [], objects: [" + aInJSON + "]}": `no field "objects"`,
		"{apiVersion: v1, kind: Pod, metadata: {namepsace: a}}":               "did you mean metadata.namespace?",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, namespace: a}":      "belongs under metadata",
		"{apiVersion: v1, kind: Pod, Spec: {}}":                               "did you mean spec?",
	} {
		NewWithT(t).Expect(Read("in", strings.NewReader(content))).Error().To(MatchError(ContainSubstring(want)), content)
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range forms() {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		objects, err := Read("fuzz", bytes.NewReader(content))
		if err != nil {
			return
		}
		g := NewWithT(t)
		saved, err := json.Marshal(objects)
		g.Expect(err).NotTo(HaveOccurred())
		again, err := Read("again", bytes.NewReader(saved))
		g.Expect(again, err).To(HaveLen(len(objects)), "what was read must read the same as JSON")
	})
}

func TestYAMLThatJSONCannotSayIsReadAsKubectlDoes(t *testing.T) {
	g := NewWithT(t)
	objects, err := Read("in", strings.NewReader("{apiVersion: v1, kind: A, x: [{80: http, on: 1.5}]}\n---\n{apiVersion: v1, kind: A, x: [{a: 1, b: yes, c: ~}]}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects[0].Object["x"]).To(Equal([]any{map[string]any{"80": "http", "true": 1.5}}))
	g.Expect(objects[1].Object["x"]).To(Equal([]any{map[string]any{"a": int64(1), "b": true, "c": nil}}))
}
