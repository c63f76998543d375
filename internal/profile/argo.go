package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube/manifest"
)

// argoKey holds the customizations of many kinds as YAML, and begins the keys that hold one each.
const argoKey = "resource.customizations"

// argoOtherTypes are the customizations that have no bearing on health. Any other is a misspelling.
var argoOtherTypes = []string{"actions", "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields"}

// ArgoRule is a health script from Argo CD's argocd-cm.
type ArgoRule struct {
	Source string
	// wildcard is matched with GROUP/KIND, or with a core kind alone. Without it, the Profile names the kind.
	wildcard string
}

func (r *ArgoRule) wild() bool { return r != nil && r.wildcard != "" }

func (r *ArgoRule) covers(kind schema.GroupKind) bool {
	// In Argo CD a star matches the slash too.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", " ") }
	matches, _ := path.Match(flat(r.wildcard), flat(strings.TrimPrefix(kind.Group+"/"+kind.Kind, "/"))) // checked when it was read
	return matches
}

// resemblesArgoKey is loose, so that a misspelt key is refused, and not passed over.
func resemblesArgoKey(key string) bool {
	key = strings.ToLower(key)
	return strings.HasPrefix(key, "resource.customi") || strings.HasPrefix(key, "resources.customi")
}

func hasArgoKeys(fields map[string]any) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(fields)), resemblesArgoKey)
}

// fromArgoConfigMap goes by the keys, and not by the ConfigMap's name, which a patch or a chart may have changed.
func fromArgoConfigMap(data map[string]any) ([]*Profile, error) {
	scripts := map[string]string{}
	// Sorted, argoKey comes first, so that a kind's own key overrides it, as in Argo CD.
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !resemblesArgoKey(key) {
			continue
		}
		var err error
		if key == argoKey {
			err = readArgoOverrides(data[key], scripts)
		} else {
			err = readArgoKey(key, data[key], scripts)
		}
		if err != nil {
			return nil, fmt.Errorf("data[%q]: %w", key, err)
		}
	}

	// Argo CD takes any of the wildcards that match. Here it is the one that spells out most.
	spelled := func(kinds string) int { return len(kinds) - strings.Count(kinds, "*") - strings.Count(kinds, "?") }
	var profiles []*Profile
	for _, kinds := range slices.SortedFunc(maps.Keys(scripts), func(a, b string) int { return cmp.Or(spelled(b)-spelled(a), strings.Compare(a, b)) }) {
		if strings.TrimSpace(scripts[kinds]) == "" {
			continue
		}
		p, err := argoProfile(kinds, scripts[kinds])
		if err != nil {
			return nil, fmt.Errorf("the health script for %q: %w", kinds, err)
		}
		profiles = append(profiles, p)
	}
	return profiles, nil
}

var errNotText = errors.New("it must be text; put | after the key, and indent the lines below")

func readArgoKey(key string, value any, scripts map[string]string) error {
	rest, prefixed := strings.CutPrefix(key, argoKey+".")
	what, kind, _ := strings.Cut(rest, ".")
	switch {
	case prefixed && slices.Contains(argoOtherTypes, what):
		return nil
	case !prefixed || kind == "" || what != "health" && what != "useOpenLibs":
		return fmt.Errorf("there is no such key in Argo CD; that of a health script is %s.health.GROUP_KIND", argoKey)
	case strings.Count(kind, "_") > 1 || strings.ContainsAny(kind, "/*?["):
		return fmt.Errorf("it must end in GROUP_KIND, or in a core kind alone; wildcards go in the key %s", argoKey)
	case what == "useOpenLibs":
		// It changes nothing: the harmless libraries are always open, and the others never.
		if _, err := strconv.ParseBool(fmt.Sprint(value)); err != nil {
			return errors.New(`it must be "true" or "false"`)
		}
		return nil
	case kind == "all":
		kind = "*_*"
	}
	source, ok := value.(string)
	if !ok && value != nil {
		return errNotText
	}
	scripts[strings.Replace(kind, "_", "/", 1)] = source
	return nil
}

func readArgoOverrides(value any, scripts map[string]string) error {
	text, ok := value.(string)
	if !ok && value != nil {
		return errNotText
	}
	if err := manifest.CheckAliases([]byte(text)); err != nil {
		return err
	}
	// To override a merge is to repeat a key.
	toJSON := yaml.YAMLToJSONStrict
	if strings.Contains(text, "<<:") {
		toJSON = yaml.YAMLToJSON
	}
	data, err := toJSON([]byte(text))
	if err != nil {
		return fmt.Errorf("%w; a key that begins with * needs quotes", err)
	}
	var overrides map[string]map[string]json.RawMessage
	if json.Unmarshal(data, &overrides) != nil {
		return errors.New("it must map each GROUP/KIND to fields such as health.lua; check its indentation")
	}
	for _, kinds := range slices.Sorted(maps.Keys(overrides)) {
		var health struct {
			Source   string `json:"health.lua"`
			OpenLibs bool   `json:"health.lua.useOpenLibs"`
		}
		maps.DeleteFunc(overrides[kinds], func(field string, _ json.RawMessage) bool { return slices.Contains(argoOtherTypes, field) })
		if err := decodeStrictly(overrides[kinds], &health); err != nil {
			return fmt.Errorf("%s: %w", kinds, err)
		}
		scripts[kinds] = health.Source
	}
	return nil
}

var argoWildcard = regexp.MustCompile(`^([-.a-z0-9*?\[\]]+/)?[-.A-Za-z0-9*?\[\]]+$`)

func argoProfile(kinds, source string) (*Profile, error) {
	p := &Profile{Name: "health of " + kinds, Argo: &ArgoRule{Source: source}}
	if strings.ContainsAny(kinds, "*?[{") {
		if _, err := path.Match(kinds, ""); err != nil || len(kinds) > 253+1+63 || !argoWildcard.MatchString(kinds) {
			return nil, errors.New("a wildcard is GROUP/KIND with *, ? or [a-z] in it; write an entry for each alternative")
		}
		p.Argo.wildcard = kinds
		return p, nil
	}
	group, kind, grouped := strings.Cut(kinds, "/")
	if !grouped {
		group, kind = "", kinds
	} else if group == "" {
		return nil, fmt.Errorf("a core kind is written alone, as %s; Argo CD would not use this script", kind)
	}
	p.Spec.Kinds = []v1alpha1.KindPattern{{Group: group, Kind: kind}}
	if validateKinds("", p.Spec.Kinds) != nil {
		return nil, fmt.Errorf("it needs a group without a version, and a kind, as in the key %s.health.example.com_Database, or example.com/Database in %[1]s", argoKey)
	}
	return p, nil
}
