package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
)

const (
	// ackTimeout is how long an object's acknowledgement is awaited before the level below is paused without it.
	ackTimeout  = 30 * time.Second
	rootsAtOnce = 4
	// leftPaused is the reason of the Event on an object whose switch no Profile has.
	leftPaused = "LeftPaused"
	// resumeWarning is the reason of the Event on an object whose controller may not go back to work.
	resumeWarning = "ResumeWarning"
)

// pass carries out a decision. It never waits: what is not due yet is left for another pass.
type pass struct {
	pause    *v1alpha1.Pause
	holder   string
	decision *decision
	view     *view
	pauses   pause.Client
	retries  *utilcache.Expiring
	now      time.Time
	event    func(o object, kind, reason, message string)

	// unfinished are the roots with an object that is not paused yet, or not acknowledged yet.
	unfinished sets.Set[kube.ID]
	// pending are the objects whose turn has not come, and awaited those that they wait for.
	pending, awaited []object

	mu    sync.Mutex
	items []*pause.Item
	// resumed are the objects that were resumed with a warning.
	resumed []*pause.Item
	// due is when time alone calls for another pass.
	due time.Time
}

// run blocks moves before it releases, and releases last, so that a child that has changed roots is never unpaused in between.
func (p *pass) run(ctx context.Context) {
	p.unfinished = sets.New[kube.ID]()
	p.takeAll(ctx)
	p.blockMoves(ctx)
	p.releaseAll(ctx)
}

// takeAll goes from the top down: a running parent could undo a child's switch.
func (p *pass) takeAll(ctx context.Context) {
	levels, closed := map[int][]step{}, sets.New[kube.ID]()
	for _, s := range p.decision.claims {
		levels[s.depth] = append(levels[s.depth], s)
	}
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		level := slices.DeleteFunc(levels[depth], func(s step) bool {
			_, standing := p.claimOn(s.object, s.root)
			waits := closed.Has(s.root) && !standing && p.view.pausable(ctx, kindOf(s.object))
			if waits {
				p.pending = append(p.pending, s.object)
			}
			return waits
		})
		items := make([]*pause.Item, len(level))
		workqueue.ParallelizeUntil(ctx, pause.WritesAtOnce, len(level), func(i int) { items[i] = p.take(ctx, level[i]) })
		if ctx.Err() != nil {
			return
		}
		for _, item := range items {
			p.items = append(p.items, item)
			c, _ := p.claimOn(item.Object, item.Root)
			switch until := c.Since.Add(ackTimeout); {
			case item.Awaited() && until.After(p.now) && !c.Since.After(p.now): // a forged time could be years away
				p.awaited = append(p.awaited, item.Object)
				p.requeueAt(until)
				closed.Insert(item.Root)
			case item.State == pause.Failed && depth == 0: // under a root that refused, nothing is touched
				closed.Insert(item.Root)
			case item.State != pause.Failed:
				continue
			}
			p.unfinished.Insert(item.Root)
		}
	}
}

func (p *pass) claimOn(o object, root kube.ID) (claim.Claim, bool) {
	record, _ := claim.Read(o) // Take reports its error
	for _, c := range record.Claims(claim.Claim{Holder: p.holder, Root: root}.Same) {
		return c, true
	}
	return claim.Claim{}, false
}

// take makes no request for an object that is paused as it should be.
func (p *pass) take(ctx context.Context, s step) *pause.Item {
	item := &pause.Item{Object: p.view.latest(s.object), Root: s.root, Depth: s.depth}
	c, standing := p.claimOn(item.Object, s.root)
	key := retryKey{p.pause.UID, p.pause.Generation, s.key()}
	stored, _ := p.retries.Get(key)
	last, _ := stored.(retryState)
	early := last.retryAt.After(p.now)
	refuse := func(err error) *pause.Item {
		item.State, item.Message, item.Err = pause.Failed, err.Error(), err
		p.requeueAt(last.retryAt)
		return item
	}
	if early && last.err != nil {
		return refuse(last.err)
	}
	// Read managedFields before rewriting a record. Without them, a restored switch would later seem to be taken over.
	current := standing && c.Enforced && c.Depth == s.depth && (p.pause.Spec.Reason == "" || c.Reason == p.pause.Spec.Reason)
	if record, _ := claim.Read(item.Object); standing && p.override(item.Object) != nil || !current && len(record.Switches) > 0 {
		p.readLive(ctx, item)
		if override := p.override(item.Object); early && override != nil {
			return refuse(fmt.Errorf("the pause was undone again, and is restored after a delay: %s; have that writer leave the switch alone", override))
		}
	}
	before := item.Object
	p.pauses.Take(ctx, item, claim.Claim{Holder: p.holder, Reason: p.pause.Spec.Reason, Since: metav1.NewTime(p.now), Enforced: true})
	if item.Object != before {
		p.view.remember(item.Object)
	}
	if item.Override != nil && item.Paused() {
		last.note = fmt.Sprintf("%s, and was turned back on", item.Override)
		p.event(item.Object, corev1.EventTypeWarning, "PauseUndone", fmt.Sprintf("%s: %s for %s", kube.IDOf(item.Object), last.note, p.holder))
	}
	last.err = errors.Unwrap(item.Err)
	if item.Err != nil || item.Override != nil {
		last = last.again(p.now)
	}
	if last.delay > 0 {
		p.retries.Set(key, last, last.retryAt.Add(forgetAfter).Sub(p.now))
	}
	if item.Err != nil {
		p.requeueAt(last.retryAt)
	} else if last.note != "" {
		item.Message = join(last.note, item.Message)
	}
	return item
}

