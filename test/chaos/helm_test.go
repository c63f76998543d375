package chaos

import (
	"fmt"
	"slices"
	"strings"
)

const (
	chart = "testdata/chart"
	// triesForRelease bounds the tries of one command. A fault can leave a release in a state that no repeat gets it out of.
	triesForRelease = 6
)

// installUpgradeUninstall takes a release through its life. If Helm gets stuck, it begins again with another name.
func installUpgradeUninstall(s *story) {
	number, step, tries := 0, 0, 0
	s.until("running Helm", func() error {
		name := fmt.Sprintf("%s-%d", s.name, number)
		commands := [][]string{
			{"upgrade", "--install", name, chart, "--disable-openapi-validation"},
			{"upgrade", name, chart, "--disable-openapi-validation", "--set", "image=b"},
			{"uninstall", name, "--ignore-not-found"},
		}
		for ; step < len(commands); step, tries = step+1, 0 {
			if err := s.runHelm(commands[step]...); err != nil {
				if tries++; tries == triesForRelease || strings.Contains(err.Error(), "another operation") {
					number, step, tries = number+1, 0, 0
				}
				return err
			}
		}
		return nil
	})
}

func (s *story) runHelm(args ...string) error {
	if out, err := s.helm(s.ctx, slices.Concat(args, []string{"--namespace", "releases", "--timeout", "20s"})...).CombinedOutput(); err != nil {
		return fmt.Errorf("helm %s: %w: %s", args[0], err, out)
	}
	return nil
}
