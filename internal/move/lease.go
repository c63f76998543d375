package move

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
)

// defaultLease is how long a journal must stay unchanged before its holder counts as dead.
const defaultLease = 15 * time.Second

// ErrRunning means that another process is at work on the same move.
var ErrRunning = errors.New("another process is running this move")

// withLease calls work while this process alone has the journal, and deletes that once work has succeeded.
// If the journal is new, it starts with entries.
func (m *Mover) withLease(ctx context.Context, j *journal, entries []*Entry, work func(context.Context) error) error {
	lease := cmp.Or(m.Lease, defaultLease)
	if err := m.awaitLeaseExpiry(ctx, j, lease); err != nil {
		return err
	}
	j.leaseHolder = m.User + " " + rand.Text()[:8]
	renew := func(c *corev1.ConfigMap) { c.Data[holderKey] = j.leaseHolder + rand.Text() }
	var err error
	if j.exists() {
		err = j.write(ctx, renew)
	} else {
		j.stored.Data = map[string]string{}
		renew(j.stored)
		err = j.record(ctx, Copying, entries)
	}
	if err != nil {
		return err
	}

	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// We stop before anyone may take over, also if the source no longer answers.
	expiry := time.AfterFunc(lease*4/5, func() { stop(fmt.Errorf("%s could not be written for %s; check the source", j, lease*4/5)) })
	defer expiry.Stop()
	done := make(chan error, 1)
	go func() { done <- work(working) }()
	for ticks := time.Tick(lease / 5); ; {
		select {
		case <-ticks:
			if err := j.write(working, renew); errors.Is(err, ErrRunning) {
				stop(err)
			} else if err == nil {
				expiry.Reset(lease * 4 / 5)
			}
		case err := <-done:
			if err == nil {
				return j.delete(ctx)
			}
			j.releaseLease(ctx)
			return cmp.Or(context.Cause(working), err)
		}
	}
}

// awaitLeaseExpiry watches a journal that names a lease holder for one lease. It compares no clocks, since they may differ.
func (m *Mover) awaitLeaseExpiry(ctx context.Context, j *journal, lease time.Duration) error {
	leaseHolder := j.stored.Data[holderKey]
	if leaseHolder == "" {
		return nil
	}
	user := leaseHolder[:max(strings.LastIndex(leaseHolder, " "), 0)]
	m.Progress(fmt.Sprintf("Waiting up to %s, to be sure that the process of %s has ended", lease, user))
	deadline := time.Now().Add(lease)
	return wait.PollUntilContextCancel(ctx, lease/15, false, func(ctx context.Context) (bool, error) {
		var now corev1.ConfigMap
		if err := j.client.Get(ctx, j.key, &now); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading %s: %w", j, err)
		}
		if !j.intact(&now) {
			return false, fmt.Errorf("%w, as %s; let it end, or stop it", ErrRunning, user)
		}
		return time.Now().After(deadline), nil
	})
}

// releaseLease lets the next try start at once. If it fails, that try waits for the lease to expire.
func (j *journal) releaseLease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = j.write(ctx, func(c *corev1.ConfigMap) { delete(c.Data, holderKey) })
}

// intact reports whether no other process has written the journal since we last saw it. Its metadata is anyone's to change.
func (j *journal) intact(now *corev1.ConfigMap) bool {
	ours := j.leaseHolder != "" && strings.HasPrefix(now.Data[holderKey], j.leaseHolder) // the answer to a write of ours may have been lost
	return now.UID == j.stored.UID && (ours || maps.Equal(now.Data, j.stored.Data) && maps.EqualFunc(now.BinaryData, j.stored.BinaryData, bytes.Equal))
}

// write fails if another process has written the journal since we read it. So a commit and a rollback cannot both happen.
func (j *journal) write(ctx context.Context, change func(*corev1.ConfigMap)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	err := retry.OnError(claim.Conflicts, apierrors.IsConflict, func() (err error) {
		next := j.stored.DeepCopy()
		if next.Data == nil {
			next.Data = map[string]string{}
		}
		change(next)
		switch {
		case !j.exists():
			err = j.client.Create(ctx, next)
		case !reflect.DeepEqual(next, j.stored):
			err = j.client.Patch(ctx, next, client.MergeFromWithOptions(j.stored, client.MergeFromWithOptimisticLock{}))
		}
		if apierrors.IsConflict(err) {
			next = &corev1.ConfigMap{}
			if failed := j.client.Get(ctx, j.key, next); failed != nil {
				return failed
			} else if !j.intact(next) {
				return ErrRunning
			}
		} else if err != nil {
			return err
		}
		j.stored = next
		return err
	})
	if apierrors.IsAlreadyExists(err) || errors.Is(err, ErrRunning) {
		return fmt.Errorf("%w, and has written %s", ErrRunning, j)
	} else if err != nil {
		return fmt.Errorf("writing %s: %w", j, err)
	}
	return nil
}

func (j *journal) delete(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.client.Delete(ctx, j.stored, client.Preconditions{UID: &j.stored.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", j, err)
	}
	return nil
}
