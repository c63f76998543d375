// Package examples has the manifests that the manual uses, so that `interlock demo` and `interlock sandbox` need no checkout.
package examples

import "embed"

// Manifests has the YAML files of this directory and of those below it.
//
//go:embed *.yaml */*.yaml demo/chart
var Manifests embed.FS
