package wait

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
)

const maxMessage = 1024

// Outcome is what an object's state, or that of all, means to a wait.
type Outcome int

// The outcomes.
const (
	Unfinished Outcome = iota
	Done
	Failed
)

// Goal is what a wait waits for. The zero value waits for Ready. A Waiter takes one of its Steps at a time.
type Goal struct {
	// For, if any, must all hold, in the place of Ready.
	For []Condition
	// FailOn ends the wait if one holds.
	FailOn          []Condition
	AcceptSuspended bool
	// AcceptMoved believes a status that was copied from another cluster.
	AcceptMoved bool
}

// Validate refuses a goal that nothing could reach.
func (g Goal) Validate() error {
	for _, c := range g.For {
		if has(g.FailOn, c.text) {
			return errors.New(c.text + " is given to both --for and --fail-on; remove one")
		}
	}
	return nil
}

// Steps returns the goals to reach one after another. An object cannot be gone and meet a condition, so delete comes last.
func (g Goal) Steps() []Goal {
	first, last := g, g
	first.For = slices.DeleteFunc(slices.Clone(g.For), func(c Condition) bool { return c.text == deleted })
	last.For = slices.DeleteFunc(slices.Clone(g.For), func(c Condition) bool { return c.text != deleted })
	if len(first.For) == 0 || len(last.For) == 0 {
		return []Goal{g}
	}
	return []Goal{first, last}
}

// OnlyDeletion reports whether the goal is reached if nothing is selected.
func (g Goal) OnlyDeletion() bool { return g.wantsGone() && len(g.Steps()) == 1 }

func (g Goal) wantsGone() bool { return has(g.For, deleted) }

func (g Goal) onlyExistence() bool { return g.wantsGone() || len(g.For) == 1 && has(g.For, create) }

func has(conditions []Condition, text string) bool {
	return slices.ContainsFunc(conditions, func(c Condition) bool { return c.text == text })
}

// present decides on an object that exists. judge gives its rule's verdict, and is called only if that matters.
func (g Goal) present(ctx context.Context, object *unstructured.Unstructured, judge func() readiness.Verdict) (readiness.Verdict, Outcome) {
	if v, ok := readiness.Exempt(object); ok {
		return v, Done
	}
	// The status of an object that Hooks hold is out of date, so it neither meets nor fails a condition.
	if v, ok := readiness.HeldByHooks(object); ok && !g.onlyExistence() {
		return v, Unfinished
	}
	for _, c := range g.FailOn {
		if f, err := c.test(ctx, object); err != nil {
			return newVerdict(readiness.Unknown, "--fail-on "+c.text, "--fail-on cannot be evaluated: "+err.Error()), Unfinished
		} else if f.some {
			return newVerdict(readiness.Failed, "--fail-on "+c.text, f.seen), Failed
		}
	}
	if len(g.For) == 0 {
		v := judge()
		return v, g.outcomeOf(v)
	}
	var rules, seen []string
	for _, c := range g.For {
		f, err := c.test(ctx, object)
		if err != nil {
			return newVerdict(readiness.Unknown, "--for "+c.text, "--for cannot be evaluated: "+err.Error()), Unfinished
		} else if !f.all {
			return g.unmet(newVerdict(readiness.Progressing, "--for "+c.text, f.seen), judge(), f.stale)
		}
		rules, seen = append(rules, "--for "+c.text), append(seen, f.seen)
	}
	return newVerdict(readiness.Ready, strings.Join(rules, " "), strings.Join(seen, "; ")), Done
}

// unmet lets the object's own verdict explain why a condition does not hold, or show that it never will.
func (g Goal) unmet(v, own readiness.Verdict, stale bool) (readiness.Verdict, Outcome) {
	switch {
	case g.wantsGone() && own.State == readiness.Terminating:
		return own, Unfinished
	case g.wantsGone():
		return newVerdict(v.State, v.Rule, "exists, and is not being deleted"), Unfinished
	case own.State == readiness.Ready || own.State == readiness.Unknown:
		return v, Unfinished
	case own.State != readiness.Progressing:
		return own, g.outcomeOf(own)
	case own.Message == v.Message || stale:
		return v, Unfinished
	}
	return newVerdict(v.State, v.Rule, v.Message+"; "+own.Message), Unfinished
}

func (g Goal) outcomeOf(v readiness.Verdict) Outcome {
	switch {
	case v.State == readiness.Ready, v.State == readiness.Suspended && g.AcceptSuspended:
		return Done
	case v.State == readiness.Failed && !v.Tentative:
		return Failed
	}
	return Unfinished
}

// absent decides on an object that does not exist. One that has not arrived yet has not been deleted.
func (g Goal) absent(existed bool) (readiness.Verdict, Outcome) {
	message := "does not exist"
	if existed {
		message = "was deleted"
	}
	switch {
	case g.wantsGone():
		return newVerdict(readiness.Missing, "--for "+deleted, message), Done
	case existed && has(g.FailOn, deleted):
		return newVerdict(readiness.Failed, "--fail-on "+deleted, message), Failed
	}
	return newVerdict(readiness.Missing, "", message), Unfinished
}

func newVerdict(state readiness.State, rule, message string) readiness.Verdict {
	return readiness.Verdict{State: state, Rule: rule, Message: text.Clip(message, maxMessage)}
}
