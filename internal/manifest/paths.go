package manifest

import (
	"fmt"
	"io"
	"io/fs"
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

// ReadPath reads a file, "-" for stdin, or the files of a directory that kubectl would read.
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
	var files []File
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		file, err := readFile(filepath.Join(path, name))
		files = append(files, file)
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("directory %s has no .yaml, .yml or .json file", path)
	}
	return files, err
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
