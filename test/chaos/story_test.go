package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// A story waits between tries for some multiple of what the last one took, so that a slow machine is not swamped.
const minRetry, maxRetry, retryFactor = 700 * time.Millisecond, 8 * time.Second, 15

// errGone ends a story whose object went with its CRD.
var errGone = errors.New("the object is gone")

// story is a user who repeats each step until it works. Once one has failed for good, the rest do nothing.
type story struct {
	*world
	name string
	rand *rand.Rand
	err  error
}

func (w *world) story(name string, stream uint64) *story {
	return &story{world: w, name: name, rand: source(stream)}
}

// deal yields the cards for ever, shuffled anew for each round.
func deal[T any](r *rand.Rand, cards []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for dealt := 0; ; {
			for _, i := range r.Perm(len(cards)) {
				if !yield(dealt, cards[i]) {
					return
				}
				dealt++
			}
		}
	}
}

func oneOf[T any](s *story, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

func (s *story) seconds(least, most float64) time.Duration {
	return time.Duration((least + s.rand.Float64()*(most-least)) * float64(time.Second))
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// send makes a request, with a body in YAML. The client repeats it while it is told to, as kubectl does.
func send(ctx context.Context, as rest.Interface, method, uri, body string) ([]byte, error) {
	request := as.Verb(method).RequestURI(uri).SetHeader("Accept", "application/json")
	if body != "" {
		content, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(body, "\t", " ")))
		if err != nil {
			return nil, err
		}
		request.Body(content).SetHeader("Content-Type", "application/json")
	}
	if method == "PATCH" {
		request.SetHeader("Content-Type", string(types.MergePatchType))
	}
	result := request.Do(ctx)
	raw, _ := result.Raw()
	return raw, result.Error()
}

// missing tells the 404 for an object from that for a kind which is not served just now.
func missing(err error, uri string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == path.Base(uri)
}

func (s *story) until(what string, try func() error) {
	for s.err == nil {
		began := time.Now()
		err := try()
		if err == nil {
			return
		}
		if errors.Is(err, errGone) || !pause(s.ctx, min(max(retryFactor*time.Since(began), minRetry), maxRetry)) {
			s.err = fmt.Errorf("%s: %w", what, err)
		}
	}
}

// do repeats a write until it works, or fails in a way which shows that an earlier try did.
func (s *story) do(as rest.Interface, method, uri, body string, done func(error) bool) {
	s.until(method+" "+uri, func() error {
		_, err := send(s.ctx, as, method, uri, body)
		switch {
		case done(err):
			return nil
		case missing(err, uri):
			return errGone
		}
		return err
	})
}

func (s *story) create(collection, manifest string) { s.createAs(s.bob, collection, manifest) }

func (s *story) createAs(as rest.Interface, collection, manifest string) {
	s.do(as, "POST", collection, manifest, apierrors.IsAlreadyExists)
}

func (s *story) patch(uri, merge string) { s.patchAs(s.bob, uri, merge) }

func (s *story) patchAs(as rest.Interface, uri, merge string) {
	s.do(as, "PATCH", uri, merge, func(error) bool { return false })
}

// try repeats a write until a Hook has answered it with code. If it works instead, that is for the checker to judge.
func (s *story) try(as rest.Interface, method, uri, body string, code int32) {
	s.do(as, method, uri, body, func(err error) bool {
		status, ok := errors.AsType[*apierrors.StatusError](err)
		return ok && status.ErrStatus.Code == code && strings.Contains(err.Error(), "denied the request") && !strings.Contains(err.Error(), "cannot check")
	})
}

func (s *story) delete(uri string, as rest.Interface) {
	s.do(as, "DELETE", uri, "", func(err error) bool { return missing(err, uri) })
}

// seen is what stories look at in an object.
type seen struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct{ Conditions []metav1.Condition }
}

func isReady(o seen) bool {
	ready := meta.FindStatusCondition(o.Status.Conditions, "Ready")
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == o.Generation
}

func isHeld(o seen) bool { return metav1.HasAnnotation(o.ObjectMeta, "interlock.dev/holds") }
func isFree(o seen) bool { return !isHeld(o) }

func (s *story) await(uri, what string, is func(seen) bool) (o seen) {
	s.until("waiting for "+uri, func() error {
		raw, err := send(s.ctx, s.bob, "GET", uri, "")
		if missing(err, uri) {
			return errGone
		} else if err != nil {
			return err
		}
		o = seen{}
		if err := json.Unmarshal(raw, &o); err != nil || is(o) {
			return err
		}
		return fmt.Errorf("it is not %s: %v", what, o.Status.Conditions)
	})
	return o
}

func (s *story) awaitGone(uri string) {
	if s.err != nil {
		return
	}
	if s.await(uri, "gone", func(seen) bool { return false }); errors.Is(s.err, errGone) {
		s.err = nil
	}
}

func (s *story) uid(uri string) types.UID {
	return s.await(uri, "there", func(seen) bool { return true }).UID
}

func labelsFor(hooks ...string) string {
	var labels strings.Builder
	for _, hook := range hooks {
		fmt.Fprintf(&labels, `%s: "true", `, hook)
	}
	return fmt.Sprintf("labels: {%s}", &labels)
}

// guarded is an object of a custom kind that is selected by the Hooks.
func guarded(kind, name string, hooks ...string) string {
	return manifest(kind, name, labelsFor(hooks...), "")
}

func manifest(kind, name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: chaos.example.com/v1, kind: %s, metadata: {name: %s, %s}, spec: {image: a, size: 3, %s}}`, kind, name, metadata, spec)
}

func (s *story) ownedBy(widget string) string {
	return fmt.Sprintf(`ownerReferences: [{apiVersion: chaos.example.com/v1, kind: Widget, name: %s, uid: %q}]`, widget, s.uid(widgets+"/"+widget))
}

func (s *story) machine() string {
	return fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: %s}, spec: {driver: sandbox, bootstrapSecretName: bootstrap}}`, s.name)
}
