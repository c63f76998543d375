// Package manifests embeds what an operator needs when it runs without the chart.
package manifests

import _ "embed"

// RBAC is the chart's service account and roles. `make generate` writes the file.
//
//go:embed rbac.yaml
var RBAC []byte
