package routes

import (
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// and joins CEL conditions, of which an empty one is true.
func and(conditions ...string) string {
	return join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " && ")
}

// or joins CEL conditions, of which an empty one is true.
func or(conditions ...string) string {
	if slices.Contains(conditions, "") {
		return ""
	}
	return join(conditions, " || ")
}

func join(conditions []string, operator string) string {
	if len(conditions) <= 1 {
		return strings.Join(conditions, "")
	}
	return "(" + strings.Join(conditions, ")"+operator+"(") + ")"
}

// differs is true of an update that changes a field.
func differs(path []string) string { return fmt.Sprintf("object%s != oldObject%[1]s", indexes(path)) }

// indexes selects a field in CEL, as an optional value.
func indexes(path []string) string {
	var cel strings.Builder
	for _, name := range path {
		fmt.Fprintf(&cel, "[?%s]", expr.Quote(name))
	}
	return cel.String()
}
