package script

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxDepth = 100

var (
	// token finds what decides where a statement ends. Strings and comments come first, since they may hold the rest.
	token = regexp.MustCompile(`(?s)"""(?:[^\\]|\\.)*?"""|'''(?:[^\\]|\\.)*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*|\\\n|[][(){}\n]`)
	// A branch ends the open block, unless it follows an opener that had its body on the same line.
	branch = regexp.MustCompile(`^(elif|else)\b`)
	opener = regexp.MustCompile(`^(if|elif)\b`)
)

// indent rewrites ytt's dialect, in which `end` closes a block and indentation means nothing, as plain Starlark.
// Lines keep their numbers. ytt's own interpreter is no option: nothing can stop a loop in it.
func indent(source string) (string, error) {
	lines := statements(strings.ReplaceAll(source, "\r\n", "\n"))
	depth, previous := 0, 0
	for i := range lines {
		code := strings.TrimSpace(lines[i])
		lines[i] = ""
		if code == "" {
			continue
		}
		before := strings.TrimSpace(lines[previous])
		empty := strings.HasSuffix(before, ":")
		if code == "end" || branch.MatchString(code) && (empty || !opener.MatchString(before)) {
			if depth--; depth < 0 {
				return "", fmt.Errorf("line %d: this closes a block, but none is open", 1+strings.Count(strings.Join(lines[:i+1], "\n"), "\n"))
			}
			if empty {
				lines[previous] += " pass"
			}
		}
		previous = i
		if code != "end" {
			lines[i] = strings.Repeat(" ", depth) + code
		}
		if strings.HasSuffix(code, ":") {
			depth++
			if depth > maxDepth {
				return "", fmt.Errorf("blocks are nested deeper than the limit of %d", maxDepth)
			}
		}
	}
	if depth > 0 {
		return "", errors.New("a block is not closed; in a ytt rule each def, if, for and while needs an `end`")
	}
	return strings.Join(lines, "\n") + "\n", nil
}

// statements splits source at the line ends that are outside strings and brackets, and drops comments.
func statements(source string) []string {
	var all []string
	var current strings.Builder
	brackets, last := 0, 0
	for _, at := range token.FindAllStringIndex(source, -1) {
		current.WriteString(source[last:at[0]])
		last = at[1]
		switch match := source[at[0]:at[1]]; {
		case match == "\n" && brackets <= 0:
			all = append(all, current.String())
			current.Reset()
		case match[0] == '#':
		default:
			current.WriteString(match)
			if strings.Contains("([{", match) {
				brackets++
			} else if strings.Contains(")]}", match) {
				brackets--
			}
		}
	}
	return append(all, current.String()+source[last:])
}
