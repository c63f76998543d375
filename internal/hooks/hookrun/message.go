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
	advice := "To approve: `interlock approve " + decideOn + ReasonFlag(run) + "`"
	if !NeedsPerson(run) {
		if hooks := HooksIn(run, Is(Waiting)); len(hooks) > 1 {
			decideOn += " --hook " + hooks[0].Name
		}
		advice = "To follow: `interlock runs " + follow + "`. To skip: `interlock skip " + decideOn + ReasonFlag(run) + "`"
	}
	return fmt.Sprintf("%s is held until %s by %s.%s %s.", what, Deadline(run).UTC().Format(time.RFC3339), strings.TrimRight(run.Status.Message, "."), messagesOf(run, State.Open), advice)
}

// ReasonFlag ends the command that decides on run, if a Hook that has yet to pass asks for a reason.
func ReasonFlag(run *v1alpha1.HookRun) string {
	if slices.ContainsFunc(HooksIn(run, func(s State) bool { return !s.Passes() }), func(h v1alpha1.RunHook) bool { return h.RequireReason }) {
		return " --reason TEXT"
	}
	return ""
}

// Summary says what was asked for, where no command gives the context.
func Summary(spec *v1alpha1.HookRunSpec) string {
	switch object := Describe(spec.Object); {
	case spec.Release != nil:
		return describeRelease(spec)
	case spec.Bypass == v1alpha1.BypassWaiver:
		return "granting " + object
	case spec.Bypass == v1alpha1.BypassSelection:
		return "changing whether hooks select " + object
	case spec.Event == v1alpha1.BeforeDelete:
		return "deleting " + object
	case !change.Precedes(spec.Event), change.Scales(spec.Event) && ChangeOf(spec).Replicas == nil:
		return fmt.Sprintf("%s of %s", spec.Event, object)
	}
	return DescribeEvent(spec)
}

// RefusedMessage tells a requester that run has refused what it asked for.
func RefusedMessage(what string, run *v1alpha1.HookRun) string {
	decideOn := Arguments(run)
	if refusers := HooksIn(run, State.Refuses); len(refusers) > 1 {
		decideOn += " --hook " + refusers[0].Name
	}
	decideOn += ReasonFlag(run)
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
