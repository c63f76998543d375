//go:build !linux

package main

// forbidProcesses does nothing here. CI runs on Linux.
func forbidProcesses() error { return nil }
