package manifest

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const header = "apiVersion: v1\nkind: A\n"

func aliased(value string, times int) string {
	return header + "a: &a " + value + "\nb: [" + strings.Repeat("*a, ", times) + "]\n"
}

func readCountingBytes(content string) (allocated uint64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = Read("file", strings.NewReader(content))
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, err
}

func TestASmallFileTakesLittleMemory(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, tc := range map[string]struct{ content, refusal string }{
		"aliases of long text":       {aliased(long, 300), "line 4: excessive aliasing"},
		"aliases of binary data":     {aliased("!!binary "+long, 300), "excessive aliasing"},
		"aliases as keys":            {header + "a: &a " + long + "\nb: [" + strings.Repeat("{*a : 1}, ", 300) + "]", "excessive aliasing"},
		"merges":                     {header + "a: &a {k: " + long + "}\nb: [" + strings.Repeat("{<<: *a}, ", 300) + "]", "excessive aliasing"},
		"aliases in many documents":  {strings.Repeat(aliased("["+strings.Repeat("1,", 500)+"]", 80)+"---\n", 100), "excessive aliasing"},
		"an anchor in itself":        {header + "a: &a [*a]", `line 3: anchor "a" contains itself`},
		"lists in lists":             {strings.Repeat("[", 9000) + "1" + strings.Repeat("]", 9000), "nested deeper than the limit of 100"},
		"deep maps with number keys": {header + "a: " + strings.Repeat("{1: ", 9000) + "1.5" + strings.Repeat("}", 9000), ""},
		"aliases as people use them": {aliased("{script: "+long[:4096]+", replicas: 3}", 500), ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			allocated, err := readCountingBytes(tc.content)
			if tc.refusal == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(tc.refusal)))
			}
			g.Expect(allocated).To(BeNumerically("<", 64<<20))
		})
	}
}

func TestAliasesAreFoundInUTF16(t *testing.T) {
	g := NewWithT(t)
	content, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(aliased(strings.Repeat("x", 100_000), 300))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(CheckAliases([]byte(content))).To(MatchError(ContainSubstring("excessive aliasing")))
}

func TestValuesAndKeysAreKubectls(t *testing.T) {
	for _, value := range []string{
		"[1.0, 1e6, 1.5e300, 0755, 0x1F, 9223372036854775807, 18446744073709551615, 1_000]",
		"[2001-01-01, 2001-12-14T21:59:43.1Z, !!timestamp 2001-01-01, !!binary aGk=]",
		"{1.5: a, 0x10: b, no: c, .inf: d, -.inf: e, 3.14159265358979: f}",
	} {
		g, content := NewWithT(t), header+"x: "+value
		want, err := yaml.YAMLToJSON([]byte(content))
		g.Expect(err).NotTo(HaveOccurred())
		objects, err := Read("file", strings.NewReader(content))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(objects[0].Object)).To(MatchJSON(want))
	}
	for value, want := range map[string]string{`{1: a, "1": b}`: `key "1" is repeated`, "{~: a}": "a key is null", ".nan": "NaN"} {
		_, err := Read("file", strings.NewReader(header+"x: "+value))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
