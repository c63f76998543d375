package reconciler

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/engine"
)

// controllerPrefix begins the names of our controllers in the engine. The parents' kind comes next.
const controllerPrefix = "reconciler/"

// kindName is that of the controller for a whole kind, so that the engine never lets two of them overlap.
func kindName(kind schema.GroupKind) string { return controllerPrefix + kind.String() }

func partPrefix(kind schema.GroupKind) string { return kindName(kind) + "/part/" }

// ownName is that of r's controller while it is one of several on kind.
func ownName(r *v1alpha1.Reconciler, kind schema.GroupKind) string {
	if decorates(r) {
		return kindName(kind) + "/decorator/" + r.Name
	}
	return partPrefix(kind) + r.Name
}

func controllerName(r *v1alpha1.Reconciler, kind schema.GroupKind) string {
	if decorates(r) || hasSelector(r.Spec.Parent) {
		return ownName(r, kind)
	}
	return kindName(kind)
}

// launch runs a controller, once those have stopped that could have the same parents. It says why it does not run yet.
func (m *manager) launch(kind schema.GroupKind, name string, spec engine.Spec) (*condition.Problem, error) {
	covers := func(whole, part string) bool {
		return whole == kindName(kind) && strings.HasPrefix(part, partPrefix(kind))
	}
	if problem := m.stop(kind, func(other string) bool { return covers(name, other) || covers(other, name) }); problem != nil {
		return problem, nil
	}
	m.launched.Store(name, kind)
	if err := m.config.Engine.Run(name, spec); err != nil {
		return nil, err
	}
	return problemOf(m.config.Engine.Status(name)), nil
}

// stop stops the chosen controllers of a kind. It returns nil once all of them have returned.
func (m *manager) stop(kind schema.GroupKind, chosen func(name string) bool) (waiting *condition.Problem) {
	for key, its := range m.launched.Range {
		name := key.(string)
		if its != kind || !chosen(name) {
			continue
		}
		m.config.Engine.Stop(name)
		if status := m.config.Engine.Status(name); status.State != engine.Stopped {
			waiting = problemOf(status)
		} else {
			m.launched.Delete(name)
		}
	}
	return waiting
}
