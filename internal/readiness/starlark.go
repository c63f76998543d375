package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/expr/script"
)

// outcome is what is_done returns. As in kapp, done without successful is a failure.
type outcome struct {
	Done           bool   `json:"done"`
	Successful     bool   `json:"successful"`
	UnblockChanges bool   `json:"unblockChanges"`
	Message        string `json:"message"`
}

func compileStarlark(code script.Script, runner script.Runner) (rule, error) {
	code.Function = "is_done"
	parameters, err := code.Parameters()
	if err != nil {
		return rule{}, err
	}
	if parameters != 1 && parameters != 2 {
		return rule{}, errors.New("is_done must take (resource) or (resource, associated)")
	}
	return rule{source: code.Source, judge: func(ctx context.Context, s *subject) Verdict {
		associated := []any{}
		// Finding all descendants is costly, so a script that ignores them is spared that.
		if code.UsesParameter(1) {
			descendants, err := s.findDescendants(ctx, Everything)
			if err != nil {
				return newVerdict(Unknown, "the script needs the object's descendants: %v", err)
			}
			for _, d := range descendants {
				associated = append(associated, d.Object)
			}
		}
		result, err := runner.Run(ctx, code, s.Object, associated)
		v := interpretScript(s, result, err)
		v.Fields = result.Fields
		if v.State == Unknown && code.YTT && ctx.Err() == nil {
			v.State = Failed // as in kapp
		}
		return v
	}}, nil
}

// scriptFailure gives the verdict if a script, in any language, has returned nothing.
func scriptFailure(s *subject, result script.Result, err error) (Verdict, bool) {
	switch {
	case err != nil:
		return newVerdict(Unknown, "%v", err), true
	case result.Missing:
		return newVerdict(Progressing, "a field is %s: %s", absent, s.withheld(result.Error)), true
	case result.Error != "":
		return newVerdict(Unknown, "the script failed: %s", s.withheld(result.Error)), true
	}
	return Verdict{}, false
}

func interpretScript(s *subject, result script.Result, err error) Verdict {
	if v, failed := scriptFailure(s, result, err); failed {
		return v
	}
	var o *outcome
	unknown, err := kjson.UnmarshalStrict(result.Value, &o)
	if err = errors.Join(append(unknown, err)...); err != nil || o == nil {
		cause := cmp.Or(err, errors.New("it returned None"))
		return newVerdict(Unknown, "is_done must return a dict with the booleans done and successful, and a message: %s", s.withheld(fmt.Sprint(cause)))
	}
	v := Verdict{State: Progressing, Message: cmp.Or(o.Message, s.digest(result.Fields))}
	if o.Done && o.Successful {
		v.State = Ready
	} else if o.Done {
		v.State = Failed
	}
	return v
}
