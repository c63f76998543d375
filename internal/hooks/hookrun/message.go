package hookrun

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	// maxMessage leaves room for commands in a warning, which the API server cuts short beyond 4,096 characters.
	maxMessage = 2048
	// MaxNote is the API server's limit for an Event's text.
	MaxNote = 1024
	// MaxReason is how much of a subscriber's words is kept.
	MaxReason = 1024
)

// Describe names an object as a person would: "Deployment shop/web".
func Describe(object v1alpha1.ObjectReference) string {
	return kube.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}.String()
}

// DescribeEvent names what a request asks for. A delete goes without saying.
func DescribeEvent(spec *v1alpha1.HookRunSpec) string {
	switch object, replicas := Describe(spec.Object), ChangeOf(spec).Replicas; {
	case spec.Release != nil:
		return describeRelease(spec)
	case spec.Event == v1alpha1.BeforeDelete, change.IsClusterEvent(spec.Event):
		return object
	case ChangeOf(spec).Selection:
		return fmt.Sprintf("changing whether hook %s selects %s", spec.Hooks[0].Name, object)
	case spec.Event == v1alpha1.BeforeCreate:
		return "creating " + object
	case change.Scales(spec.Event):
		return fmt.Sprintf("scaling %s from %d to %d", object, replicas.From, replicas.To)
	default:
		return "changing " + object
	}
}

// HeldMessage tells a requester that what it asked for waits for run. Clients show only their last answer, so it stands
// alone. follow and decideOn are the arguments of the commands that it suggests.
func HeldMessage(what string, run *v1alpha1.HookRun, follow, decideOn string) string {
	if !Running(run) {
		return fmt.Sprintf("%s is held while run %s ends.", what, run.Name)
	}
	verb, hooks := "skip", HooksIn(run, Is(Waiting))
	if NeedsPerson(run) {
		verb, hooks = "approve", slices.DeleteFunc(hooks, func(h v1alpha1.RunHook) bool { return !IsApproval(h) })
	}
	if len(hooks) > 1 {
		decideOn += " --hook " + hooks[0].Name
	}
	return fmt.Sprintf("%s is held until %s by %s.%s To follow: `interlock runs %s --watch`. To %s: `interlock %[6]s %s`.",
		what, Deadline(run).UTC().Format(time.RFC3339), strings.TrimRight(run.Status.Message, "."), messagesOf(run, State.Open), follow, verb, decideOn)
}

// RefusedMessage tells a requester that run has refused what it asked for.
func RefusedMessage(what string, run *v1alpha1.HookRun) string {
	decideOn := Arguments(run)
	if refusers := HooksIn(run, State.Refuses); len(refusers) > 1 {
		decideOn += " --hook " + refusers[0].Name
	}
	return fmt.Sprintf("%s is refused by %s.%s This stands until %s. To ask again sooner: `interlock retry %s`. To overrule: `interlock skip %[5]s`.",
		what, strings.TrimRight(run.Status.Message, "."), messagesOf(run, State.Refuses), run.Status.ValidUntil.UTC().Format(time.RFC3339), decideOn)
}

// Arguments names run on a command line. Those who read only LocalRuns need the namespace.
func Arguments(run *v1alpha1.HookRun) string {
	if namespace := NamespaceOf(&run.Spec); namespace != "" {
		return run.Name + " -n " + namespace
	}
	return run.Name
}

// messagesOf is what the authors of the Hooks in those states want a requester to know, each sentence after a space.
func messagesOf(run *v1alpha1.HookRun, in func(State) bool) string {
	var messages []string
	for _, hook := range HooksIn(run, in) {
		if message := strings.TrimRight(text.Line(hook.Message), "."); message != "" && !slices.Contains(messages, " "+message+".") {
			messages = append(messages, " "+message+".")
		}
	}
	return strings.Join(messages[:min(len(messages), 2)], "")
}
