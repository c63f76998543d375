// Package move takes live objects to another cluster. It can be killed at any moment: each object then exists in at least
// one cluster and is reconciled in at most one, and the same move, run again, goes on from what it finds in the two.
package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

const (
	// After recopyPasses, an object that still changes is left to its removal, which copies it once more.
	recopyPasses = 3
	maxPasses    = 8
)

// Mover moves some roots, with their descendants, with the rights of its user.
type Mover struct {
	Source, Target Side
	Profiles       *profile.Set
	// Roots are objects, or the one result of AllOf.
	Roots []kube.ID
	// User is the name that the source knows.
	User string

	// AllowUnpaused are the kinds that may run in both clusters.
	AllowUnpaused []schema.GroupKind
	// AllowUnlisted lets the move go on without having looked for dependants everywhere.
	AllowUnlisted bool
	// Timeout bounds each wait.
	Timeout time.Duration
	// Lease, if set, replaces defaultLease.
	Lease time.Duration
	// Progress is given lines for the user, by several goroutines.
	Progress func(line string)

	rights sync.Map
}

// Unfinished is the error of a move that has stopped in a phase, and left its journal.
type Unfinished struct {
	Phase Phase
	error
}

func (u Unfinished) Unwrap() error { return u.error }

// Plan says what Run would do, and why it would refuse. It stores nothing.
func (m *Mover) Plan(ctx context.Context) (*Plan, error) {
	j, err := m.openJournal(ctx)
	if err != nil {
		return nil, err
	}
	switch source, err := m.Source.identity(ctx); {
	case err != nil:
		return nil, err
	case source.is(j.Target):
		return nil, fmt.Errorf("the target, %s, is the source; name another cluster", m.Target.Host)
	case j.Phase == RollingBack:
		return nil, errors.New("this move is being rolled back; finish that with --rollback, and then start again")
	case j.Phase == Releasing:
		return &Plan{Entries: j.entries, Resumes: j.Phase, journal: j}, nil
	case !j.exists() && m.wholeNamespace() == "":
		if arrived, err := m.arrived(ctx); arrived != nil || err != nil {
			return &Plan{Entries: arrived, Finished: true, journal: j}, err
		}
	}
	p, err := m.plan(ctx, j)
	if err != nil {
		return nil, err
	}
	if err := m.noteHooks(ctx, p); err != nil {
		return nil, err
	}
	p.Finished = m.wholeNamespace() != "" && p.changesNothing()
	return p, nil
}

func (m *Mover) plan(ctx context.Context, j *journal) (*Plan, error) {
	p := &Plan{Resumes: j.Phase, journal: j}
	if err := m.survey(ctx, p); err != nil {
		return nil, err
	}
	return p, m.check(ctx, p)
}

// arrived returns the roots if they are all at the target, and none is in the source.
func (m *Mover) arrived(ctx context.Context) (roots []*Entry, err error) {
	for _, id := range m.Roots {
		if here, err := m.Source.get(ctx, id, ""); here != nil || err != nil {
			return nil, err
		}
		there, err := m.Target.get(ctx, id, "")
		if there == nil || annotated(there, claim.MoveAnnotation) {
			return nil, err
		}
		roots = append(roots, &Entry{ID: id, Version: there.GroupVersionKind().Version, Action: Move})
	}
	return roots, nil
}

// finished reports whether a move that has no journal has ended, rather than not begun.
func (m *Mover) finished(ctx context.Context) (bool, error) {
	if m.wholeNamespace() != "" {
		return m.namespaceArrived(ctx)
	}
	roots, err := m.arrived(ctx)
	return roots != nil, err
}

// Run carries out p, which it updates to what was done. It refuses a plan that has problems.
func (m *Mover) Run(ctx context.Context, p *Plan) error {
	if err := p.refusal(); err != nil || p.Finished {
		return err
	}
	j, resumed := p.journal, p.journal.exists()
	if !resumed {
		if err := m.runHooks(ctx, where(p.Entries, (*Entry).moves)); err != nil {
			return err
		}
	}
	err := m.withLease(ctx, j, where(p.Entries, (*Entry).getsCopy), func(ctx context.Context) error {
		if j.Phase != Releasing {
			if err := m.transfer(ctx, p, resumed); err != nil {
				return err
			}
		}
		m.Progress("Releasing the objects at the target")
		return m.releaseCopies(ctx, p)
	})
	if err != nil {
		return j.unfinished(err)
	}
	return nil
}

func (j *journal) unfinished(err error) error {
	if !j.exists() || errors.Is(err, ErrRunning) {
		return err
	}
	return Unfinished{j.Phase, err}
}

