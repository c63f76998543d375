package cmdutil

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"interlock.dev/interlock/internal/kube/manifest"
)

// ReadFiles returns the objects in the files of --filename, in order.
func (a *App) ReadFiles(ctx context.Context, s Selection) ([]*unstructured.Unstructured, error) {
	return readInput(ctx, func() ([]*unstructured.Unstructured, error) { return a.readManifests(s) })
}

func (a *App) readManifests(s Selection) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, name := range s.Files {
		files, err := a.readFilename(name, s.Recursive)
		if err != nil {
			return nil, ExitError{ExitUsage, err}
		}
		before := len(all)
		for _, file := range files {
			all = append(all, file.Objects...)
		}
		// An empty file often means that the command which wrote it failed. Among other files, that would go unnoticed.
		if len(all) == before && len(s.Files) > 1 {
			return nil, Usagef("--filename %s has no objects; check what wrote it, or leave it out", name)
		}
	}
	return all, nil
}

// readFilename takes what kubectl's --filename does: a path, a URL, or a pattern that no file is named as.
func (a *App) readFilename(name string, recursive bool) (files []manifest.File, _ error) {
	if strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		file, err := manifest.ReadURL(name)
		return []manifest.File{file}, err
	}
	paths := []string{name}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		if matches, _ := filepath.Glob(name); len(matches) > 0 { // else the error below says that there is no such file
			paths = matches
		}
	}
	for _, path := range paths {
		read, err := manifest.ReadPath(path, recursive, a.In)
		if err != nil {
			return nil, err
		}
		files = append(files, read...)
	}
	return files, nil
}

// Kustomize returns the objects that `kubectl kustomize dir` would print.
func Kustomize(ctx context.Context, dir string) ([]*unstructured.Unstructured, error) {
	return readInput(ctx, func() (_ []*unstructured.Unstructured, err error) {
		// Kustomize panics on some input, such as a comma in a name or namespace that it has to change.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("--kustomize %s: kustomize has crashed (%v); check that the objects' names and namespaces are valid", dir, cause)
			}
		}()
		options := krusty.MakeDefaultOptions()
		options.Reorder = krusty.ReorderOptionUnspecified
		resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
		if err != nil {
			return nil, fmt.Errorf("--kustomize %s: %w", dir, err)
		}
		built, err := resources.AsYaml()
		if err != nil {
			return nil, fmt.Errorf("--kustomize %s: %w", dir, err)
		}
		return manifest.Read(dir, bytes.NewReader(built))
	})
}

// ReadText returns the text of a file that a flag names, also if Windows has saved it with a byte order mark.
// It refuses an empty file, which would count as if the flag were absent.
func ReadText(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err == nil && len(bytes.TrimSpace(content)) == 0 {
		err = fmt.Errorf("%s is empty; check what wrote it", path)
	}
	return string(content), err
}

// readInput stops waiting for read when ctx ends, since a read from a pipe can block forever. An error of read is a usage error.
func readInput[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ExitError{ExitTimeout, errors.New("timed out while reading the input")}
	case err := <-done:
		if err != nil {
			return none, ExitError{ExitUsage, err}
		}
		return value, nil
	}
}
