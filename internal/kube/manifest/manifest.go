// Package manifest reads Kubernetes objects from files as people save them: YAML or JSON, one document or many, or Lists.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/text"
)

// maxSize is for one file. The parsers themselves limit nesting, to 10,000 levels.
const maxSize = 256 << 20

// maxListDepth is for Lists in Lists. An error names each level.
const maxListDepth = 100

// Read returns the objects in r, in order. Each has an apiVersion and a kind. name is for errors.
func Read(name string, r io.Reader) ([]*unstructured.Unstructured, error) {
	objects, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return objects, nil
}

func read(r io.Reader) ([]*unstructured.Unstructured, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; split it", maxSize>>20)
	}
	documents, isJSON := splitJSON(data)
	if !isJSON {
		if documents, err = splitYAML(data); err != nil {
			return nil, err
		}
	}
	var objects []*unstructured.Unstructured
	for i, document := range documents {
		var value any
		duplicates, err := kjson.UnmarshalStrict(document, &value)
		if err = errors.Join(append(duplicates, err)...); err == nil {
			objects, err = flatten(objects, value, schema.GroupVersionKind{}, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
	}
	return objects, nil
}

// splitJSON takes a stream of JSON values, as jq and `kubectl get -w -o json` print. YAML cannot.
func splitJSON(data []byte) (documents []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
}

// splitYAML reads with kubectl's parser, so that `yes` and `0755` mean what they do to it.
func splitYAML(data []byte) ([]json.RawMessage, error) {
	if err := CheckAliases(data); err != nil {
		return nil, err
	}
	decoder := yamlv2.NewDecoder(bytes.NewReader(data))
	// A repeated key is mostly a forgotten "---", which would lose an object. But to override a merge is to repeat a key.
	merges := bytes.Contains(data, []byte("<<:"))
	decoder.SetStrict(!merges)
	written := yamlv2.NewDecoder(bytes.NewReader(data))
	var documents []json.RawMessage
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if repeated, ok := errors.AsType[*yamlv2.TypeError](err); ok {
			return nil, fmt.Errorf("%s; %s", repeated.Errors[0], cureForRepeatedKey)
		} else if err != nil {
			return nil, syntaxError(err)
		}
		if merges {
			// A MapSlice has the keys as they are written, without the merged ones.
			var keys yamlv2.MapSlice
			if _, isMap := value.(map[any]any); written.Decode(&keys) == nil && isMap {
				if key, ok := repeatedKey(keys); ok {
					return nil, fmt.Errorf("document %d: key %q is repeated; %s", len(documents)+1, key, cureForRepeatedKey)
				}
			}
		}
		document, err := toJSON(value)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", len(documents)+1, err)
		}
		documents = append(documents, document)
	}
}

func syntaxError(err error) error {
	return fmt.Errorf("%w; if it looks right, check for tabs, non-breaking spaces, a Markdown fence, or comments in JSON", err)
}

const cureForRepeatedKey = `remove one, or put a "---" line between two objects`

// repeatedKey finds a key that one of the maps in value has twice.
func repeatedKey(value any) (string, bool) {
	below, _ := value.([]any)
	fields, _ := value.(yamlv2.MapSlice)
	seen := map[string]bool{}
	for _, field := range fields {
		key := fmt.Sprint(field.Key)
		if seen[key] {
			return key, true
		}
		seen[key], below = true, append(below, field.Value)
	}
	for _, item := range below {
		if key, ok := repeatedKey(item); ok {
			return key, true
		}
	}
	return "", false
}

