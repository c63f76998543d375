package move

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

// Verdicts judges the objects of p that travel, as the target has them after Run. Their rules see only descendants that came along.
func (m *Mover) Verdicts(ctx context.Context, p *Plan) (map[kube.ID]readiness.Verdict, error) {
	entries := where(p.Entries, (*Entry).travels)
	// What has moved was last seen in the answer to its release.
	if err := m.readTargets(ctx, where(entries, func(e *Entry) bool { return !e.moves() || e.target == nil })); err != nil {
		return nil, err
	}
	var index graph.Index
	for _, e := range entries {
		if e.target != nil {
			index.Put(e.target)
		}
	}
	judge := readiness.Judge{Profiles: m.Profiles, Kinds: m.Target.Objects, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
	verdicts := map[kube.ID]readiness.Verdict{}
	for _, e := range entries {
		verdicts[e.ID] = readiness.Verdict{State: readiness.Missing, Message: "the target does not have it"}
		if e.target != nil {
			verdicts[e.ID] = judge.Verdict(ctx, e.target, func(context.Context, readiness.Scope) ([]*unstructured.Unstructured, error) {
				return index.Descendants(e.target), nil
			})
		}
	}
	return verdicts, ctx.Err()
}
