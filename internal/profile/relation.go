package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// Relation is a compiled entry of a children or references section.
type Relation struct {
	name                     string
	refs, labels, namespaces *expr.Expression
	kinds                    []v1alpha1.KindPattern
}

// Ref names one related object. Its namespace means nothing if its kind is cluster-scoped.
type Ref struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// Labelled describes related objects by their labels.
type Labelled struct {
	// Labels is not empty.
	Labels labels.Set
	// Kinds is empty for all.
	Kinds []v1alpha1.KindPattern
	// Namespaces are those besides the object's own. An empty name stands for cluster-scoped objects.
	Namespaces []string
}

// Relations compiles the children section.
func (p *Profile) Relations() ([]Relation, error) {
	return p.children.get(func() ([]Relation, error) { return compileRelations("children", p.Spec.Children) })
}

// Needs compiles the references section.
func (p *Profile) Needs() ([]Relation, error) {
	return p.references.get(func() ([]Relation, error) { return compileRelations("references", p.Spec.References) })
}

func compileRelations(section string, specs []v1alpha1.Relation) ([]Relation, error) {
	relations := make([]Relation, len(specs))
	for i, spec := range specs {
		var err error
		name := fmt.Sprintf("%s[%d]", section, i)
		compile := func(field, source string) (e *expr.Expression) {
			if source != "" && err == nil {
				if e, err = expr.Compile(source, "object"); err != nil {
					err = fmt.Errorf("spec.%s.%s: %w", name, field, err)
				}
			}
			return e
		}
		relations[i] = Relation{name, compile("refs", spec.Refs), compile("labels", spec.Labels), compile("namespaces", spec.Namespaces), spec.Kinds}
		if err != nil {
			return nil, err
		}
	}
	return relations, nil
}

func (r Relation) needsWhole() bool {
	return beyondMetadata(r.refs) || beyondMetadata(r.labels) || beyondMetadata(r.namespaces)
}

// Children evaluates the children section that covers object. With an error, it still returns what other entries found.
func (s *Set) Children(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) ([]Ref, []Labelled, error) {
	return s.related(ctx, kinds, object, Children, (*Profile).Relations)
}

// References is Children, for the references section.
func (s *Set) References(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) ([]Ref, []Labelled, error) {
	return s.related(ctx, kinds, object, References, (*Profile).Needs)
}

func (s *Set) related(ctx context.Context, kinds Kinds, object *unstructured.Unstructured, section Section, compile func(*Profile) ([]Relation, error)) (refs []Ref, labelled []Labelled, err error) {
	p, relations, err := compiledSection(ctx, s, kinds, object, section, compile)
	if p == nil {
		return nil, nil, err
	}
	var errs []error
	for _, r := range relations {
		if r.refs != nil {
			var found []Ref
			found, err = r.findRefs(ctx, object)
			refs = append(refs, found...)
		} else {
			var found Labelled
			if found, err = r.findLabelled(ctx, object); err == nil && len(found.Labels) > 0 {
				labelled = append(labelled, found)
			}
		}
		errs = append(errs, p.evalError(r.name, object, err))
	}
	return refs, labelled, errors.Join(errs...)
}

func (r Relation) findRefs(ctx context.Context, object *unstructured.Unstructured) ([]Ref, error) {
	// It takes the forms in which kinds store references, so that an expression can pass them on as they are.
	var entries []struct {
		Group      string `json:"group"`
		APIGroup   string `json:"apiGroup"`
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`

		Version         string `json:"version"`
		UID             string `json:"uid"`
		ResourceVersion string `json:"resourceVersion"`
		FieldPath       string `json:"fieldPath"`
	}
	if err := r.refs.Decode(ctx, expr.Variables{"object": object.Object}, &entries); err != nil {
		return nil, err
	}
	var refs []Ref
	for _, e := range entries {
		if e.Kind == "" {
			return nil, errors.New("each reference needs a kind")
		}
		if e.Name != "" { // controllers note a child before they have named it
			group := cmp.Or(e.Group, e.APIGroup, schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).Group)
			refs = append(refs, Ref{schema.GroupKind{Group: group, Kind: e.Kind}, cmp.Or(e.Namespace, object.GetNamespace()), e.Name})
		}
	}
	return refs, nil
}

func (r Relation) findLabelled(ctx context.Context, object *unstructured.Unstructured) (Labelled, error) {
	found, variables := Labelled{Kinds: r.kinds}, expr.Variables{"object": object.Object}
	if err := r.labels.Decode(ctx, variables, &found.Labels); err != nil || r.namespaces == nil {
		return found, err
	}
	err := r.namespaces.Decode(ctx, variables, &found.Namespaces)
	if _, missing := errors.AsType[expr.MissingError](err); missing {
		return found, nil
	}
	return found, err
}
