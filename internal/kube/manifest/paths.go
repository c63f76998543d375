package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// File is the objects of one file.
type File struct {
	Name    string
	Objects []*unstructured.Unstructured
}

// ReadPath reads a file, "-" for stdin, or the .yaml, .yml and .json files of a directory.
func ReadPath(path string, recursive bool, stdin io.Reader) ([]File, error) {
	if path == "-" {
		objects, err := Read("standard input", stdin)
		return []File{{"standard input", objects}}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		file, err := readFile(path)
		return []File{file}, err
	}
	w := walk{recursive: recursive, seen: map[string]bool{}}
	if err := w.visit(path, true); err != nil {
		return nil, err
	}
	if len(w.files) == 0 {
		return nil, fmt.Errorf("directory %s has no .yaml, .yml or .json file", path)
	}
	return w.files, nil
}

// walk follows symbolic links, and reads what several lead to only once. A mounted ConfigMap has three paths to each file.
type walk struct {
	recursive bool
	seen      map[string]bool
	files     []File
}

func (w *walk) visit(path string, isDir bool) error {
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if w.seen[target] {
		return nil
	}
	w.seen[target] = true
	if !isDir {
		file, err := readFile(path)
		w.files = append(w.files, file)
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		below := filepath.Join(path, entry.Name())
		info, err := os.Stat(below)
		isDir := err == nil && info.IsDir()
		if isDir && w.recursive || !isDir && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(below))) {
			if err := w.visit(below, isDir); err != nil {
				return err
			}
		}
	}
	return nil
}

func readFile(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	objects, err := Read(path, f)
	return File{path, objects}, err
}
