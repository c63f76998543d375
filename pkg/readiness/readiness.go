// Package readiness says whether a Kubernetes object is done, with the verdicts of `interlock status`.
//
// It knows Kubernetes' own kinds and many widely used ones, and judges the rest by their conditions and phases.
// Stale status is never Ready.
package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// State is the readiness of an object.
type State string

// The states.
const (
	Ready       State = "Ready"
	Progressing State = "Progressing"
	Failed      State = "Failed"
	Suspended   State = "Suspended"
	Terminating State = "Terminating"
	// Missing is the state of a nil object.
	Missing State = "Missing"
	// Unknown means that the object, or the rule for it, cannot be read. The message says why.
	Unknown State = "Unknown"
)

// Verdict is a rule's result for an object.
type Verdict struct {
	State State
	// Message is one line for people. Its wording may change.
	Message string
	// Rule says which rule gave the verdict, for people.
	Rule string
	// Tentative marks a Failed that is only a guess, or that may heal. A wait should go on.
	Tentative bool
}

// Options add to what a Judge knows. The zero value gives the built-in rules.
type Options struct {
	// RuleFiles are files or directories as for --rules: Profiles, kapp Configs, Flux objects and Argo CD's
	// argocd-cm. They come first.
	RuleFiles []string

	// Profiles, such as those listed from a cluster, come after RuleFiles and before the built-in rules.
	Profiles []v1alpha1.Profile

	// Discovery tells which custom kinds have no status, and so are Ready once they exist, and which are in a
	// category. Without it, such an object is Progressing, and no Profile matches by category.
	Discovery discovery.DiscoveryInterface

	// Scheme gives the kind of a typed object whose TypeMeta is empty. It defaults to client-go's.
	Scheme *runtime.Scheme

	// AnnotationScripts runs the Starlark in the annotation interlock.dev/ready-starlark; otherwise such an object is
	// Unknown. All Starlark then runs in a child process with a memory limit. The child is this same program, which
	// an init function takes over before main. Without it, the Starlark of Profiles runs here, limited in steps only.
	// Lua always runs in that child.
	AnnotationScripts bool
}

// Judge gives verdicts. It is safe for concurrent use.
type Judge struct {
	judge  *readiness.Judge
	scheme *runtime.Scheme
}

// New reads and compiles the rules. It fails if one is malformed.
func New(opts Options) (*Judge, error) {
	rules, err := readiness.ReadRules(opts.RuleFiles, strings.NewReader(""))
	if err != nil {
		return nil, err
	}
	profiles := make([]*profile.Profile, len(opts.Profiles))
	for i := range opts.Profiles {
		profiles[i] = profile.FromCluster(&opts.Profiles[i])
		if err = profile.Validate(&profiles[i].Spec); err == nil {
			err = readiness.Check(profiles[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", profiles[i], err)
		}
	}
	j := &readiness.Judge{Profiles: profile.NewSet(rules, profiles), Kinds: readiness.Definitions{}, Scripts: luaIsolated{}}
	if opts.Discovery != nil {
		j.Kinds = kube.NewKinds(discovery.ToDiscoveryInterfaceWithContext(opts.Discovery))
	}
	if opts.AnnotationScripts {
		j.Scripts, j.AnnotationScripts = script.Isolated, script.Isolated
	}
	return &Judge{j, cmp.Or(opts.Scheme, scheme.Scheme)}, nil
}

// luaIsolated starts a child process only for Lua, in which a single step, such as a pattern match, cannot be interrupted.
type luaIsolated struct{}

func (luaIsolated) Run(ctx context.Context, s script.Script, args ...any) (script.Result, error) {
	if s.Lua {
		return script.Isolated.Run(ctx, s, args...)
	}
	return script.InProcess{}.Run(ctx, s, args...)
}

// Verdict judges object, typed or unstructured, and does not change it.
//
// descendants are the objects below it, by ownerReferences. They let a stuck workload name its Pod's problem, and are
// needed by Starlark rules that read `associated`, and by kapp's minimum-replicas annotation.
func (j *Judge) Verdict(ctx context.Context, object runtime.Object, descendants ...runtime.Object) Verdict {
	if value := reflect.ValueOf(object); object == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return Verdict{State: Missing, Message: "does not exist"}
	}
	subject, err := j.unstructured(object)
	if err != nil {
		return Verdict{State: Unknown, Message: err.Error()}
	}
	v := j.judge.Verdict(ctx, subject, func(context.Context, readiness.Scope) ([]*unstructured.Unstructured, error) {
		converted := make([]*unstructured.Unstructured, len(descendants))
		for i, d := range descendants {
			if converted[i], err = j.unstructured(d); err != nil {
				return nil, err
			}
		}
		return converted, nil
	})
	return Verdict{State(v.State), v.Message, v.Rule, v.Tentative}
}

func (j *Judge) unstructured(object runtime.Object) (*unstructured.Unstructured, error) {
	if _, partial := object.(*metav1.PartialObjectMetadata); partial {
		return nil, errors.New("metadata alone cannot be judged; read the whole object")
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, fmt.Errorf("reading the %T: %w", object, err)
	}
	converted := &unstructured.Unstructured{Object: content}
	if converted.GetKind() == "" {
		kinds, _, err := j.scheme.ObjectKinds(object)
		if err != nil {
			return nil, fmt.Errorf("the %T does not say its kind; set its TypeMeta, or register it in Options.Scheme", object)
		}
		converted.SetGroupVersionKind(kinds[0])
	}
	return converted, nil
}
