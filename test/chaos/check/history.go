package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// A write takes effect between its request's arrival and its answer, and perhaps even if that is an error. Wherever
// that leaves doubt, the operator has the benefit of it, so that a violation is one.

const crds = "customresourcedefinitions"

// never is after all that is on record.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

type key struct{ resource, namespace, name string }

func keyOf(kind, namespace, name string) key {
	return key{strings.ToLower(kind) + "s", namespace, name}
}

func runKey(name string) key { return key{resource: "hookruns", name: name} }

func (k key) String() string {
	return k.resource + " " + strings.TrimPrefix(k.namespace+"/"+k.name, "/")
}

func (o Object) key() key { return keyOf(o.Kind, o.Namespace, o.Name) }

type request struct{ *auditv1.Event }

func (r request) key() key {
	if r.ObjectRef.Resource == "namespaces" { // which the log puts inside themselves
		return key{resource: r.ObjectRef.Resource, name: r.ObjectRef.Name}
	}
	return key{r.ObjectRef.Resource, r.ObjectRef.Namespace, r.ObjectRef.Name}
}

func (r request) began() time.Time { return r.RequestReceivedTimestamp.Time }
func (r request) ended() time.Time { return r.StageTimestamp.Time }
func (r request) succeeded() bool  { return r.ResponseStatus.Code/100 == 2 }
func (r request) dryRun() bool     { return strings.Contains(r.RequestURI, "dryRun=") }
func (r request) creates() bool    { return r.Verb == "create" && r.ObjectRef.Subresource == "" }
func (r request) deletes() bool    { return r.Verb == "delete" || r.ObjectRef.Subresource == "eviction" }

func (r request) writes() bool {
	return !r.dryRun() && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
}

// inDoubt is true of a write that was neither confirmed nor turned away.
func (r request) inDoubt() bool { return r.ResponseStatus.Code >= 499 && !r.stoppedByWebhook() }

func (r request) mayBeStored() bool { return r.succeeded() || r.inDoubt() }

func (r request) stoppedByWebhook() bool {
	message := r.ResponseStatus.Message
	return strings.Contains(message, "failed calling webhook") || strings.Contains(message, "admission webhook")
}

// decode leaves empty what a body does not have, or has in another form.
func decode[T any](body *runtime.Unknown) (value T) {
	if body != nil {
		_ = json.Unmarshal(body.Raw, &value)
	}
	return value
}

// missed is true if the object did not exist. A kind that is not served gives a 404 too, which names none.
func (r request) missed() bool {
	s := r.ResponseStatus
	return s.Code == http.StatusNotFound && s.Details != nil && s.Details.Name == r.ObjectRef.Name
}

