package hookcmd

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/kube"
)

const (
	runName    = `[a-z0-9-]+-[0-9a-v]{10}`
	objectName = `[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?`
)

// A message may also name a run that has passed, to compare with it. So these match only the words around one that holds.
var (
	suggestedRun = regexp.MustCompile("`interlock (?:runs|approve|skip) (" + runName + `)(?: -n (` + objectName + "))?[` ]")
	endingRun    = regexp.MustCompile(`is held while run (` + runName + `) ends`)
	// The delete of a namespace or a CRD may have many runs, so its message names none.
	heldCascade = regexp.MustCompile("`interlock (?:approve|skip) (namespace|crd)/(" + objectName + ")[` ]")
	// Helm does not pass on why the deletes of an uninstall have failed.
	failedUninstall = regexp.MustCompile(`failed to delete release: (` + objectName + `)`)
)

// subjectsIn returns the runs that a command's output names, and then the objects whose delete it says is held or has failed.
// Releases are taken to be in namespace.
func subjectsIn(output, namespace string) (subjects []query.Subject) {
	add := func(id kube.ID) {
		if subject := (query.Subject{ID: id}); !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	run := func(namespace, name string) kube.ID {
		return kube.ID{Group: v1alpha1.GroupVersion.Group, Kind: "HookRun", Namespace: namespace, Name: name}
	}
	for _, match := range suggestedRun.FindAllStringSubmatch(output, -1) {
		add(run(match[2], match[1]))
	}
	for _, match := range endingRun.FindAllStringSubmatch(output, -1) {
		add(run(namespace, match[1]))
	}
	for _, match := range heldCascade.FindAllStringSubmatch(output, -1) {
		kind := kube.NamespaceKind
		if match[1] == "crd" {
			kind = kube.CRDKind
		}
		add(kube.ID{Group: kind.Group, Kind: kind.Kind, Name: match[2]})
	}
	for _, match := range failedUninstall.FindAllStringSubmatch(output, -1) {
		add(releaseSubject(namespace, match[1]).ID)
	}
	return subjects
}

func releaseSubject(namespace, name string) query.Subject {
	return query.SubjectOf(&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Object: hookrun.HelmRelease(namespace, name)}})
}

func isRelease(s query.Subject) bool { return s == releaseSubject(s.Namespace, s.Name) }

// namespaceIn returns the value of a command's last -n or --namespace, as kubectl and Helm read them.
func namespaceIn(args []string) (namespace string) {
	for i, arg := range args {
		switch {
		case arg == "--":
			return namespace
		case arg == "-n" || arg == "--namespace":
			if i+1 < len(args) {
				namespace = args[i+1]
			}
		case strings.HasPrefix(arg, "--namespace="):
			namespace = strings.TrimPrefix(arg, "--namespace=")
		case strings.HasPrefix(arg, "-n"):
			namespace = strings.TrimPrefix(arg[len("-n"):], "=")
		}
	}
	return namespace
}

// runsFor returns those of listed that user's command may have met, and the subjects that have none.
func runsFor(subjects []query.Subject, listed []v1alpha1.HookRun, user string, now time.Time) (runs []v1alpha1.HookRun, missing []query.Subject) {
	met := func(s query.Subject, run v1alpha1.HookRun) bool {
		switch spec := &run.Spec; {
		case !s.Covers(&run):
			return false
		case s.IsRun():
			return true
		case spec.Event != v1alpha1.BeforeDelete, hookrun.OnlyRecords(spec), isRelease(s) != (spec.Release != nil), isRelease(s) && spec.Requester != user:
			return false
		}
		// It may have passed since the command was held.
		return hookrun.Holding(&run, now) || hookrun.Passed(&run) && hookrun.InForce(&run, nil, now) && !run.Status.Release.Ended
	}
	for _, s := range subjects {
		if !slices.ContainsFunc(listed, func(run v1alpha1.HookRun) bool { return met(s, run) }) {
			missing = append(missing, s)
		}
	}
	return query.Latest(slices.DeleteFunc(slices.Clone(listed), func(run v1alpha1.HookRun) bool {
		// No request waits for a stored event, although a warning may name its run.
		return hookrun.Stored(&run.Spec) || !slices.ContainsFunc(subjects, func(s query.Subject) bool { return met(s, run) })
	})), missing
}
