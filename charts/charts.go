// Package charts embeds the chart's CRDs, so that the binary installs the same ones as Helm.
package charts

import "embed"

// CRDs has one file for each kind, in interlock/definitions.
//
//go:embed interlock/definitions/*.yaml
var CRDs embed.FS

// ReconcilerCRD lets the command line check a Reconciler with no cluster.
//
//go:embed interlock/definitions/interlock.dev_reconcilers.yaml
var ReconcilerCRD []byte