func toJSON(value any) ([]byte, error) {
	plain, err := withTextKeys(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(plain)
}

// withTextKeys copies value, and spells keys that are numbers or booleans as kubectl does.
func withTextKeys(value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = withTextKeys(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			name, err := keyText(key)
			if err != nil {
				return nil, err
			}
			if _, repeated := fields[name]; repeated {
				return nil, fmt.Errorf("key %q is repeated; %s", name, cureForRepeatedKey)
			}
			if fields[name], err = withTextKeys(item); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}

var yamlFloats = strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan")

func keyText(key any) (string, error) {
	switch key := key.(type) {
	case string:
		return key, nil
	case bool, int, int64:
		return fmt.Sprint(key), nil
	case float64:
		return yamlFloats.Replace(strconv.FormatFloat(key, 'g', -1, 32)), nil
	case nil:
		return "", errors.New("a key is null; put it in quotes")
	}
	return "", fmt.Errorf("key %v is not text; put it in quotes", key)
}

// flatten appends the objects in value. The items of a typed list, such as a PodList, may leave their kind implied.
func flatten(objects []*unstructured.Unstructured, value any, implied schema.GroupVersionKind, depth int) ([]*unstructured.Unstructured, error) {
	switch value := value.(type) {
	case nil:
		return objects, nil
	case []any:
		if depth == maxListDepth {
			return nil, fmt.Errorf("lists of objects are nested deeper than the limit of %d", maxListDepth)
		}
		for i, item := range value {
			var err error
			if objects, err = flatten(objects, item, implied, depth+1); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return objects, nil
	case map[string]any:
		object := &unstructured.Unstructured{Object: value}
		if object.GetKind() == "" && implied.Kind != "" {
			object.SetGroupVersionKind(implied)
		}
		kind, isList := strings.CutSuffix(object.GetKind(), "List")
		fields := []string{"apiVersion", "kind", "metadata", "spec", "status"}
		if isList {
			fields = append(fields, "items")
		}
		if err := checkSpelling("", value, fields); err != nil {
			return nil, err
		}
		if items, hasItems := value["items"]; isList && (hasItems || kind == "") {
			for _, field := range slices.Sorted(maps.Keys(value)) {
				if !slices.Contains([]string{"apiVersion", "kind", "metadata", "items"}, field) {
					return nil, fmt.Errorf("a List has no field %q; put its objects under items", field)
				}
			}
			return flatten(objects, items, object.GroupVersionKind().GroupVersion().WithKind(kind), depth)
		}
		if len(value) == 0 {
			return objects, nil
		}
		return append(objects, object), check(object)
	}
	return nil, errors.New("it is not a Kubernetes object, but a single value")
}

var kindName = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// check refuses what the accessors of Unstructured would silently read as empty.
func check(object *unstructured.Unstructured) error {
	if object.GetKind() == "" || object.GroupVersionKind().Version == "" {
		return errors.New("it is not a Kubernetes object: it needs a kind, and an apiVersion such as apps/v1")
	}
	if kind := object.GetKind(); !kindName.MatchString(kind) || strings.EqualFold(kind, "List") {
		return fmt.Errorf("%q is not a kind; spell it as in Deployment or List", kind)
	}
	metadata, ok := object.Object["metadata"].(map[string]any)
	if !ok && object.Object["metadata"] != nil {
		return errors.New("metadata must be a map")
	}
	if err := checkSpelling("metadata.", metadata, []string{"name", "namespace", "generation", "labels", "annotations", "deletionTimestamp"}); err != nil {
		return err
	}
	if _, misplaced := object.Object["namespace"]; misplaced && metadata["namespace"] == nil {
		return errors.New("namespace belongs under metadata; check its indentation")
	}
	for _, field := range []string{"name", "namespace"} {
		if err := checkText("metadata."+field, metadata[field]); err != nil {
			return err
		}
	}
	annotations, _ := metadata["annotations"].(map[string]any)
	for key, value := range annotations {
		if err := checkText("annotation "+key, value); err != nil {
			return err
		}
	}
	return nil
}

// checkSpelling refuses a key that is nearly one of fields, since its value would be passed over.
func checkSpelling(prefix string, value map[string]any, fields []string) error {
	for _, key := range slices.Sorted(maps.Keys(value)) {
		for _, field := range fields {
			// A custom kind may have any field beside spec, such as Cilium's specs.
			mistyped := field != "spec" && field != "status" && text.OneTypo(key, field)
			if key != field && (strings.EqualFold(key, field) || mistyped) {
				return fmt.Errorf("unknown field %q; did you mean %s?", prefix+key, prefix+field)
			}
		}
	}
	return nil
}

func checkText(what string, value any) error {
	if _, ok := value.(string); !ok && value != nil {
		return fmt.Errorf("%s must be text; put it in quotes", what)
	}
	return nil
}
