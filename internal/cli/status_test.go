package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// withNoKubeconfig runs a command line for which any kubeconfig would be an error.
func withNoKubeconfig(t *testing.T, line, stdin string) result {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte("["), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	streams, in, stdout, stderr := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	return result{execute(t.Context(), strings.Fields("interlock "+line), streams), stdout.String(), stderr.String()}
}

func TestOfflineItemsHaveTheirFieldsInInputOrder(t *testing.T) {
	g := NewWithT(t)
	got := withNoKubeconfig(t, "status --offline -f - -o json", `
{apiVersion: v1, kind: Pod, metadata: {name: z, namespace: shop}, status: {phase: Failed, reason: Evicted}}
---
{apiVersion: v1, kind: ConfigMap}`)
	g.Expect(got.code).To(Equal(exitDone), got.stderr)
	g.Expect(got.stdout).To(MatchJSON(`{"items": [
		{"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "z", "state": "Failed", "message": "Evicted", "rule": "built-in"},
		{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "", "name": "", "state": "Ready", "message": "exists", "rule": "built-in"}]}`))
}

func TestATreeShowsACycleOfOwnersOnce(t *testing.T) {
	got := withNoKubeconfig(t, "status --offline -f - --tree", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: a, ownerReferences: [{uid: b}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b, uid: b, ownerReferences: [{uid: a}]}}`)
	NewWithT(t).Expect(got).To(Equal(result{stdout: `OBJECT          STATE   MESSAGE
configmap/a     Ready   exists
└─configmap/b   Ready   exists
configmap/b     Ready   exists
└─configmap/a   Ready   exists
`}))
}

func TestBadSelectionsAndGoalsExit2BeforeAnyRequest(t *testing.T) {
	for line, want := range map[string]string{
		"status":                                   "say which objects",
		"status --offline pods":                    "--offline needs --filename",
		"status --offline -f testdata/none":        "no such file",
		"status pods --rules testdata/none":        "no such file",
		"status -f - --rules -":                    "both read standard input",
		"status pod/a b":                           `"b" is not TYPE/NAME`,
		"status pods,":                             "empty type",
		"status pod/a/b":                           "is not a name",
		"status pods --field-selector a":           "--field-selector: ",
		"wait pods":                                "pods is a type",
		"wait pod/a -l a=b":                        "need a TYPE and no name",
		"wait -f a -k b":                           "give only one of",
		"wait -k testdata/none":                    "--kustomize testdata/none",
		"wait -f testdata/none*":                   "no such file",
		"wait pod/a -o wide":                       "must be one of json, yaml, name",
		"wait pod/a -o jsonpath={.a":               "unclosed action",
		"wait -f -":                                "the input has no objects",
		"wait -f - --local":                        "status --offline",
		"wait pod/a --accept Failed":               "takes only Suspended",
		"wait pod/a --for Ready":                   "must be condition=TYPE",
		"wait pod/a --fail-on cel=objekt":          "--fail-on cel=objekt: line 1, column 1",
		"wait pod/a --for create --fail-on create": "both --for and --fail-on",
	} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			got := offline(t, strings.Fields("interlock "+line)...)
			g.Expect(got.stderr).To(ContainSubstring(want))
			g.Expect(got.code).To(Equal(exitUsage))
		})
	}
}
