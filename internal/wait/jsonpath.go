package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

const (
	maxPath = 1024
	// maxDescents bounds the cost of kubectl's evaluator, which has no limit of its own. Each ".." multiplies it.
	maxDescents = 2
)

// parseJSONPath takes RFC 9535's dialect and kubectl's. Some paths are valid in both and mean different things, such as
// .status['a.b'], so the condition holds if it does in either.
func (c *Condition) parseJSONPath(argument string) error {
	path, value, hasValue := cutValue(argument)
	spec := v1alpha1.FieldMatch{FieldQuery: unquote(path)}
	if hasValue {
		spec.FieldValue = new(unquote(value))
	}
	if spec.FieldQuery == "" || hasValue && (value == "" || value[0] == '=' || strings.HasSuffix(path, "!")) {
		return errors.New("it must have the form jsonpath={.status.phase} or jsonpath={.status.phase}=Running; for other comparisons use cel=")
	}
	match, errRFC := readiness.CompileFieldMatch(spec)
	kubectl := parseKubectlPath(spec)
	if errRFC != nil && kubectl == nil {
		return errRFC
	}
	var field string
	if errRFC == nil {
		field = match.Field()
	} else {
		field = "$." + strings.TrimLeft(kubectl.path, "$.")
	}
	c.read([]string{field}, field, func(_ context.Context, object *unstructured.Unstructured) (conditionResult, error) {
		if errRFC != nil {
			return kubectl.test(object), nil
		}
		matching, found, err := match.Count(object.Object)
		if matching == 0 && err == nil && kubectl != nil {
			if result := kubectl.test(object); result.some || found == 0 && result.seen != kubectl.absent() {
				return result, nil
			}
		}
		return conditionResult{all: found > 0 && matching == found, some: matching > 0}, err
	})
	return nil
}

// kubectlPath is a path as `kubectl wait` reads and compares it.
type kubectlPath struct {
	path   string
	parsed *jsonpath.JSONPath
	want   *string
}

// namesAndBrackets keeps out typos, such as .replicas>=1, which kubectl's parser takes for a name and then waits for in vain.
var namesAndBrackets = regexp.MustCompile(`^([-\pL\pN_./*:+$]|\\.|\[[^\]{}]*\])+$`)

// parseKubectlPath returns nil if the path is not in kubectl's dialect.
func parseKubectlPath(spec v1alpha1.FieldMatch) *kubectlPath {
	path := spec.FieldQuery
	if strings.HasPrefix(path, "{") && strings.HasSuffix(path, "}") {
		path = path[1 : len(path)-1]
	}
	path = strings.TrimPrefix(path, ".")
	parsed := jsonpath.New("wait").AllowMissingKeys(true)
	if len(path) > maxPath || strings.Count("."+path, "..") > maxDescents || !namesAndBrackets.MatchString(path) || parsed.Parse("{."+path+"}") != nil {
		return nil
	}
	return &kubectlPath{path, parsed, spec.FieldValue}
}

func (p *kubectlPath) absent() string { return p.path + " is not there yet" }

// test takes an error for an absent value, as is that of an index past the end of a list that is still growing.
func (p *kubectlPath) test(object *unstructured.Unstructured) conditionResult {
	results, err := p.parsed.FindResults(object.Object)
	if err != nil || len(results) == 0 || len(results[0]) == 0 {
		return conditionResult{seen: p.absent()}
	}
	result, values := conditionResult{all: true}, []string(nil)
	for _, found := range results[0] {
		value := fmt.Sprint(found.Interface())
		if found.Interface() == nil && p.want == nil { // null counts as absent, as it does in Kubernetes
			return conditionResult{seen: p.absent()}
		}
		matches := p.want == nil || strings.TrimSpace(value) == *p.want
		result.all, result.some, values = result.all && matches, result.some || matches, append(values, value)
	}
	if kube.IsSecret(object) {
		values = []string{"(hidden)"}
	}
	result.seen = p.path + " is " + cmp.Or(strings.Join(values, ", "), `""`)
	return result
}

// cutValue cuts at the first "=" that is no part of a filter.
func cutValue(s string) (path, value string, found bool) {
	depth, quote := 0, rune(0)
	for i, r := range s {
		switch {
		case quote != 0:
			if r == quote && s[i-1] != '\\' {
				quote = 0
			}
		case depth > 0 && (r == '\'' || r == '"'):
			quote = r
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == '=' && depth == 0:
			return s[:i], s[i+1:], true
		}
	}
	return s, "", false
}

// unquote drops quotes that the shell has left in, as kubectl does.
func unquote(s string) string { return strings.TrimSpace(strings.Trim(s, `'"`)) }
