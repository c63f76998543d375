package claim

import "strings"

const (
	// MovePrefix, followed by the move's ID, is the holder of an object that is on its way to another cluster.
	MovePrefix = "move/"
	// MoveAnnotation is on every object of a move, in both clusters, whether or not it has a switch.
	MoveAnnotation = "interlock.dev/move"
	// BlockMoveAnnotation makes a move wait, ours or clusterctl's, whatever its value.
	BlockMoveAnnotation = "clusterctl.cluster.x-k8s.io/block-move"
	// LeavingAnnotation is what `clusterctl move` puts on an object that it has copied, just before it deletes it.
	// A move of ours adds it when it takes the finalizers off first.
	LeavingAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

// ByMove reports whether c is a move's claim. Releasing it could have an object reconciled in two clusters.
func (c Claim) ByMove() bool { return strings.HasPrefix(c.Holder, MovePrefix) }
