package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/pause"
)

// The exit codes that the manual promises.
const exitDone, exitFailed, exitUsage, exitTimeout, exitCluster = 0, 1, 2, 3, 4

// holdItem is what the tests read of an item that pause or resume prints.
type holdItem struct {
	Name, Message string
	State         pause.State
}

// result is how a command ended.
type result struct {
	code           int
	stdout, stderr string
}

// against runs a command line in this process, with a kubeconfig that names only server.
func against(ctx context.Context, t *testing.T, server string, argv ...string) result {
	t.Helper()
	dir := t.TempDir()
	kubeconfig := fmt.Sprintf(`{"clusters": [{"name": "test", "cluster": {"server": %q}}], "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "default"}}]}`, server)
	if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	t.Setenv("KUBECACHEDIR", dir)
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	return result{execute(ctx, argv, streams), stdout.String(), stderr.String()}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// offline runs a command line that must send no request.
func offline(t *testing.T, argv ...string) result {
	t.Helper()
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s sent a request to %s", argv, r.URL) })
	return against(t.Context(), t, server, argv...)
}

func TestBadUsageExits2BeforeAnyRequest(t *testing.T) {
	for line, want := range map[string]string{
		"aprove":                              "Did you mean this? approve",
		"runs --bogus":                        "See 'interlock runs --help'",
		"runs -o wide":                        "must be json or yaml",
		"runs -l app=shop":                    "--selector needs one TYPE",
		"runs pvc/data -l app=shop":           "--selector needs one TYPE",
		"runs pvc -l app===":                  "--selector: ",
		"runs --context elsewhere":            `context "elsewhere" does not exist`,
		"runs --kubeconfig testdata/none":     "reading the kubeconfig",
		"approve":                             "say what to approve",
		"deny pvc/data -f pvc.yaml":           "either arguments or --filename",
		"history --since -1h":                 "must be an age such as 30d",
		"history -o wide":                     "must be json, yaml or csv",
		"waive freeze --reason why":           "--for must say how long",
		"waive freeze --for 25h --reason why": "from 1s to 24h",
		"waive freeze --for 1h":               "--reason must say why",
		"notify freeze":                       "pass --test",
		"disarm":                              "pass --yes",
		"disarm now --yes":                    `unknown command "now"`,
		"machines --grace -1s":                "--grace cannot be negative",
		"machines --node=":                    "--node is empty",
		"machines -l app===":                  "--selector: ",
		"machines --nodes-kubeconfig none":    "--nodes-kubeconfig: ",
		"render a.yaml -f b.yaml":             "each file with --filename",
		"version 2":                           `unknown command "2"`,
		"operator":                            "--webhook-url is required",
		"operator --webhook-url localhost:80": "must have the form https://HOST:PORT",

		"skip pvc/data --reason " + strings.Repeat("é", 1025): "--reason has 1025 characters",
	} {
		t.Run(line[:min(len(line), 40)], func(t *testing.T) {
			g := NewWithT(t)
			got := offline(t, strings.Fields("interlock "+line)...)
			g.Expect(got.stderr).To(ContainSubstring(want))
			g.Expect(got.code).To(Equal(exitUsage))
			g.Expect(got.stdout).To(BeEmpty())
		})
	}
}

func TestAClusterThatDoesNotLetUsInExits4(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"cannot reach the cluster": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "not HTTP\r\n\r\n")
			conn.Close()
		},
		"does not accept your credentials": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
	} {
		for _, line := range []string{"runs", "runs --watch", "approve pvc/data", "disarm --yes", "rearm", "machines"} {
			t.Run(line+" "+want, func(t *testing.T) {
				g := NewWithT(t)
				got := against(t.Context(), t, serve(t, handler), strings.Fields("interlock "+line)...)
				g.Expect(got.stderr).To(ContainSubstring(want))
				g.Expect(got.code).To(Equal(exitCluster))
			})
		}
	}
}

func TestAnInterruptEndsARequestThatHangs(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		interrupt()
		<-r.Context().Done()
	})
	NewWithT(t).Expect(against(ctx, t, server, "interlock", "runs")).To(Equal(result{code: exitFailed, stderr: "error: interrupted\n"}))
}

func TestVersion(t *testing.T) {
	g := NewWithT(t)
	version, commit = "v1.2.3", "abc123"
	t.Cleanup(func() { version, commit = "", "" })
	g.Expect(offline(t, "interlock", "version")).To(Equal(result{stdout: "interlock v1.2.3, commit abc123, " + runtime.Version() + "\n"}))

	var fields map[string]string
	g.Expect(json.Unmarshal([]byte(offline(t, "interlock", "version", "-o", "json").stdout), &fields)).To(Succeed())
	g.Expect(fields).To(Equal(map[string]string{"version": "v1.2.3", "commit": "abc123", "goVersion": runtime.Version()}))
}

func TestKubectlPluginNames(t *testing.T) {
	g := NewWithT(t)
	g.Expect(offline(t, "bin/kubectl-interlock", "runs", "--help").stdout).To(And(
		ContainSubstring("  kubectl interlock runs [RUN"), ContainSubstring("  kubectl interlock runs --watch")))
	g.Expect(offline(t, "bin/kubectl_complete-interlock", "appr").stdout).To(HavePrefix("approve\t"))
}

func TestExamplesInHelpParse(t *testing.T) {
	root := func() *cobra.Command { return rootCommand(cmdutil.NewApp(genericiooptions.NewTestIOStreamsDiscard())) }
	for _, cmd := range root().Commands() {
		for example := range strings.Lines(cmd.Example) {
			found, args, err := root().Find(strings.Fields(example)[1:])
			if err := errors.Join(err, found.ParseFlags(args)); err != nil || found.Name() != cmd.Name() {
				t.Errorf("example %q of %s runs %s: %v", example, cmd.Name(), found.Name(), err)
			}
		}
	}
}