// transfer ends with the objects paused at the target, and gone from the source.
func (m *Mover) transfer(ctx context.Context, p *Plan, replan bool) error {
	for round := 0; ; round++ {
		if err := m.copyAll(ctx, p, replan || round > 0); err != nil {
			return err
		}
		if err := m.commit(ctx, p); err != nil {
			return err
		}
		m.Progress("The target has it all. Removing the objects from the source")
		switch late, err := m.copier(p).removeAll(ctx, p.Entries); {
		case err != nil:
			return err
		case len(late) == 0:
			return p.journal.record(ctx, Releasing, nil)
		case round == maxPasses:
			return fmt.Errorf("dependants keep being made, such as %s; stop whatever does that", some(late))
		default:
			m.Progress("Found " + some(late) + ", made since the plan")
		}
	}
}

// copyAll ends with the source paused, and the target a paused copy of it.
func (m *Mover) copyAll(ctx context.Context, p *Plan, replan bool) error {
	j := p.journal
	for pass := 0; ; pass++ {
		// Each look at both clusters verifies the pass before it. A try that was killed may have written since our first.
		if replan || pass > 0 {
			next, err := m.plan(ctx, j)
			if err != nil {
				return err
			}
			if err := next.refusal(); err != nil {
				return err
			}
			p.Entries = next.Entries
		}
		c, copied := m.copier(p), where(p.Entries, (*Entry).getsCopy)
		if err := j.record(ctx, j.Phase, copied); err != nil {
			return err
		}
		due := where(copied, func(e *Entry) bool {
			return e.target == nil || e.moves() && !e.committed && !j.frozen(ctx, e) || pass < recopyPasses && !c.current(e)
		})
		if len(due) == 0 {
			return nil
		} else if pass == maxPasses {
			return fmt.Errorf("%s keeps being made or unpaused; stop whatever does that, or move it along", some(due))
		}
		m.Progress("Holding and copying " + some(due))
		if err := m.freeze(ctx, j, where(copied, (*Entry).moves)); err != nil {
			return err
		}
		for _, level := range levels(copied) {
			// What its parent had paused counts as acknowledged at once, and yet its controller answers our claim.
			// So it is read as late as can be, or it would be copied twice.
			if err := m.refresh(ctx, where(level, (*Entry).answers)); err != nil {
				return err
			}
			if err := each(ctx, level, c.sync); err != nil {
				return err
			}
		}
	}
}

// commit passes the point of no return, after undoing what was done to objects that no longer move.
func (m *Mover) commit(ctx context.Context, p *Plan) error {
	j := p.journal
	if j.Phase == Removing {
		return nil
	}
	planned := map[kube.ID]bool{}
	for _, e := range p.Entries {
		planned[e.ID] = e.travels()
	}
	dropped := func(e *Entry) bool { return !planned[e.ID] && e.moves() }
	if err := m.undo(ctx, j, where(j.entries, dropped)); err != nil {
		return err
	}
	if err := m.release(ctx, m.Source, j, where(p.Entries, func(e *Entry) bool { return e.Action == Copy && moveOf(e.source) == j.ID })); err != nil {
		return err
	}
	j.entries = slices.DeleteFunc(j.entries, dropped)
	return j.record(ctx, Removing, nil)
}

// PlanRollback returns the objects that Rollback would put back.
func (m *Mover) PlanRollback(ctx context.Context) (*Plan, error) {
	j, err := m.openJournal(ctx)
	switch {
	case err != nil:
		return nil, err
	case j.Phase == Removing || j.Phase == Releasing:
		return nil, errors.New("it is too late to roll back, since objects may have left the source; finish the move by the same command without --rollback, and then move them back")
	case !j.exists():
		if finished, err := m.finished(ctx); err != nil {
			return nil, err
		} else if finished {
			return nil, errors.New("it is too late to roll back, since the move has finished; move the objects back instead")
		}
	}
	return &Plan{Entries: j.entries, Resumes: j.Phase, Finished: !j.exists(), journal: j}, nil
}

// Rollback removes the copies, and lets the source go on as it was.
func (m *Mover) Rollback(ctx context.Context, p *Plan) error {
	if p.Finished {
		return nil
	}
	j := p.journal
	if err := m.withLease(ctx, j, nil, func(ctx context.Context) error {
		if err := j.record(ctx, RollingBack, nil); err != nil {
			return err
		}
		return m.undo(ctx, j, j.entries)
	}); err != nil {
		return j.unfinished(err)
	}
	return nil
}
