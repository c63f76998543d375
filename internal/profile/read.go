package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube/manifest"
)

// ReadPath reads the rules in a file, a directory with all below it, or "-" for stdin. It checks their form, but compiles nothing.
func ReadPath(path string, stdin io.Reader) ([]*Profile, error) {
	files, err := manifest.ReadPath(path, true, stdin)
	if err != nil {
		return nil, err
	}
	var all []*Profile
	for _, file := range files {
		profiles, err := FromFile(file)
		if err != nil {
			return nil, err
		}
		all = append(all, profiles...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no rules: no Profile, no kapp Config with waitRules, no Flux object with healthCheckExprs, and no argocd-cm with health scripts", path)
	}
	return all, nil
}

// FromFile takes the rules among a file's objects. Others are passed over, since other tools' rules live among them.
func FromFile(file manifest.File) ([]*Profile, error) {
	var all []*Profile
	for _, object := range file.Objects {
		profiles, err := fromObject(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", file.Name, strings.TrimSpace(object.GetKind()+" "+object.GetName()), err)
		}
		for _, p := range profiles {
			p.Origin = file.Name
		}
		all = append(all, profiles...)
	}
	return all, nil
}

func fromObject(object *unstructured.Unstructured) ([]*Profile, error) {
	kind := object.GroupVersionKind()
	_, hasKinds, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "kinds")
	_, hasReady, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ready")
	_, hasWaitRules := object.Object["waitRules"]
	_, holdsConfig := object.GetLabels()[kappConfigLabel]
	data, _ := object.Object["data"].(map[string]any)
	switch {
	case kind == v1alpha1.GroupVersion.WithKind("Profile"):
		p, err := fromProfile(object)
		return []*Profile{p}, err
	case hasKinds && (hasReady || kind.Kind == "Profile"):
		return nil, fmt.Errorf("a Profile has apiVersion %s and kind Profile", v1alpha1.GroupVersion)
	case kind.Group == kappGroup || hasWaitRules:
		return fromKappConfig(object)
	case kind.Kind == "ConfigMap" && holdsConfig:
		return fromKappConfigMap(object)
	case hasArgoKeys(object.Object) || hasArgoKeys(data) && kind.Kind != "ConfigMap":
		return nil, errors.New("the health scripts of Argo CD go under data, in an object of kind ConfigMap; check the kind and the indentation")
	case kind.Kind == "ConfigMap":
		return fromArgoConfigMap(data)
	}
	return fromFlux(object)
}

func fromProfile(object *unstructured.Unstructured) (*Profile, error) {
	var p v1alpha1.Profile
	if err := decodeStrictly(object.Object, &p); err != nil {
		return nil, err
	}
	if p.Name == "" {
		return nil, errors.New("it needs metadata.name")
	}
	if ready, written, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ready"); written && ready == nil {
		return nil, errors.New("spec.ready is empty; give it one of cel, waitFor, starlark and lua, or remove it")
	}
	return &Profile{Name: p.Name, Spec: p.Spec}, Validate(&p.Spec)
}

var mistyped = regexp.MustCompile(`^json: cannot unmarshal (\w+) into Go (?:struct field \w*\.(\S+)|value) of type (\S+)$`)

// decodeStrictly refuses unknown fields, also those that differ only in case.
func decodeStrictly(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(data, into)
	if err != nil {
		switch m := mistyped.FindStringSubmatch(err.Error()); {
		case m == nil:
			return err
		case m[3] == "string" && m[1] != "object" && m[1] != "array":
			return fmt.Errorf("%s must be text, but YAML reads it as a %s; put it in quotes", m[2], m[1])
		default:
			return fmt.Errorf("%s has the wrong form: it cannot be a JSON %s", cmp.Or(m[2], "it"), m[1])
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("%w; check its spelling and indentation", unknown[0])
	}
	return nil
}
