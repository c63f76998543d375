package notify

import (
	"fmt"
	"net/url"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// EventOf returns a transition of run, by its index. link is the URL of a run, with {namespace} and {name} in it, or empty.
func EventOf(run *v1alpha1.HookRun, index int, link string) Event {
	t, namespace := run.Status.Transitions[index], hookrun.NamespaceOf(&run.Spec)
	e := Event{
		ID: fmt.Sprint(run.UID, "/", index), Type: t.Type, Time: t.Time.UTC(), Hook: t.Hook, User: t.User, Message: t.Message,
		Run: run.Name, Event: run.Spec.Event, Object: run.Spec.Object, Requester: run.Spec.Requester, Summary: hookrun.Summary(&run.Spec),
		Hooks: hookrun.Names(run.Spec.Hooks), Namespace: namespace, Local: run.Spec.HookNamespace != "",
		Command: "interlock runs " + hookrun.Arguments(run),
		Link:    strings.NewReplacer("{namespace}", url.PathEscape(namespace), "{name}", url.PathEscape(run.Name)).Replace(link),
	}
	if t.Decision != nil {
		d := run.Spec.Decisions[*t.Decision]
		e.Hook, e.Action, e.User, e.Message = d.Hook, d.Action, d.User, d.Reason
	}
	if hookrun.NeedsPerson(run) {
		e.Command = "interlock approve " + hookrun.Arguments(run) + hookrun.ReasonFlag(run)
	}
	return e
}