// override returns someone else's change to a switch that the Pause has claimed.
func (p *pass) override(o object) *claim.Override {
	record, _ := claim.Read(o)
	for claimed := range record.Claims(p.decision.ours) {
		if override := claimed.Override(o); override != nil && claimed.ShownBy(o.Object) {
			return override
		}
	}
	return nil
}

// readLive gets the managedFields, which say who changed a switch and which the cache lacks.
// If it cannot, the write that follows finds out why.
func (p *pass) readLive(ctx context.Context, item *pause.Item) {
	if live, err := p.pauses.Objects.Get(ctx, kube.Reference(item.Object, p.view.kinds[kindOf(item.Object)].Resource)); err == nil {
		item.Object = live
	}
}

func (p *pass) blockMoves(ctx context.Context) {
	changes := p.decision.blockChanges(p.unfinished)
	workqueue.ParallelizeUntil(ctx, pause.WritesAtOnce, len(changes), func(i int) {
		stored, err := writeBlock(ctx, p.pauses.Writer, p.view.latest(changes[i].object), p.holder, changes[i].on)
		p.view.remember(stored)
		if err != nil {
			p.fail(&pause.Item{Object: stored, State: pause.Failed, Message: err.Error(), Err: err})
		}
	})
}

// releaseAll goes from the bottom up in each tree.
func (p *pass) releaseAll(ctx context.Context) {
	pending, byRoot := sets.New[kube.ID](), map[kube.ID][]object{}
	for _, o := range p.pending {
		pending.Insert(kube.IDOf(o))
	}
	for _, s := range p.decision.releases {
		if !pending.Has(kube.IDOf(s.object)) { // which another root is about to claim
			byRoot[s.root] = append(byRoot[s.root], s.object)
		}
	}
	roots := slices.Collect(maps.Keys(byRoot))
	workqueue.ParallelizeUntil(ctx, rootsAtOnce, len(roots), func(i int) {
		claimed := byRoot[roots[i]]
		workqueue.ParallelizeUntil(ctx, pause.WritesAtOnce, len(claimed), func(j int) {
			item := &pause.Item{Object: claimed[j]}
			p.readLive(ctx, item)
			claimed[j] = item.Object
		})
		for _, item := range p.pauses.ReleaseAll(ctx, claimed, claim.Claim{Holder: p.holder, Root: roots[i]}.Same) {
			p.view.remember(item.Object)
			if item.UnknownSwitch() {
				p.event(item.Object, corev1.EventTypeWarning, leftPaused, item.Err.Error())
			} else if item.State == pause.Failed {
				item.Message = "cannot be let go: " + item.Message
				p.fail(item)
			} else if item.State != pause.Gone && p.view.terminating(item.Object) {
				p.event(item.Object, corev1.EventTypeNormal, "ReleasedForDeletion", fmt.Sprintf("%s let go of %s, so that its deletion can finish", p.holder, kube.IDOf(item.Object)))
			} else if item.ResumeWarning != "" {
				p.warnOfResume(item)
			}
		}
	})
}

func (p *pass) warnOfResume(item *pause.Item) {
	p.event(item.Object, corev1.EventTypeWarning, resumeWarning, fmt.Sprintf("%s: %s", kube.IDOf(item.Object), item.ResumeWarning))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resumed = append(p.resumed, item)
}

func (p *pass) fail(item *pause.Item) {
	p.requeueAt(p.now.Add(recheckNotReady))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.items = append(p.items, item)
}

func (p *pass) requeueAt(moment time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.due.IsZero() || moment.Before(p.due) {
		p.due = moment
	}
}
