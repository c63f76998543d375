package cli

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const gadgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.lines.example.com},
  spec: {group: lines.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets, shortNames: [gd]}, versions: [
    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}},
    {name: v1beta1, served: true, storage: false, deprecated: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func gadget(name, tier, ready string) string {
	return `{apiVersion: lines.example.com/v1, kind: Gadget, metadata: {name: ` + name + `, labels: {app.kubernetes.io/name: shop, tier: ` + tier + `}},
  spec: {"odd key": 1}, status: {phase: Running, padded: " x ", count: 3, ratio: 0.5, tiny: 0.00001, up: true, ingress: [{ip: 10.0.0.1}],
    parts: [{name: a, port: 80, up: true}, {name: b, port: 81, up: false}], conditions: [{type: Ready, status: "` + ready + `", reason: Checked}]}}
`
}

// linesStage has Gadgets a and b, which are ready, and c, which is not. Its directory has their manifests.
func linesStage(t *testing.T, namespace string) stage {
	s := newStage(t, namespace)
	s.apply(gadgetCRD)
	s.kubectl("wait --for=condition=Established crd/gadgets.lines.example.com", "")
	s.dir = t.TempDir()
	for name, content := range map[string]string{
		"ready/a.yaml": gadget("a", "web", "True"), "ready/b.yaml": gadget("b", "db", "True"), "c.yaml": gadget("c", "cache", "False"),
		"gone.yaml": gadget("gone", "web", "True"), "name.jsonpath": "{.metadata.name}", "name.tmpl": "{{.metadata.name}}",
		"kustomization.yaml": "{resources: [ready/a.yaml, ready/b.yaml], namespace: " + namespace + "}",
	} {
		s.Expect(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700)).To(Succeed())
		s.Expect(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600)).To(Succeed())
	}
	s.Eventually(s.shell).WithArguments(s.identity.Kubectl, "apply -f ready -f c.yaml").Should(haveCode(exitDone))
	s.kubectl("label gadget/b later=added -n "+namespace, "")
	s.kubectl("create secret generic key --from-literal=pass.word=hunter2 -n "+namespace, "")
	return s
}

func haveCode(code int) OmegaMatcher {
	return WithTransform(func(r result) int { return r.code }, Equal(code))
}

