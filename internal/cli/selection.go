package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"

	"interlock.dev/interlock/internal/kube/manifest"
)

// selection is kubectl's ways to name objects: TYPE/NAME, TYPE NAME, TYPE -l and -f.
type selection struct {
	files         []string
	recursive     bool
	selector      string
	allNamespaces bool
}

func (s *selection) addFlags(cmd *cobra.Command) {
	s.addFileFlags(cmd)
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Take the objects of TYPE that have these labels")
}

func (s *selection) addFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&s.files, "filename", "f", nil, "Take the objects from a file, a directory, or - for standard input")
	cmd.Flags().BoolVarP(&s.recursive, "recursive", "R", s.recursive, "Also read the directories below those of --filename")
}

func (s *selection) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

func (s *selection) empty(args []string) bool { return len(args) == 0 && len(s.files) == 0 }

// validate checks what can be checked without a cluster.
func (s *selection) validate(args []string) error {
	if _, err := labels.Parse(s.selector); err != nil {
		return usagef("--selector: %w", err)
	}
	switch {
	case slices.Contains(args, ""):
		return usagef("an argument is empty")
	case len(s.files) > 0 && len(args) > 0:
		return usagef("give either arguments or --filename")
	case s.selector != "" && (len(args) != 1 || strings.Contains(args[0], "/")):
		return usagef("--selector needs one TYPE and no name, as in: pvc -l app=shop")
	}
	return nil
}

// readManifests returns the objects in the files, in order.
func (a *app) readManifests(s selection) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, path := range s.files {
		files, err := manifest.ReadPath(path, s.recursive, a.In)
		if err != nil {
			return nil, exitError{exitUsage, err}
		}
		before := len(all)
		for _, file := range files {
			all = append(all, file.Objects...)
		}
		// Among other input, nobody would notice that the command which was to fill it has failed.
		if len(all) == before && len(s.files) > 1 {
			return nil, usagef("--filename %s has no objects; check what wrote it, or leave it out", path)
		}
	}
	return all, nil
}

// resolve returns the kind, namespace and name of each selected object.
// Only a selector needs a right to the objects, or needs them to exist.
func (a *app) resolve(c *cluster, s selection, args []string) ([]*resource.Info, error) {
	builder := resource.NewBuilder(a.connection).Unstructured()
	if len(s.files) > 0 {
		manifests, err := a.readManifests(s)
		if err != nil {
			return nil, err
		}
		// Every command reads files alike, so the builder gets only the result.
		var stream bytes.Buffer
		for _, m := range manifests {
			if err := json.NewEncoder(&stream).Encode(m.Object); err != nil {
				return nil, err
			}
		}
		if builder.Stream(&stream, strings.Join(s.files, ", ")); c.namespaceFromFlag {
			builder.RequireNamespace()
		}
	}
	infos, err := builder.
		NamespaceParam(c.namespace).DefaultNamespace().AllNamespaces(s.allNamespaces && len(s.files) == 0).
		LabelSelectorParam(s.selector).
		ResourceTypeOrNameArgs(false, args...).
		RequireObject(false).Flatten().Do().Infos()
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = all.Errors()[0] // an Aggregate hides the types of its errors
	}
	if err != nil && (classify(err).code == exitCluster || apierrors.IsInternalError(err)) {
		return nil, fmt.Errorf("finding the objects: %w", err)
	} else if err != nil && len(args) == 1 && !strings.Contains(args[0], "/") && s.selector == "" {
		return nil, usagef("%w; name an object as TYPE/NAME, such as deploy/web", err)
	} else if err != nil {
		return nil, exitError{exitUsage, err}
	}
	return infos, nil
}
