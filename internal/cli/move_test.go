package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
)

func TestMove(t *testing.T) {
	t.Parallel()
	s := newStage(t, "move-guide")                                              // the guide makes the namespace store
	home, err := sandbox.Start(t.Context(), sandbox.Options{Controllers: true}) // the guide waits for the Deployment there
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(home.Stop)
	s.dir = t.TempDir()
	s.Expect(os.Symlink(home.Kubeconfig, filepath.Join(s.dir, "home.yaml"))).To(Succeed())
	examples, err := filepath.Abs("../../examples")
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(os.Symlink(examples, filepath.Join(s.dir, "examples"))).To(Succeed())
	s.runPage("guides/move.md", shared.Identity)
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: blocked, namespace: store, annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}}}`)

	there, move := newTerminal(t, home.Identity), "move -n store --to-kubeconfig "+home.Kubeconfig+" "
	there.kubectl("get -n store deploy/web service/web cm/settings", "")
	s.Expect(s.exits(exitDone, move+"deploy/web service/web --yes").stderr).To(ContainSubstring("nothing to move"))
	s.Expect(s.exits(exitFailed, move+"deploy/web service/web --yes --rollback").stderr).To(ContainSubstring("too late"))

	for line, want := range map[string]string{
		"move cm/blocked --yes":                          "say where to",
		move + "--yes":                                   "say which objects",
		move + "cm --all --yes":                          "give it no TYPE",
		move + "cm/blocked":                              "--yes",
		move + "cm/blocked --yes --timeout 0s":           "must be positive",
		move + "cm/blocked --yes --allow-unpaused lumps": "lumps",
	} {
		s.Expect(s.exits(exitUsage, line).stderr).To(ContainSubstring(want))
	}
	s.Expect(s.exits(exitFailed, move+"cm/one cm/two --dry-run").stderr).To(MatchRegexp("error: .*one does not exist.*\nerror: .*two does not exist"))
	s.Expect(s.exits(exitFailed, move+"--all --dry-run").stderr).To(ContainSubstring("takes only Cluster API's objects"))
	s.Expect(s.exits(exitFailed, "move -n store cm/blocked --yes --to-kubeconfig "+shared.Kubeconfig).stderr).To(ContainSubstring("is the source"))

	s.Expect(s.exits(exitDone, move+"cm/blocked --dry-run -v 6").stderr).To(And(ContainSubstring(shared.Config.Host+"/api"), ContainSubstring(home.Config.Host+"/api")))

	items := func(line string) json.RawMessage {
		var got struct{ Items json.RawMessage }
		s.Expect(json.Unmarshal([]byte(s.exits(exitDone, move+line+" -o json").stdout), &got)).To(Succeed())
		return got.Items
	}
	const item = `"apiVersion": "v1", "kind": "ConfigMap", "namespace": "store", "name": "blocked", "action": "Move"`
	s.Expect(items("cm/blocked --dry-run")).To(MatchJSON(`[{` + item + `}]`))
	s.Expect(s.exits(exitDone, move+"cm/blocked --rollback --yes").stderr).To(ContainSubstring("nothing to roll back"))

	s.Expect(s.exits(exitTimeout, move+"cm/blocked --yes --timeout 1ms").stderr).To(And(ContainSubstring("block-move"), ContainSubstring("add --rollback")))
	s.exits(exitDone, move+"cm/blocked --rollback --dry-run")
	s.Expect(s.exits(exitDone, move+"cm/blocked --dry-run").stderr).To(ContainSubstring("stopped in phase Copying"))
	s.kubectl("annotate -n store cm/blocked clusterctl.cluster.x-k8s.io/block-move-", "")
	s.Expect(string(items("cm/blocked --yes"))).To(And(ContainSubstring(`"action": "Move"`), ContainSubstring(`"state": "Ready"`)))
	there.kubectl("get -n store cm/blocked", "")
}
