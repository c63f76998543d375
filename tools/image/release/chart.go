package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const namespace = "interlock-system"

// imageRepositoryValue matches image.repository in values.yaml, with the comment above it. A YAML library would lose the file's layout.
var imageRepositoryValue = regexp.MustCompile(`(?m)^image:\n(  #.*\n)*  repository: .*$`)

// writeChart packages a copy of the chart, which has the release's version and pulls the release's image.
func (r release) writeChart() error {
	dir, err := os.MkdirTemp("", "interlock-chart-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := r.copyChart(dir); err != nil {
		return err
	}
	_, err = r.runHelm("package", dir, "--version", r.number(), "--app-version", r.version, "--destination", r.out)
	return err
}

func (r release) copyChart(dir string) error {
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(r.checkout, "charts", "interlock"))); err != nil {
		return err
	}
	path := filepath.Join(dir, "values.yaml")
	values, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !imageRepositoryValue.Match(values) {
		return fmt.Errorf("cannot set the chart's image to %s: in values.yaml, make repository the first key under image", r.imageRepository)
	}
	values = imageRepositoryValue.ReplaceAllLiteral(values, fmt.Appendf(nil, "image:\n  repository: %q", r.imageRepository))
	return os.WriteFile(path, values, 0o644)
}

// writeInstallManifest renders the packaged chart with its default values. The chart has no Namespace, since Helm creates that itself.
func (r release) writeInstallManifest() error {
	objects, err := r.runHelm("template", "interlock", r.path("interlock-"+r.number()+".tgz"), "--namespace", namespace)
	if err != nil {
		return err
	}
	manifest := fmt.Appendf(nil, "# Interlock %s\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n%s", r.version, namespace, objects)
	return os.WriteFile(r.path("install.yaml"), manifest, 0o644)
}

func (r release) runHelm(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(r.helm, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
