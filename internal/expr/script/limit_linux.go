//go:build !race

package script

import "syscall"

// limitAllocation has the kernel refuse one huge allocation, which could be filled before watch looks again.
// It leaves room for the runtime and the program's own data.
func limitAllocation() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, 2*memoryLimit)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
}
