package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// check looks at the target, and finds all the problems that it can. It stores nothing.
func (m *Mover) check(ctx context.Context, p *Plan) error {
	entries, err := m.served(ctx, p, where(p.Entries, (*Entry).getsCopy))
	if err != nil {
		return err
	}
	if entries, err = m.permitted(ctx, p, entries); err != nil {
		return err
	}
	if err := m.readTargets(ctx, entries); err != nil {
		return err
	}
	for _, e := range where(p.Entries, (*Entry).getsCopy) {
		e.pause, err = m.Profiles.PauseSwitch(ctx, m.Source.Objects, e.source)
		if err != nil {
			e.refuse("has a switch that cannot be worked: %v", err)
		}
		if !e.committed {
			m.checkSource(e, p.journal.ID)
			checkTarget(e, p.journal)
			if e.moves() || e.target == nil { // a rollback would delete the copy
				if err := m.Profiles.CheckMove(ctx, m.Source.Objects, e.source); err != nil {
					e.refuse("cannot be moved: %v", err)
				}
			}
			checkPaused(p, e)
		}
	}
	for _, e := range where(p.Entries, sharesSettings) {
		if err := m.checkDefaultAccount(ctx, p.journal, e); err != nil {
			return err
		}
	}
	absent := map[kube.ID]bool{}
	for _, e := range entries {
		absent[e.ID] = e.target == nil
	}
	sound := func(e *Entry) bool { return len(e.Problems) == 0 }
	if err := each(ctx, where(entries, sound), func(ctx context.Context, e *Entry) error {
		return errors.Join(m.tryCreate(ctx, p.journal, e, absent), m.tryDelete(ctx, p.journal, e))
	}); err != nil {
		return err
	}
	return m.checkPods(ctx, p, where(entries, sound), absent)
}

// readTargets reads what the target has under the names of entries.
func (m *Mover) readTargets(ctx context.Context, entries []*Entry) error {
	found, err := m.Target.read(ctx, entries)
	for _, e := range entries {
		e.target = found[e.ID]
	}
	return err
}

// checkPaused keeps a move from ending the Pods of a workload that would start none at the target.
func checkPaused(p *Plan, e *Entry) {
	if !e.moves() || !isWorkload(e.source) || !p.journal.staysPaused(e) {
		return
	}
	if pods, _, _ := unstructured.NestedInt64(e.source.Object, "status", "replicas"); pods > 0 {
		e.refuse("is paused, so it would have no Pods at the target; resume it, or scale it to 0")
	} else {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s is paused and stays so: it has no Pods at the target until it is resumed", e.ID))
	}
}

// served returns the entries whose kinds the target serves as the source does.
func (m *Mover) served(ctx context.Context, p *Plan, entries []*Entry) ([]*Entry, error) {
	fits := map[schema.GroupKind]bool{}
	for _, e := range entries {
		if _, asked := fits[e.GroupKind()]; asked {
			continue
		}
		there, err := m.Target.Objects.Resolve(ctx, e.GroupKind())
		fits[e.GroupKind()] = false
		switch {
		case errors.Is(err, kube.ErrNoSuchKind):
			p.refuse("the target does not serve %s; install its CRD and controller there", e.GroupKind())
		case err != nil:
			return nil, fmt.Errorf("at %s: %w", m.Target.Host, err)
		case !slices.Contains(there.Versions, e.Version):
			p.refuse("the target serves %s only in %v, and the source in none of those; install the same release in both", e.GroupKind(), there.Versions)
		case there.Namespaced != (e.Namespace != ""):
			p.refuse("%s is namespaced in only one of the clusters; install the same CRD in both", e.GroupKind())
		default:
			fits[e.GroupKind()] = true
		}
	}
	return where(entries, func(e *Entry) bool { return fits[e.GroupKind()] }), nil
}

// acts reports whether a controller would act on the object in both clusters, if both had it.
func (e *Entry) acts() bool {
	return isWorkload(e.source) || len(finalizersOf(e.source)) > 0 && !containsOthers(e.source) && !e.global && !isClusterAPIData(e.source)
}

// freezes reports whether the object's copy does nothing until it is released.
func (e *Entry) freezes() bool {
	return e.pause != nil && slices.Contains(e.pause.Freezes, v1alpha1.ChangeCreate)
}

// staysPaused reports whether the object's switch is on for another reason than this move.
func (j *journal) staysPaused(e *Entry) bool {
	released := e.source.DeepCopy()
	_, _ = claim.Release(released, claim.PauseOnly(e.pause), j.made) // a damaged record is refused
	return e.pause != nil && e.pause.On(released.Object)
}

func (m *Mover) checkSource(e *Entry, move string) {
	other, waitsFor := moveOf(e.source), claim.Hooks(e.source)
	switch _, damaged := claim.Read(e.source); {
	case hasVolumes(e.source):
		e.refuse("stands for a volume, whose data would not move; take the data over by other means, and leave it out of the graph")
	case e.source.GetDeletionTimestamp() != nil:
		e.refuse("is being deleted; let that end first, after --rollback if the move holds it")
	case other != "" && other != move:
		e.refuse("%s", takenBy(other))
	case damaged != nil:
		e.refuse("cannot be held: %v", damaged)
	case len(waitsFor) > 0:
		e.refuse("waits for hook %s; let its run end first", waitsFor[0])
	case e.moves() && e.freezes():
		if isWorkload(e.source) {
			e.note("its Pods start anew, perhaps before the source's have stopped")
		}
	case !e.acts():
		if e.moves() && e.source.Object["status"] != nil && !isBuiltIn(e.source) {
			e.note("it has no switch, so a controller at the target may see it before its status")
		}
	case e.Action == Copy && e.target != nil && moveOf(e.target) == "": // the move changes nothing about it
	case !slices.Contains(m.AllowUnpaused, e.GroupKind()):
		why, cure := "cannot be frozen", "give its kind a switch in a Profile"
		if e.Action == Copy {
			why, cure = "stays in the source", "name it as a root too"
		}
		e.refuse("%s, so it would run in both clusters; %s, or pass --allow-unpaused %s", why, cure, e.GroupKind())
	case e.moves():
		e.note("it will run twice, from its copy until its removal")
	default:
		e.note("it will run twice, from its copy on")
	}
}

