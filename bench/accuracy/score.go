package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// result is an example with the verdict that it got.
type result struct {
	example
	got readiness.Verdict
}

func judge(ctx context.Context, profiles *profile.Set, corpus []example) []result {
	j := readiness.Judge{Profiles: profiles, Kinds: readiness.Definitions{}}
	var results []result
	for _, e := range corpus {
		results = append(results, result{e, j.Verdict(ctx, e.object(), nil)})
	}
	return results
}

// exact counts Terminating as Progressing, since the corpus has no such label.
func (r result) exact() bool {
	return r.got.State == r.Expected || r.got.State == readiness.Terminating && r.Expected == readiness.Progressing
}

// share is how many of some cases have a property.
type share struct{ hits, of int }

func (s *share) add(hit bool) {
	if s.of++; hit {
		s.hits++
	}
}

func (s share) String() string {
	if s.of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%% (%d/%d)", 100*float64(s.hits)/float64(s.of), s.hits, s.of)
}

type score struct {
	vendors sets.Set[vendor]
	// exact is of all cases, recognised of the ready ones, and falseReady of the others.
	exact, falseReady, recognised share
	// falseStop is, of the cases not labelled Failed, those on which a wait would end with a failure.
	falseStop share
}

func scoreOf(results []result, counts func(result) bool) score {
	s := score{vendors: sets.New[vendor]()}
	for _, r := range results {
		if !counts(r) {
			continue
		}
		s.vendors.Insert(r.vendor())
		s.exact.add(r.exact())
		if r.Expected == readiness.Ready {
			s.recognised.add(r.got.State == readiness.Ready)
		} else {
			s.falseReady.add(r.got.State == readiness.Ready)
		}
		if r.Expected != readiness.Failed {
			s.falseStop.add(r.got.State == readiness.Failed && !r.got.Tentative)
		}
	}
	return s
}
