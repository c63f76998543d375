package move

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// release takes the move's claim and annotation off entries' objects on one side.
func (m *Mover) release(ctx context.Context, s Side, j *journal, entries []*Entry) error {
	found, err := s.read(ctx, entries)
	if err != nil {
		return err
	}
	return inReleaseOrder(ctx, entries, func(ctx context.Context, e *Entry) error {
		_, err := m.releaseOne(ctx, s, j, found[e.ID])
		return err
	})
}

// releaseCopies is release, at the end of a move. It does not read the copies that this process has verified: the
// API server refuses the write to one that has changed since, and that one is read then.
func (m *Mover) releaseCopies(ctx context.Context, p *Plan) error {
	recorded := map[kube.ID]bool{}
	for _, e := range p.journal.entries {
		recorded[e.ID] = true
	}
	p.complete(p.journal.entries)
	entries := where(p.Entries, func(e *Entry) bool { return recorded[e.ID] })
	if err := m.readTargets(ctx, where(entries, func(e *Entry) bool { return moveOf(e.target) != p.journal.ID })); err != nil {
		return err
	}
	return inReleaseOrder(ctx, entries, func(ctx context.Context, e *Entry) (err error) {
		e.target, err = m.releaseOne(ctx, m.Target, p.journal, e.target)
		return err
	})
}

// inReleaseOrder takes first the objects that stay in the source, since others need them, and then the rest from the bottom up.
func inReleaseOrder(ctx context.Context, entries []*Entry, release func(context.Context, *Entry) error) error {
	order := levels(where(entries, (*Entry).moves))
	order = append(order, where(entries, func(e *Entry) bool { return !e.moves() }))
	return upwards(ctx, order, release)
}

// releaseOne returns the stored object, or nil if there is none. It leaves alone one that does not have the move's annotation.
func (m *Mover) releaseOne(ctx context.Context, s Side, j *journal, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if moveOf(object) != j.ID {
		return object, nil
	}
	stored, err := s.writer().Update(ctx, object, func(object *unstructured.Unstructured) error {
		kube.Annotate(object, claim.MoveAnnotation, "")
		switches, err := claim.SwitchFinder{Kinds: s.Objects, Profiles: m.Profiles, Cluster: s.Client}.Find(ctx, object)
		if err != nil {
			return err
		}
		released, err := claim.Release(object, switches, j.made)
		for _, r := range released {
			if r.Refused != nil {
				return fmt.Errorf("no Profile has its switch %s; repeat the command with the --rules of the move", r.Setting)
			}
		}
		return err
	})
	if err != nil && !errors.Is(err, kube.ErrGone) {
		return nil, fmt.Errorf("releasing %s at %s: %w", kube.IDOf(object), s.Host, err)
	}
	return stored, nil
}
