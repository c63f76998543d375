package main

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// forbidProcesses has the kernel refuse a clone with CLONE_VFORK, which Go uses for processes and never for threads.
func forbidProcesses() error {
	const (
		load = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		// Offsets in struct seccomp_data.
		callNumber, firstArgument = 0, 16
	)
	filter := []unix.SockFilter{
		{Code: load, K: callNumber},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.CLONE_VFORK, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}