func (r request) String() string {
	return fmt.Sprintf("%s of %s by %s at %s", strings.TrimSpace(r.Verb+" "+r.ObjectRef.Subresource), r.key(), r.User.Username, stamp(r.ended()))
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func stamp(t time.Time) string {
	if t.Equal(never) {
		return "the end"
	}
	return t.Local().Format("15:04:05.000")
}

// version is an object as a write left it.
type version struct {
	Object
	// revision orders the versions of all objects, since one etcd stores them.
	revision int
	write    request
}

// runVersion is a run as a write left it.
type runVersion struct {
	v1alpha1.HookRun
	// stored is when that write was answered, or never for the final state.
	stored time.Time
}

// life is what happened under one name.
type life struct {
	key
	// asked is what the first create sent, if there was one.
	asked    Object
	requests []request
	versions []version
}

type history struct {
	Records
	requests []request
	// collectionDeletes name no object, so they are in no life.
	collectionDeletes []request
	lives             []*life
	byKey             map[key]*life
	final             map[key]Object
	// runs has every version of each run, by name.
	runs map[string][]runVersion
	// runsByKey names the runs of each object.
	runsByKey map[key][]string
	// whole has the runs and calls of Hooks and LocalHooks alike.
	whole *history
}

// newHistory returns the part that is about Hooks.
func newHistory(records Records) (*history, error) {
	h := &history{Records: records, byKey: map[key]*life{}, final: map[key]Object{}, runs: map[string][]runVersion{}, runsByKey: map[key][]string{}}
	for i := range records.Audit {
		if r := (request{&records.Audit[i]}); r.ObjectRef != nil && r.ResponseStatus != nil && r.Verb != "watch" {
			if err := h.add(r); err != nil {
				return nil, fmt.Errorf("reading the %s: %w", r, err)
			}
		}
	}
	for _, l := range h.lives {
		slices.SortStableFunc(l.versions, func(a, b version) int { return cmp.Compare(a.revision, b.revision) })
	}
	for _, o := range records.Objects {
		h.final[o.key()] = o
	}
	for _, run := range records.Runs {
		h.addRun(runVersion{run, never})
	}
	return h.only(""), nil
}

func (h *history) addRun(run runVersion) {
	if len(h.runs[run.Name]) == 0 {
		object := subjectOf(run).key
		h.runsByKey[object] = append(h.runsByKey[object], run.Name)
	}
	h.runs[run.Name] = append(h.runs[run.Name], run)
}

func (h *history) add(r request) error {
	h.requests = append(h.requests, r)
	if r.Verb == "deletecollection" && r.writes() {
		h.collectionDeletes = append(h.collectionDeletes, r)
	}
	if r.ObjectRef.Name == "" || r.dryRun() {
		return nil
	}
	l := h.byKey[r.key()]
	if l == nil {
		l = &life{key: r.key()}
		h.byKey[l.key], h.lives = l, append(h.lives, l)
	}
	l.requests = append(l.requests, r)
	if r.creates() && r.RequestObject != nil && l.asked.Name == "" {
		if err := json.Unmarshal(r.RequestObject.Raw, &l.asked); err != nil {
			return err
		}
	}
	if !r.succeeded() || r.ResponseObject == nil {
		return nil
	}
	v := version{write: r}
	if err := json.Unmarshal(r.ResponseObject.Raw, &v.Object); err != nil || v.UID == "" { // a Status has no UID
		return err
	}
	v.revision, _ = strconv.Atoi(v.ResourceVersion)
	if v.Kind == "HookRun" {
		var run v1alpha1.HookRun
		if err := json.Unmarshal(r.ResponseObject.Raw, &run); err != nil {
			return err
		}
		h.addRun(runVersion{run, r.ended()})
	}
	if v.Kind != "Scale" {
		l.versions = append(l.versions, v)
	}
	return nil
}

// of returns an empty life for a name that is not on record.
func (h *history) of(k key) *life { return cmp.Or(h.byKey[k], &life{key: k}) }

// first is the earliest time that when gives for a request that matches, or never.
func (l *life) first(when func(request) time.Time, match func(request) bool) time.Time {
	earliest := never
	for _, r := range l.requests {
		if match(r) && when(r).Before(earliest) {
			earliest = when(r)
		}
	}
	return earliest
}

func (l *life) matching(match func(request) bool) []request {
	return slices.DeleteFunc(slices.Clone(l.requests), func(r request) bool { return !match(r) })
}

// steps yields each version after the first, with the one before it.
func (l *life) steps() iter.Seq2[version, version] {
	return func(yield func(version, version) bool) {
		for i := 1; i < len(l.versions) && yield(l.versions[i-1], l.versions[i]); i++ {
		}
	}
}

func (l *life) bornBy() time.Time { return l.first(request.ended, request.succeeded) }

// goneBy says by when an object that once existed had gone, if it has.
func (h *history) goneBy(l *life) (time.Time, bool) {
	born := l.bornBy()
	_, stays := h.final[l.key]
	return l.first(request.ended, func(r request) bool { return r.missed() && r.began().After(born) }), !stays && born.Before(never)
}

// containers returns the namespace and the CRD whose deletion would take l along.
func (h *history) containers(l *life) []*life {
	containers := []*life{h.of(key{resource: "namespaces", name: l.namespace})}
	if len(l.requests) > 0 {
		containers = append(containers, h.of(key{resource: crds, name: l.resource + "." + l.requests[0].ObjectRef.APIGroup}))
	}
	return containers
}

// deletes returns those of l itself, and those of a container while l was in it.
func (h *history) deletes(l *life) []request {
	born, all := l.bornBy(), l.matching(request.deletes)
	for _, container := range h.containers(l) {
		all = append(all, container.matching(func(r request) bool { return r.deletes() && r.began().After(born) })...)
	}
	return all
}

// firstDelete is the earliest time of one of the deletes that matches.
func (h *history) firstDelete(l *life, when func(request) time.Time, match func(request) bool) time.Time {
	return (&life{requests: h.deletes(l)}).first(when, match)
}

// deleteAsked is the first moment at which l may have begun to go.
func (h *history) deleteAsked(l *life) time.Time {
	return h.firstDelete(l, request.began, request.mayBeStored)
}
