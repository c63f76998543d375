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

const sprocketCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sprockets.lines.example.com},
  spec: {group: lines.example.com, scope: Namespaced, names: {kind: Sprocket, plural: sprockets, shortNames: [spr]}, versions: [
    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}},
    {name: v1beta1, served: true, storage: false, deprecated: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func sprocket(name, tier, ready string) string {
	return `{apiVersion: lines.example.com/v1, kind: Sprocket, metadata: {name: ` + name + `, labels: {app.kubernetes.io/name: shop, tier: ` + tier + `}},
  spec: {"odd key": 1}, status: {phase: Running, padded: " x ", count: 3, ratio: 0.5, tiny: 0.00001, up: true, ingress: [{ip: 10.0.0.1}],
    parts: [{name: a, port: 80, up: true}, {name: b, port: 81, up: false}], conditions: [{type: Ready, status: "` + ready + `", reason: Checked}]}}
`
}

// linesStage has Sprockets a and b, which are ready, and c, which is not. Its directory has their manifests.
func linesStage(t *testing.T, namespace string) stage {
	s := newStage(t, namespace)
	s.apply(sprocketCRD)
	s.kubectl("wait --for=condition=Established crd/sprockets.lines.example.com", "")
	s.dir = t.TempDir()
	for name, content := range map[string]string{
		"ready/a.yaml": sprocket("a", "web", "True"), "ready/b.yaml": sprocket("b", "db", "True"), "c.yaml": sprocket("c", "cache", "False"),
		"gone.yaml": sprocket("gone", "web", "True"), "name.jsonpath": "{.metadata.name}", "name.tmpl": "{{.metadata.name}}",
		"kustomization.yaml": "{resources: [ready/a.yaml, ready/b.yaml], namespace: " + namespace + "}",
	} {
		s.Expect(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700)).To(Succeed())
		s.Expect(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600)).To(Succeed())
	}
	s.Eventually(s.shell).WithArguments(s.identity.Kubectl, "apply -f ready -f c.yaml").Should(haveCode(exitDone))
	s.kubectl("label sprocket/b later=added -n "+namespace, "")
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
	const ready, a = " --for=condition=Ready", "sprocket/a --for=jsonpath="
	passing := []string{
		"sprocket/a" + ready, "sprocket a b" + ready, "spr/a Sprocket/b" + ready, "sprockets.lines.example.com/a" + ready, "sprockets.v1.lines.example.com a" + ready,
		"sprocket.lines/a" + ready, "sprocket a --all" + ready, "sprockets -l 'tier in (web, db)'" + ready, "sprockets,secrets -l tier=web" + ready,
		"sprockets --field-selector metadata.name=a" + ready, "sprockets --namespace= -A -l tier=web --field-selector metadata.namespace=lines" + ready,
		"sprocket/c --for=condition=ready=false", "sprockets --all --for=create", "sprocket/gone --for=delete", "sprockets -l tier=none --for=DELETE",
		"namespace/lines -A --for=jsonpath={.status.phase}=Active",

		"-f ready" + ready, "-f ready/a.yaml,ready/b.yaml" + ready, "-f 'ready/*.yaml'" + ready, "-f - <ready/a.yaml" + ready, "-f " + url + "/ready/a.yaml" + ready,
		"-f ready --all" + ready, "-f ready -R" + ready, "-f ready --field-selector metadata.name=a" + ready,
		"-f ready -f c.yaml -l tier=web" + ready, "-f ready -f c.yaml -l later=added" + ready, "-f gone.yaml --for=delete", "-f ready -l tier=none --for=delete",

		"sprocket/a --timeout=-1s" + ready, "sprocket/a -v=6" + ready, "sprocket/a --v 2 --vmodule=none=1 --log-flush-frequency=1s" + ready,
		"sprocket/a --warnings-as-errors" + ready, "sprockets.v1beta1.lines.example.com/a" + ready, "sprocket/a --match-server-version=false --local=false --profile=none" + ready,
		"sprocket/a --request-timeout=10s --show-managed-fields --disable-compression" + ready,

		a + "{.status.phase}=Running", a + ".status.phase=Running", a + "status.phase=Running", a + "{status.phase}=Running", a + `'{.status.phase}="Running"'`,
		a + "{.status.count}=3", a + "{.status.ratio}=0.5", a + "{.status.tiny}=1e-05", a + "{.status.up}=true", a + "{.status.padded}=x", a + "{.status.ingress}",
		a + "'{.status.ingress[].ip}'=10.0.0.1", a + "'{.status.ingress[0].ip}'", a + "'{.status.ingress[*].ip}'=10.0.0.1", a + "'{.status.parts[-1:].name}'=b",
		a + "'{.status.parts[-1].name}'=b", a + "'{.status..ip}'=10.0.0.1", a + `'{.status.parts[?(@.name=="b")].port}'=81`, a + `"{.status.parts[?(@.name=='a')].up}"=true`,
		a + "'{.status.parts[?(@.port>80)].name}'=b", a + "'{.status.parts[?(@.up==true)].name}'=a", a + `'{.spec.odd\ key}'=1`,
		a + `'{.metadata.labels.app\.kubernetes\.io/name}'=shop`, a + `"{.metadata.labels['app\.kubernetes\.io/name']}"=shop`, a + `"{.status['phase']}"=Running`,
		a + `"{.status['ingress'][]['ip']}"=10.0.0.1`, `secret/key --for=jsonpath="{.data['pass\.word']}"`,
	}
	failing := []string{
		"sprocket/c" + ready, "sprocket/gone" + ready, "sprockets --all" + ready, "sprockets -l tier=none" + ready, "sprockets" + ready, "sprocket/a -A" + ready, "sprocket/a --for=delete",
		"-f 'none/*.yaml'" + ready, "-f " + url + "/none.yaml" + ready, "-f ready -f c.yaml -l tier=cache" + ready, "-f ready -l tier=none" + ready,
		"sprockets.v1beta1.lines.example.com/a --warnings-as-errors" + ready, "sprocket/a -o wide" + ready,
		a + "{.status.phase}=running", a + "{.status.none}", a + "'{.status.parts[].name}'=b", a + "'{.status.parts[5].name}'", a + "'{.status.parts[*].name}'=a",
		a + `"{.metadata.labels['app\.kubernetes\.io/name']}"=other`,
	}
	var printing []string
	for _, output := range []string{
		"-o jsonpath='{.metadata.name} {.status.ingress[].ip}{\"\\n\"}'", "-o jsonpath-as-json={.status.parts}", "-o jsonpath-file=name.jsonpath", "-o jsonpath --template={.kind}",
		"-o jsonpath={.none}", "-o jsonpath={@}", "-o go-template='{{range .status.parts}}{{.name}} {{end}}'", "-o go-template-file=name.tmpl", "-o template={{.kind}}", "--template={{.kind}}",
		"-o go-template='{{if exists . \"spec\"}}{{.none}}{{end}}'", "-o go-template='{{exists .status \"parts\" 1 \"up\"}} {{exists .status \"parts\" 2}} {{eq .status.count 3}}'",
	} {
		printing = append(printing, "sprocket b a "+output+ready)
	}
	printing = append(printing, `secret/key --for=create -o go-template='{{index .data "pass.word" | base64decode}}'`)
	naming := []string{"sprocket b a -o name" + ready, "-f ready -f c.yaml -l later=added -o name" + ready, "sprocket/gone --for=delete -o name"}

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
	s.Expect(interlock("wait -k . -o name")).To(And(haveCode(exitDone), WithTransform(func(r result) string { return r.stdout }, Equal("sprocket.lines.example.com/a\nsprocket.lines.example.com/b\n"))))
	s.Expect(interlock("status --offline -k . -l tier=db").stdout).To(And(ContainSubstring("/b "), Not(ContainSubstring("/a "))))
	s.Expect(interlock("wait sprocket/a -o kyaml").stdout).To(And(ContainSubstring(`kind: "Sprocket",`), Not(ContainSubstring("managedFields"))))
	s.Expect(interlock("wait sprocket/a -v 6").stderr).To(ContainSubstring("/apis/lines.example.com/v1/namespaces/more-lines/sprockets"))
	url := strings.Replace(serve(t, http.NotFound), "://", "://user:hunter2@", 1)
	s.Expect(interlock("wait -f '" + url + "/a.yaml?token=hunter2'").stderr).To(And(ContainSubstring("/a.yaml: the server has answered 404"), Not(ContainSubstring("hunter2"))))

	partly := interlock("wait sprocket a c -o name --timeout 0")
	s.Expect(partly.stdout).To(Equal("sprocket.lines.example.com/a\n"))
	s.Expect(partly.code).To(Equal(exitTimeout))
	broken := interlock("wait secret/key --allow-missing-template-keys=false -o jsonpath={.none}")
	s.Expect(broken.stdout + broken.stderr).To(And(ContainSubstring("none is not found"), Not(ContainSubstring("aHVudGVy"))))
	s.Expect(broken.code).To(Equal(exitUsage))

	// delete comes after the other conditions.
	s.Expect(interlock("wait sprocket/gone --for create --for delete --timeout 0")).To(haveCode(exitTimeout))
	waiting := s.identity.Interlock(t.Context(), "wait", "-n", s.namespace, "sprocket/a", "--for=condition=Ready", "--for=delete", "-o", "name")
	progress, err := waiting.StderrPipe()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(waiting.Start()).To(Succeed())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), "is not being deleted"); {
	}
	s.kubectl("delete sprocket/a -n "+s.namespace, "")
	s.Expect(waiting.Wait()).To(Succeed())
}
