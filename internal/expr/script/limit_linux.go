//go:build !race

package script

import "syscall"

// limitAllocation has the kernel refuse more memory once the process is past the limit, since a huge allocation could be
// filled before watch looks again. It leaves room for the runtime and the program's own data.
// The allocation that crosses the limit can still succeed: see hasMappedTooMuch.
func limitAllocation() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, 2*memoryLimit)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
}
