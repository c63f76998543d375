// Package bench measures what Interlock costs, on the sandbox. Run it with `make bench`;
// docs/reference/performance.md has the method and the figures.
//
// Each file holds one benchmark, which takes its own samples and ignores b.N. Times are judged only as
// ratios of interleaved samples, and a missed target is logged rather than failed: machines are noisy.
package bench
