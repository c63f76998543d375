package cmdutil

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestNoKubeconfigMeansNoCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	_, err := NewApp(genericiooptions.NewTestIOStreamsDiscard()).RESTConfig()
	g := NewWithT(t)
	g.Expect(err).To(MatchError(ContainSubstring("no cluster is configured")))
	g.Expect(Classify(err).Code).To(Equal(ExitCluster))
}

func TestExitCodes(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "hookruns"}, "run", errors.New("no"))
	for name, tc := range map[string]struct {
		failed Failures
		want   int
	}{
		"any failure":                  {Failures{errors.New("no")}, ExitFailed},
		"wrapped usage":                {Failures{fmt.Errorf("reading: %w", Usagef("no"))}, ExitUsage},
		"our own deadline":             {Failures{context.DeadlineExceeded}, ExitTimeout},
		"a request that got no answer": {Failures{&url.Error{Err: context.DeadlineExceeded}}, ExitCluster},
		"the highest of several":       {Failures{errors.New("no"), forbidden, Usagef("no")}, ExitCluster},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			streams, _, _, stderr := genericiooptions.NewTestIOStreams()
			g.Expect((&App{IOStreams: streams}).Exit(nil, tc.failed)).To(Equal(tc.want))
			g.Expect(strings.Count(stderr.String(), "error: ")).To(Equal(len(tc.failed)))
		})
	}
}

func TestOnlyYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " Yes \n": true, "\n": false, "no\n": false, "yesterday\n": false, "": false} {
		a := NewApp(genericiooptions.IOStreams{In: strings.NewReader(answer), ErrOut: io.Discard})
		if err := a.Confirm(t.Context(), "Go on?"); (err == nil) != want {
			t.Errorf("answer %q gave %v", answer, err)
		}
	}
}

func TestOutputCannotSteerATerminal(t *testing.T) {
	const hostile = "ok\x1b[2J\r\n\tforged"
	var out bytes.Buffer
	a := NewApp(genericiooptions.IOStreams{Out: &out, ErrOut: &out})
	a.Resultf("%s", hostile)
	a.Notef("%s", hostile)
	cells := NewTable(&out)
	cells.Row(hostile)
	g := NewWithT(t)
	g.Expect(cells.Flush()).To(Succeed())
	g.Expect(out.String()).To(Equal(strings.Repeat("ok [2J forged\n", 3)))
}
