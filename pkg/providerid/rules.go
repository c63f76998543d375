package providerid

import (
	"regexp"
	"strings"
)

var (
	uuid        = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	robotServer = regexp.MustCompile(`^bm-[0-9]+$`)
)

// canonical picks one of an instance's spellings. No rule may drop a segment: two scale sets each have an
// instance 0.
func canonical(id string) string {
	provider, rest, found := strings.Cut(id, "://")
	switch {
	case !found && strings.HasPrefix(id, "ocid1."):
		return "oci://" + id
	case !found:
		return id
	case provider == "aws":
		return "aws:///" + strings.TrimLeft(rest, "/")
	case provider == "azure":
		// Only Resource Manager's IDs are known to ignore case.
		if resource := lowerASCII(strings.TrimLeft(rest, "/")); strings.HasPrefix(resource, "subscriptions/") {
			return "azure:///" + resource
		}
	case provider == "hcloud" && robotServer.MatchString(rest):
		return "hrobot://" + strings.TrimPrefix(rest, "bm-")
	case provider == "vsphere" && uuid.MatchString(rest):
		return "vsphere://" + lowerASCII(rest)
	}
	return id
}

// lowerASCII keeps other letters and invalid bytes, of which strings.ToLower maps several to one.
func lowerASCII(s string) string {
	lower := []byte(s)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}
