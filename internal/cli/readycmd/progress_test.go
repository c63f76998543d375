package readycmd

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/wait"
)

func pending(messages ...string) (report wait.Report) {
	for i, message := range messages {
		report.Items = append(report.Items, wait.Item{APIVersion: "v1", Kind: "Pod", Name: string(rune('a' + i)), State: "Progressing", Message: message})
	}
	return report
}

func TestALogGetsOnlyChanges(t *testing.T) {
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()
	p := newProgress(cmdutil.NewApp(streams))
	p.show(pending("new", "new"))
	p.show(pending("new", "starting"))
	NewWithT(t).Expect(stderr.String()).To(Equal("pod/a: Progressing: new\npod/b: Progressing: new\npod/b: Progressing: starting\n"))
}

func TestALogOfManyObjectsGetsALineNowAndThen(t *testing.T) {
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()
	p, now := newProgress(cmdutil.NewApp(streams)), time.Now()
	for _, after := range []time.Duration{0, time.Second, summaryEvery} {
		p.log(pending(slices.Repeat([]string{"new"}, 51)...), now.Add(after))
	}
	NewWithT(t).Expect(stderr.String()).To(Equal(strings.Repeat("Waiting: 0 of 51 objects done; pod/a is Progressing: new\n", 2)))
}

func TestATerminalIsRedrawnWithinItsHeight(t *testing.T) {
	g := NewWithT(t)
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()
	p := &progress{app: cmdutil.NewApp(streams), height: func() int { return 4 }}
	const frame = "\x1b[?7lWaiting: 0 of 3 objects done\nOBJECT   STATE         MESSAGE\npod/a    Progressing   new\n\x1b[?7h"
	const erase = "\r\x1b[3A\x1b[J"
	p.show(pending("new", "new", "new"))
	p.note("a warning")
	p.erase()
	g.Expect(stderr.String()).To(Equal(frame + erase + "a warning\n" + frame + erase))
}
