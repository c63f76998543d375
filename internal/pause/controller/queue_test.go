package controller

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
)

func TestWhichEventsEnqueueAPause(t *testing.T) {
	i := &interest{
		target:     target.Matcher{Target: v1alpha1.Target{Group: "example.com", Kind: "App", Name: "app"}},
		namespaces: sets.New("shop"), members: sets.New[types.UID]("member"),
	}
	part := func(namespace, name string, owners ...object) object {
		return newObject(exampleKind("Part"), namespace, name, owners...)
	}
	app, other, namespace := newObject(exampleKind("App"), "far", "app"), newObject(exampleKind("App"), "far", "other"), newObject(kube.NamespaceKind, "", "far")
	labelled := part("shop", "stranger")
	labelled.SetLabels(map[string]string{"a": "b"})
	for name, tc := range map[string]struct {
		old, now object
		want     bool
	}{
		"a member changes":          {part("shop", "member"), part("shop", "member"), true},
		"a member goes":             {part("shop", "member"), nil, true},
		"a possible target changes": {app, app, true},
		"another of its kind":       {other, other, false},
		"a namespace changes":       {namespace, namespace, true},
		"a stranger comes":          {nil, part("shop", "stranger"), true},
		"a stranger comes far away": {nil, part("far", "stranger"), false},
		"a stranger changes":        {part("shop", "stranger"), part("shop", "stranger"), false},
		"a stranger is adopted":     {part("shop", "stranger"), part("shop", "stranger", app), true},
		"a stranger is labelled":    {part("shop", "stranger"), labelled, true},
		"a stranger goes":           {part("shop", "stranger"), nil, false},
	} {
		NewWithT(t).Expect(i.concerns(tc.old, tc.now)).To(Equal(tc.want), name)
	}
}
