package cmdutil

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"

	"interlock.dev/interlock/internal/kube"
)

// ErrNoMatch means that a selection is empty.
var ErrNoMatch = errors.New("no object matches")

// Selection has the flags for kubectl's ways to name objects: TYPE/NAME, TYPE NAME, TYPE -l and -f.
type Selection struct {
	Files         []string
	Recursive     bool
	Selector      string
	AllNamespaces bool
}

func (s *Selection) AddFlags(cmd *cobra.Command) {
	s.AddFileFlags(cmd)
	cmd.Flags().StringVarP(&s.Selector, "selector", "l", "", "Take the objects of TYPE that have these labels")
}

func (s *Selection) AddFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&s.Files, "filename", "f", nil, "Take the objects from a file, a directory, a pattern, a URL, or - for standard input")
	cmd.Flags().BoolVarP(&s.Recursive, "recursive", "R", s.Recursive, "Also read the directories below those of --filename")
}

func (s *Selection) AddAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

func (s *Selection) Empty(args []string) bool { return len(args) == 0 && len(s.Files) == 0 }

// ValidateSyntax checks the selector and each argument, but not whether they go together.
func (s *Selection) ValidateSyntax(args []string) error {
	if _, err := labels.Parse(s.Selector); err != nil {
		return Usagef("--selector: %w", err)
	}
	if slices.Contains(args, "") {
		return Usagef("an argument is empty")
	}
	return nil
}

// Validate checks what can be checked without a cluster.
func (s *Selection) Validate(args []string) error {
	if err := s.ValidateSyntax(args); err != nil {
		return err
	}
	switch {
	case len(s.Files) > 0 && len(args) > 0:
		return Usagef("give either arguments or --filename")
	case s.Selector != "" && (len(args) != 1 || strings.Contains(args[0], "/")):
		return Usagef("--selector needs one TYPE and no name, as in: pvc -l app=shop")
	}
	return nil
}

// Resolve finds the selected objects. It reads them only for a selector, so a named object need not exist or be readable.
func (a *App) Resolve(c *Cluster, s Selection, args []string) ([]*resource.Info, error) {
	builder := resource.NewBuilder(a.Connection).Unstructured()
	if len(s.Files) > 0 {
		manifests, err := a.readManifests(s)
		if err != nil {
			return nil, err
		}
		// The builder gets the objects and not the paths, so that all commands read files in the same way.
		var stream bytes.Buffer
		for _, m := range manifests {
			if err := json.NewEncoder(&stream).Encode(m.Object); err != nil {
				return nil, err
			}
		}
		builder.Stream(&stream, strings.Join(s.Files, ", "))
		if c.namespaceFromFlag {
			builder.RequireNamespace()
		}
	}
	infos, err := builder.
		NamespaceParam(c.Namespace).DefaultNamespace().AllNamespaces(s.AllNamespaces && len(s.Files) == 0).
		LabelSelectorParam(s.Selector).
		ResourceTypeOrNameArgs(false, args...).
		RequireObject(false).Flatten().Do().Infos()
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = all.Errors()[0] // an Aggregate hides the types of its errors
	}
	if err != nil && (Classify(err).Code == ExitCluster || apierrors.IsInternalError(err)) {
		return nil, fmt.Errorf("finding the objects: %w", err)
	} else if err != nil && len(args) == 1 && !strings.Contains(args[0], "/") && s.Selector == "" {
		return nil, Usagef("%w; name an object as TYPE/NAME, such as deploy/web", err)
	} else if err != nil {
		return nil, ExitError{ExitUsage, err}
	}
	return infos, nil
}

// Roots names the selected objects. It fails if there are none.
func (a *App) Roots(c *Cluster, s Selection, args []string) (roots []kube.ID, err error) {
	infos, err := a.Resolve(c, s, args)
	if err != nil {
		return nil, err
	}
	if len(infos) == 0 {
		return nil, ErrNoMatch
	}
	for _, info := range infos {
		roots = append(roots, IDOf(info))
	}
	return roots, nil
}

// IDOf names an object that Resolve found.
func IDOf(info *resource.Info) kube.ID {
	kind := info.Mapping.GroupVersionKind
	return kube.ID{Group: kind.Group, Kind: kind.Kind, Namespace: info.Namespace, Name: info.Name}
}

// ResourcesOf returns the resources that types name, each once. With no types it returns all.
func (a *App) ResourcesOf(ctx context.Context, c *Cluster, types []string) (resources []kube.Resource, err error) {
	if len(types) == 0 {
		all, failed, err := c.Objects.All(ctx)
		for _, group := range slices.Sorted(maps.Keys(failed)) {
			a.Warnf("the kinds of API group %s are left out, since it cannot be discovered: %v", group, failed[group])
		}
		return all, err
	}
	for word := range strings.SplitSeq(strings.Join(types, ","), ",") {
		found, err := c.Objects.Lookup(ctx, word)
		if errors.Is(err, kube.ErrNoSuchKind) {
			return nil, Usagef("%w; `kubectl api-resources` lists the types", err)
		} else if err != nil {
			return nil, err
		}
		for _, r := range found {
			if !slices.ContainsFunc(resources, func(known kube.Resource) bool { return known.GroupKind() == r.GroupKind() }) {
				resources = append(resources, r)
			}
		}
	}
	return resources, nil
}
