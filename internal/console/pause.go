package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/text"
)

const (
	acknowledgeTimeout = 10 * time.Second
	// pauseTimeout is for a tree of 10,000 objects on a slow day.
	pauseTimeout = 5 * time.Minute
)

// pauseResult is what a pause or a resume has done.
type pauseResult struct {
	pause.Result
	resumed bool
	err     error
}

// complete reports whether nothing has failed, and a pause has paused what was asked for.
func (p pauseResult) complete() bool {
	return p.err == nil && !slices.ContainsFunc(p.Items, func(i *pause.Item) bool { return i.Err != nil || !p.resumed && i.Depth == 0 && !i.Paused() })
}

func pauseOrResume(w http.ResponseWriter, r *http.Request, u *user) error {
	v, err := readObjects(r, u)
	if err != nil {
		return err
	} else if !v.isTree {
		return badInput(errors.New("name one object, as TYPE/NAME"))
	}
	// A closed tab must not leave a tree half paused.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), pauseTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(pauseTimeout + pageTimeout))
	client, root := pause.Client{Writer: claim.Writer{Client: u, Live: u}, Profiles: v.profiles, Objects: u.Objects}, v.items[0].ID()

	result := &pauseResult{resumed: r.PostForm.Has("resume")}
	holder, reason, scope := r.PostForm.Get("resume"), text.Line(r.PostForm.Get("reason")), v1alpha1.PauseScope(r.PostForm.Get("scope"))
	switch {
	case result.resumed && !(claim.Claim{Holder: holder}).ByCommand():
		return badInput(fmt.Errorf("holder %s is a Hook, a Pause or a move, whose hold ends with it", holder))
	case result.resumed:
		result.Result, _, result.err = client.Resume(ctx, holder, []kube.ID{root}, v1alpha1.ScopeTree)
	case scope != v1alpha1.ScopeTree && scope != v1alpha1.ScopeSelf:
		return badInput(errors.New("the scope must be Tree or Self"))
	case len(reason) > claim.MaxReason:
		return badInput(fmt.Errorf("the reason has %d bytes, and the limit is %d", len(reason), claim.MaxReason))
	default:
		pauser := pause.Pauser{
			Client: client, Scope: scope, Timeout: acknowledgeTimeout,
			Claim: claim.Claim{Holder: claim.DefaultHolder, User: u.name, Reason: reason, Since: metav1.Now()},
		}
		var object *unstructured.Unstructured
		if object, result.err = client.Get(ctx, root); result.err == nil {
			result.Result, result.err = pauser.Pause(ctx, []*unstructured.Unstructured{object})
		}
	}

	if v, err = readObjects(r, u); err == nil {
		err = v.addPauses(ctx, u)
	}
	if err != nil {
		return errors.Join(result.err, err)
	}
	return render(w, r, http.StatusOK, objectsPage(v, result))
}