// shell runs a program in the stage's directory and namespace, with line as a shell reads it.
func (s stage) shell(program func(context.Context, ...string) *exec.Cmd, line string) result {
	s.t.Helper()
	prepared := program(s.t.Context())
	s.Expect(prepared.Err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(s.t.Context(), "/bin/sh", "-c", `"$0" -n `+s.namespace+" "+line, prepared.Path)
	cmd.Env, cmd.Dir = prepared.Env, s.dir
	return s.run(cmd, "")
}

func TestWaitAgreesWithKubectlOnTheSameLines(t *testing.T) {
	s := linesStage(t, "lines")
	url := serve(t, http.FileServer(http.Dir(s.dir)).ServeHTTP)
	const ready, a = " --for=condition=Ready", "gadget/a --for=jsonpath="
	passing := []string{
		"gadget/a" + ready, "gadget a b" + ready, "gd/a Gadget/b" + ready, "gadgets.lines.example.com/a" + ready, "gadgets.v1.lines.example.com a" + ready,
		"gadget.lines/a" + ready, "gadget a --all" + ready, "gadgets -l 'tier in (web, db)'" + ready, "gadgets,secrets -l tier=web" + ready,
		"gadgets --field-selector metadata.name=a" + ready, "gadgets --namespace= -A -l tier=web --field-selector metadata.namespace=lines" + ready,
		"gadget/c --for=condition=ready=false", "gadgets --all --for=create", "gadget/gone --for=delete", "gadgets -l tier=none --for=DELETE",
		"namespace/lines -A --for=jsonpath={.status.phase}=Active",

		"-f ready" + ready, "-f ready/a.yaml,ready/b.yaml" + ready, "-f 'ready/*.yaml'" + ready, "-f - <ready/a.yaml" + ready, "-f " + url + "/ready/a.yaml" + ready,
		"-f ready --all" + ready, "-f ready -R" + ready, "-f ready --field-selector metadata.name=a" + ready,
		"-f ready -f c.yaml -l tier=web" + ready, "-f ready -f c.yaml -l later=added" + ready, "-f gone.yaml --for=delete", "-f ready -l tier=none --for=delete",

		"gadget/a --timeout=-1s" + ready, "gadget/a -v=6" + ready, "gadget/a --v 2 --vmodule=none=1 --log-flush-frequency=1s" + ready,
		"gadget/a --warnings-as-errors" + ready, "gadgets.v1beta1.lines.example.com/a" + ready, "gadget/a --match-server-version --local=false --profile=none" + ready,
		"gadget/a --request-timeout=10s --show-managed-fields --disable-compression" + ready,

		a + "{.status.phase}=Running", a + ".status.phase=Running", a + "status.phase=Running", a + "{status.phase}=Running", a + `'{.status.phase}="Running"'`,
		a + "{.status.count}=3", a + "{.status.ratio}=0.5", a + "{.status.tiny}=1e-05", a + "{.status.up}=true", a + "{.status.padded}=x", a + "{.status.ingress}",
		a + "'{.status.ingress[].ip}'=10.0.0.1", a + "'{.status.ingress[0].ip}'", a + "'{.status.ingress[*].ip}'=10.0.0.1", a + "'{.status.parts[-1:].name}'=b",
		a + "'{.status.parts[-1].name}'=b", a + "'{.status..ip}'=10.0.0.1", a + `'{.status.parts[?(@.name=="b")].port}'=81`, a + `"{.status.parts[?(@.name=='a')].up}"=true`,
		a + "'{.status.parts[?(@.port>80)].name}'=b", a + "'{.status.parts[?(@.up==true)].name}'=a", a + `'{.spec.odd\ key}'=1`,
		a + `'{.metadata.labels.app\.kubernetes\.io/name}'=shop`, a + `"{.metadata.labels['app\.kubernetes\.io/name']}"=shop`, a + `"{.status['phase']}"=Running`,
		a + `"{.status['ingress'][]['ip']}"=10.0.0.1`, `secret/key --for=jsonpath="{.data['pass\.word']}"`,
	}
	failing := []string{
		"gadget/c" + ready, "gadget/gone" + ready, "gadgets --all" + ready, "gadgets -l tier=none" + ready, "gadgets" + ready, "gadget/a -A" + ready, "gadget/a --for=delete",
		"-f 'none/*.yaml'" + ready, "-f " + url + "/none.yaml" + ready, "-f ready -f c.yaml -l tier=cache" + ready, "-f ready -l tier=none" + ready,
		"gadgets.v1beta1.lines.example.com/a --warnings-as-errors" + ready, "gadget/a -o wide" + ready,
		a + "{.status.phase}=running", a + "{.status.none}", a + "'{.status.parts[].name}'=b", a + "'{.status.parts[5].name}'", a + "'{.status.parts[*].name}'=a",
		a + `"{.metadata.labels['app\.kubernetes\.io/name']}"=other`,
	}
	var printing []string
	for _, output := range []string{
		"-o jsonpath='{.metadata.name} {.status.ingress[].ip}{\"\\n\"}'", "-o jsonpath-as-json={.status.parts}", "-o jsonpath-file=name.jsonpath", "-o jsonpath --template={.kind}",
		"-o jsonpath={.none}", "-o jsonpath={@}", "-o go-template='{{range .status.parts}}{{.name}} {{end}}'", "-o go-template-file=name.tmpl", "-o template={{.kind}}", "--template={{.kind}}",
		"-o go-template='{{if exists . \"spec\"}}{{.none}}{{end}}'", "-o go-template='{{exists .status \"parts\" 1 \"up\"}} {{exists .status \"parts\" 2}} {{eq .status.count 3}}'",
	} {
		printing = append(printing, "gadget b a "+output+ready)
	}
	printing = append(printing, `secret/key --for=create -o go-template='{{index .data "pass.word" | base64decode}}'`)
	naming := []string{"gadget b a -o name" + ready, "-f ready -f c.yaml -l later=added -o name" + ready, "gadget/gone --for=delete -o name"}

	both := func(line string) (kubectl, interlock result) {
		return s.shell(s.identity.Kubectl, "wait --timeout=0 "+line), s.shell(s.identity.Interlock, "wait --timeout=0 "+line)
	}
	for _, line := range passing {
		if kubectl, interlock := both(line); kubectl.code != 0 || interlock.code != 0 || strings.Contains(interlock.stdout, "aHVudGVy") {
			t.Errorf("both must pass: %s\nkubectl: %+v\ninterlock: %+v", line, kubectl, interlock)
		}
	}
	for _, line := range failing {
		if kubectl, interlock := both(line); kubectl.code == 0 || interlock.code == 0 {
			t.Errorf("both must fail: %s\nkubectl: %+v\ninterlock: %+v", line, kubectl, interlock)
		}
	}
	for _, line := range append(printing, naming...) {
		kubectl, interlock := both(line)
		// kubectl adds this to each name.
		if want := strings.ReplaceAll(kubectl.stdout, " condition met", ""); kubectl.code != 0 || interlock.code != 0 || interlock.stdout != want {
			t.Errorf("both must print the same: %s\nkubectl: %+v\ninterlock: %+v", line, kubectl, interlock)
		}
	}
}

func TestWaitBeyondKubectlsLines(t *testing.T) {
	s := linesStage(t, "more-lines")
	interlock := func(line string) result { return s.shell(s.identity.Interlock, line) }
	s.Expect(interlock("wait -k . -o name")).To(And(haveCode(exitDone), WithTransform(func(r result) string { return r.stdout }, Equal("gadget.lines.example.com/a\ngadget.lines.example.com/b\n"))))
	s.Expect(interlock("status --offline -k . -l tier=db").stdout).To(And(ContainSubstring("/b "), Not(ContainSubstring("/a "))))
	s.Expect(interlock("wait gadget/a -o kyaml").stdout).To(And(ContainSubstring(`kind: "Gadget",`), Not(ContainSubstring("managedFields"))))
	s.Expect(interlock("wait gadget/a -v 6").stderr).To(ContainSubstring("/apis/lines.example.com/v1/namespaces/more-lines/gadgets"))
	url := strings.Replace(serve(t, http.NotFound), "://", "://user:hunter2@", 1)
	s.Expect(interlock("wait -f '" + url + "/a.yaml?token=hunter2'").stderr).To(And(ContainSubstring("/a.yaml: the server has answered 404"), Not(ContainSubstring("hunter2"))))

	partly := interlock("wait gadget a c -o name --timeout 0")
	s.Expect(partly.stdout).To(Equal("gadget.lines.example.com/a\n"))
	s.Expect(partly.code).To(Equal(exitTimeout))
	broken := interlock("wait secret/key --allow-missing-template-keys=false -o jsonpath={.none}")
	s.Expect(broken.stdout + broken.stderr).To(And(ContainSubstring("none is not found"), Not(ContainSubstring("aHVudGVy"))))
	s.Expect(broken.code).To(Equal(exitUsage))

	// delete comes after the other conditions.
	s.Expect(interlock("wait gadget/gone --for create --for delete --timeout 0")).To(haveCode(exitTimeout))
	waiting := s.identity.Interlock(t.Context(), "wait", "-n", s.namespace, "gadget/a", "--for=condition=Ready", "--for=delete", "-o", "name")
	progress, err := waiting.StderrPipe()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(waiting.Start()).To(Succeed())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), "is not being deleted"); {
	}
	s.kubectl("delete gadget/a -n "+s.namespace, "")
	s.Expect(waiting.Wait()).To(Succeed())
}
