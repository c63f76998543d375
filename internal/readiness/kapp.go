package readiness

import (
	"context"
	"slices"
	"strconv"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/profile"
)

func compileKapp(spec *profile.KappRule, runner script.Runner) (r rule, err error) {
	if spec.YTT == nil {
		r.judge = func(_ context.Context, s *subject) Verdict {
			v := matchConditions(s, spec.ConditionMatchers)
			v.Fields = []string{"$.status.conditions"}
			return v
		}
		for _, m := range spec.ConditionMatchers {
			r.source += strconv.Quote(m.Type)
		}
	} else if r, err = compileStarlark(script.Script{Source: spec.YTT.FuncContractV1.Source, YTT: true}, runner); err != nil {
		return rule{}, at("ytt", err)
	}
	if judge := r.judge; spec.SupportsObservedGeneration {
		r.judge = func(ctx context.Context, s *subject) Verdict {
			// Every rule waits while observedGeneration is behind. This one also waits while it is absent.
			if observed, generation := s.count("status", "observedGeneration"), s.count("metadata", "generation"); observed != generation {
				return staleVerdict("status", "$.status.observedGeneration", observed, generation)
			}
			return judge(ctx, s)
		}
	}
	return r, nil
}

func matchConditions(s *subject, matchers []profile.KappCondition) Verdict {
	hit := func(counts func(profile.KappCondition) bool) (condition, bool) {
		for _, c := range s.conditions() {
			current := c.count("observedGeneration") == s.count("metadata", "generation")
			if slices.ContainsFunc(matchers, func(m profile.KappCondition) bool {
				return counts(m) && m.Type == c.kind() && m.Status == c.text("status") && (current || !m.SupportsObservedGeneration)
			}) {
				return c, true
			}
		}
		return condition{}, false
	}
	if c, ok := hit(func(m profile.KappCondition) bool { return m.Failure }); ok {
		return newVerdict(Failed, "%s", c)
	}
	if c, ok := hit(func(m profile.KappCondition) bool { return m.Success }); ok {
		return newVerdict(Ready, "%s", c)
	}
	return newVerdict(Progressing, "no current condition means success or failure: %s", s.digest([]string{"$.status.conditions"}))
}
