package verdict

import "context"

// generic judges a kind that has no rule.
func generic(ctx context.Context, s *subject) Verdict {
	if len(s.child("status")) == 0 {
		return withoutStatus(ctx, s)
	}
	return awaiting("Ready")(s.node)
}

// withoutStatus tells a kind that has no status from an object that no controller has seen.
func withoutStatus(ctx context.Context, s *subject) Verdict {
	v := say(Progressing, "has no status yet")
	if statusless, err := s.kinds.Statusless(ctx, s.GroupVersionKind()); err != nil {
		v.Message += ", and whether its kind has one cannot be told: " + err.Error()
	} else if statusless {
		v = say(Ready, "exists, and its kind has no status")
	}
	v.Fields = []string{"$.status"}
	return v
}
