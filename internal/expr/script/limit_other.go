//go:build !linux || race

package script

// limitAllocation leaves it to watch: other kernels do not limit mapped memory, and the race detector maps terabytes.
func limitAllocation() error { return nil }
