package expr

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
)

func TestCondition(t *testing.T) {
	object := Variables{"object": map[string]any{"replicas": int64(3), "size": "2Gi", "items": make([]any, 2000)}}
	for name, tc := range map[string]struct {
		source                string
		want                  bool
		compileErr, evalError string
	}{
		"is true":                         {source: "object.replicas > 2", want: true},
		"is false":                        {source: "object.replicas > 3"},
		"has optional fields":             {source: "object.?paused.orValue(true)", want: true},
		"has the API server's libraries":  {source: "quantity(object.size).isGreaterThan(quantity('1Gi'))", want: true},
		"gives the position of a mistake": {source: "true &&\n  objekt.x", compileErr: "line 2, column 3: undeclared reference to 'objekt'"},
		"survives a dyn optional entry":   {source: "[?object.size] == []", evalError: "non-optional value 2Gi"},
		"must be able to give a boolean":  {source: "'yes'", compileErr: "it gives string"},
		"must really give a boolean":      {source: "object.size", evalError: "it gave string"},
		"names a field that is not there": {source: "object.paused", evalError: "no such key: paused"},
		"stops at the limit":              {source: "object.items.all(a, object.items.all(b, a == b))", evalError: "limit of 10 million steps"},
	} {
		runWithTimeStopped(t, name, func(t *testing.T) {
			g := NewWithT(t)
			condition, err := CompileCondition(tc.source, "object")
			if tc.compileErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.compileErr)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			got, err := condition.Eval(t.Context(), object)
			if tc.evalError != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.evalError)))
				return
			}
			g.Expect(got, err).To(Equal(tc.want))
		})
	}
}

func TestConditionStopsWithItsContext(t *testing.T) {
	g := NewWithT(t)
	condition, err := CompileCondition("items.all(a, a == null)", "items")
	g.Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = condition.Eval(ctx, Variables{"items": make([]any, 1000)})
	g.Expect(err).To(MatchError(ContainSubstring("interrupted")))
}
