package readycmd

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/wait"
)

const (
	// Up to maxFollowed objects get a line for each change. More get a summary, once in summaryEvery at most.
	maxFollowed  = 50
	summaryEvery = 5 * time.Second
	// maxLiveRows is how many unfinished objects a terminal shows.
	maxLiveRows = 12
)

// progress shows a wait on standard error: redrawn in place on a terminal, and as lines elsewhere.
type progress struct {
	app *cmdutil.App
	// height is nil unless there is a terminal.
	height func() int
	drawn  int
	frame  string

	printed    map[string]string
	missing    string
	summarised time.Time
}

func newProgress(a *cmdutil.App) *progress {
	p := &progress{app: a}
	if file, ok := a.ErrOut.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		height := func() int {
			_, height, _ := term.GetSize(int(file.Fd()))
			return height
		}
		if height() > 0 { // the terminals of some CI systems have no size, and keep every frame
			p.height = height
		}
	}
	return p
}

func (p *progress) show(report wait.Report) {
	if p.height != nil {
		p.draw(frameOf(report))
	} else {
		p.log(report, time.Now())
	}
}

// note prints a line that stays.
func (p *progress) note(line string) {
	p.erase()
	p.app.Notef("%s", line)
	if p.frame != "" {
		p.draw(p.frame)
	}
}

func (p *progress) log(report wait.Report, now time.Time) {
	if len(report.Items) > maxFollowed {
		if now.Sub(p.summarised) >= summaryEvery {
			p.summarised = now
			p.app.Notef("Waiting: %s", summary(report))
		}
		return
	}
	printed, namespaces := map[string]string{}, cmdutil.SpansNamespaces(report.Items)
	for _, item := range report.Items {
		id := nameOf(item, true)
		printed[id] = cmdutil.StateOf(item) + ": " + item.Message
		if printed[id] != p.printed[id] {
			p.app.Notef("%s: %s", nameOf(item, namespaces), printed[id])
		}
	}
	missing := strings.Join(report.Lacks, "; ")
	if missing != "" && missing != p.missing {
		p.app.Notef("Waiting: %s", missing)
	}
	p.printed, p.missing = printed, missing
}

func frameOf(report wait.Report) string {
	var frame bytes.Buffer
	unfinished := report.Unfinished()
	fmt.Fprintln(&frame, "Waiting:", tally(report))
	_ = cmdutil.PrintStates(&frame, unfinished[:min(len(unfinished), maxLiveRows)], cmdutil.SpansNamespaces(report.Items), false) // a buffer does not fail
	return frame.String()
}

// draw keeps a frame within the screen: what wraps or scrolls away cannot be erased.
func (p *progress) draw(frame string) {
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	lines := strings.SplitAfter(frame, "\n")
	lines = lines[:min(len(lines)-1, max(p.height()-1, 1))]
	fmt.Fprint(p.app.ErrOut, p.eraser()+noWrap+strings.Join(lines, "")+wrap)
	p.frame, p.drawn = frame, len(lines)
}

func (p *progress) erase() {
	fmt.Fprint(p.app.ErrOut, p.eraser())
	p.drawn = 0
}

func (p *progress) eraser() string {
	if p.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn)
}

// tally says how far a wait is.
func tally(report wait.Report) string {
	parts := report.Lacks
	if total := len(report.Items); total > 0 {
		parts = append([]string{fmt.Sprintf("%d of %s done", total-len(report.Unfinished()), text.Count(total, "object"))}, parts...)
	}
	return text.Line(strings.Join(parts, "; "))
}

// summary adds to the tally the first object that is not done.
func summary(report wait.Report) string {
	unfinished := report.Unfinished()
	if len(unfinished) == 0 {
		return tally(report)
	}
	first := unfinished[0]
	return fmt.Sprintf("%s; %s is %s: %s", tally(report), nameOf(first, true), cmdutil.StateOf(first), first.Message)
}

func nameOf(item wait.Item, withNamespace bool) string {
	if withNamespace && item.Namespace != "" {
		return item.Ref() + " in " + item.Namespace
	}
	return item.Ref()
}
