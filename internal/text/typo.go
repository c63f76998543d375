package text

import "unicode"

// OneTypo reports whether a is b with one character added, dropped or replaced, or with two swapped.
// Another digit is no typo: it mostly names another thing, as in IPv4 and IPv6.
func OneTypo(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if len(a) == 2 && len(b) == 2 {
		return a[0] == b[1] && a[1] == b[0]
	}
	return a != b && len(a) <= 1 && len(b) <= 1 && !unicode.IsDigit(rune((a + b)[0]))
}
