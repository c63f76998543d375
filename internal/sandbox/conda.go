package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// install has micromamba put the program's release in an environment beside path, and links to its programs.
// They stay in the environment because they may use its libraries.
func (p program) install(ctx context.Context, log io.Writer, path string) error {
	if err := onPath("micromamba"); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	prefix := filepath.Join(dir, "conda-forge")
	fmt.Fprintf(log, "Installing %s from conda-forge, once only, into %s\n", strings.Join(p.release.conda, " and "), dir)
	if err := os.RemoveAll(prefix); err != nil { // what an interrupted run has left
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "micromamba", append([]string{
		"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
	}, p.release.conda...)...)
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		_ = os.RemoveAll(prefix)
		return fmt.Errorf("micromamba: %w\n%s", err, bytes.TrimSpace(out))
	}

	for _, sibling := range programs {
		target, link := filepath.Join("conda-forge", "bin", sibling.file()), filepath.Join(dir, sibling.name)
		if sibling.release != p.release || exists(link) || !exists(filepath.Join(dir, target)) {
			continue
		}
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	if !exists(path) {
		return fmt.Errorf("its packages for this platform lack %s", p.name)
	}
	return nil
}