func takenBy(move string) string {
	return fmt.Sprintf("is part of move %s; finish that or roll it back (`kubectl get configmaps -A -l %s=%[1]s` finds its journal in its source)", move, claim.MoveAnnotation)
}

func checkTarget(e *Entry, j *journal) {
	switch other := moveOf(e.target); {
	case e.target == nil && e.Action == Copy && e.parent == nil && mustBeInstalled(e.source):
		e.refuse("is needed, and the target lacks it; a copy alone would not do, so install it there first")
	case e.target == nil && len(e.accounts) > 0:
		checkSubjects(e)
	case e.target == nil:
	case e.target.GetUID() == e.source.GetUID():
		e.refuse("has the same UID at the target, so that is the same cluster, or a restore of it; name another target")
	case e.target.GetDeletionTimestamp() != nil:
		e.refuse("is being deleted at the target; let that end first")
	case other == j.ID && j.Phase == Removing && e.moves() && moveOf(e.source) != j.ID:
		e.refuse("has moved, and another has taken its name in the source; stop whatever made that, and delete it, after its finalizers if its teardown must not run")
	case other == j.ID:
	case other != "":
		e.refuse("at the target %s", takenBy(other))
	case len(e.accounts) > 0:
		checkExistingBinding(e)
	case e.moves() && (e.pause != nil || e.acts()):
		e.refuse("exists at the target, and is at work there; delete one of the two")
	case e.moves() && e.source.Object["status"] != nil && e.target.Object["status"] == nil && !isBuiltIn(e.source):
		e.refuse("exists at the target without its status, which would be lost; delete it there")
	case sameContent(e.source, e.target):
		e.note("the target has the same content, and keeps its own metadata and status")
	case e.Action == Copy && e.Namespace == "":
		e.note("the target has one of its own, which is used as it is")
	default:
		e.refuse("exists at the target with other content; make them equal, or delete one")
	}
}

// tryCreate has the target check a copy. It checks nothing in a namespace that it lacks, so such a copy is tried in default.
// absent has the entries that the target lacks.
func (m *Mover) tryCreate(ctx context.Context, j *journal, e *Entry, absent map[kube.ID]bool) error {
	if e.target != nil {
		return nil
	}
	noNamespace := absent[kube.ID{Kind: kube.NamespaceKind.Kind, Name: e.Namespace}]
	trial, err := j.copyOf(e, func(types.UID) types.UID { return "" })
	if err != nil {
		e.refuse("cannot be held: %v", err)
		return nil
	}
	kube.Annotate(trial, claim.MoveAnnotation, moveAnnotation{j.ID, ""}.String())
	place := ""
	if noNamespace {
		trial.SetNamespace(metav1.NamespaceDefault)
		place = fmt.Sprintf(" (tried in namespace default, since %s is not there yet: create that first if it matters)", e.Namespace)
	}
	switch err := m.Target.Client.Create(ctx, trial, client.DryRunAll, asMover, strictly); {
	case err == nil && e.pause != nil && !e.pause.On(trial.Object):
		e.refuse("would not be paused at the target, which drops %s; check its webhooks", e.pause.Setting)
	case err == nil, apierrors.IsAlreadyExists(err) && noNamespace:
	case slices.ContainsFunc(e.needs, func(id kube.ID) bool { return (absent[id] || noNamespace) && isMissedBy(err, id) }): // it will be there by then
	case isDenial(err):
		e.refuse("is not accepted by the target%s: %v", place, err)
	default:
		return fmt.Errorf("trying %s at the target: %w", e.ID, err)
	}
	return nil
}

// isMissedBy reports whether err is an admission plugin's complaint that id does not exist.
func isMissedBy(err error, id kube.ID) bool {
	return strings.Contains(err.Error(), fmt.Sprintf("%q not found", id.Name)) || strings.Contains(err.Error(), fmt.Sprintf("no %s with name %s was found", id.Kind, id.Name))
}

// tryDelete finds out by a dry run whether the source would refuse the delete, before the point of no return.
func (m *Mover) tryDelete(ctx context.Context, j *journal, e *Entry) error {
	if !e.moves() || moveOf(e.source) == j.ID {
		return nil
	}
	switch err := m.Source.Client.Delete(ctx, e.source.DeepCopy(), client.DryRunAll); {
	case isDenial(err):
		e.refuse("cannot be deleted from the source: %v", err)
	case client.IgnoreNotFound(err) != nil && !apierrors.IsTooManyRequests(err):
		return fmt.Errorf("trying to delete %s: %w", e.ID, err)
	}
	return nil
}

// isDenial is true of a refusal by the API server, as opposed to an outage.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsMethodNotSupported(err)
}
