package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr/script"
)

func compileLua(source string, runner script.Runner) (rule, error) {
	if err := script.CheckLua(source); err != nil {
		return rule{}, err
	}
	fields := luaFields(source)
	return rule{source: source, judge: func(ctx context.Context, s *subject) Verdict {
		result, err := runner.Run(ctx, script.Script{Source: source, Lua: true}, s.Object)
		v, failed := scriptFailure(s, result, err)
		if !failed {
			v = interpretHealth(s, result.Value, fields)
		}
		v.Fields = fields
		return v
	}}, nil
}

func interpretHealth(s *subject, value json.RawMessage, fields []string) Verdict {
	var health script.Health
	if err := json.Unmarshal(value, &health); err != nil {
		return newVerdict(Unknown, "the script's result cannot be read: %v", err)
	}
	v := Verdict{Message: cmp.Or(health.Message, s.digest(fields), "the script says "+health.Status)}
	switch health.Status {
	case "Healthy":
		v.State = Ready
	case "Progressing":
		v.State = Progressing
	case "Degraded":
		// Scripts say so of any Ready=False, since Argo CD goes on looking. So it is no proof that waiting is in vain.
		v.State, v.Tentative = Failed, true
	case "Suspended":
		v.State, v.bySpec = Suspended, s.pauseField() != ""
	case "Unknown", "Missing": // our Missing is about the object itself, which is there
		v.State = Unknown
	default:
		return newVerdict(Unknown, "the script's status must be Healthy, Progressing, Degraded, Suspended, Missing or Unknown: %s",
			s.withheld("it is "+cmp.Or(health.Status, "not set")))
	}
	return v
}

var luaField = regexp.MustCompile(`\bobj((?:\.[A-Za-z_]\w*)+)`)

// luaFields are the fields that a script spells out. Its reads cannot be recorded, since it needs obj as plain tables.
func luaFields(source string) []string {
	var fields []string
	for _, match := range luaField.FindAllStringSubmatch(source, -1) {
		field := "$" + match[1]
		// A script tests a map for nil before it reads from it, and only the read is of interest.
		fields = slices.DeleteFunc(fields, func(above string) bool { return strings.HasPrefix(field, above+".") })
		if len(fields) < maxFields && !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f+".", field+".") }) {
			fields = append(fields, field)
		}
	}
	return slices.Clip(fields)
}
