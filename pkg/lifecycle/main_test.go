package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/pkg/lifecycle"
	"interlock.dev/interlock/test/level"
)

const (
	example   = "../../examples/controller/"
	blockMove = "clusterctl.cluster.x-k8s.io/block-move"
)

// All tests share one control plane, in which the example controller runs with only the rights of its rbac.yaml.
var (
	plane *sandbox.Cluster
	admin client.Client
)

func TestMain(m *testing.M) {
	if !level.Selected(level.E2E) {
		return
	}
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) (err error) {
	ctx := context.Background()
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(level.Timeout)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)

	const binary = "../../bin/example-controller"
	var builds errgroup.Group
	builds.Go(func() error { return run(exec.Command("go", "build", "-o", binary, example)) })
	builds.Go(func() error { _, err := sandbox.Interlock(ctx); return err })
	if plane, err = sandbox.Start(ctx, sandbox.Options{Controllers: true}); err != nil {
		return err
	}
	defer plane.Stop()

	account, errAccount := plane.ServiceAccount(ctx, "default", "sites")
	admin, err = client.New(plane.Config, client.Options{})
	err = errors.Join(err, errAccount, installCRDs(example+"crds.yaml", "testdata/crds.yaml"),
		run(plane.Kubectl(ctx, "apply", "-f", example+"rbac.yaml")),
		run(plane.Kubectl(ctx, "create", "clusterrolebinding", "sites", "--clusterrole=site-controller", "--serviceaccount=default:sites")),
		builds.Wait())
	if err != nil {
		return err
	}

	var output strings.Builder
	// The shell ends the controller when its input closes, and so also if the tests crash.
	controller := exec.Command("sh", "-c", `"$0" & read _; kill -9 $!; wait`, binary)
	controller.Env, controller.Stderr = account.Env(), &output
	tether, err := controller.StdinPipe()
	if err = errors.Join(err, controller.Start()); err != nil {
		return err
	}
	failed := m.Run() != 0
	tether.Close()
	_ = controller.Wait()
	if failed {
		fmt.Fprintf(os.Stderr, "The example controller said:\n%s", &output)
	}
	return nil
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func installCRDs(files ...string) error {
	_, err := envtest.InstallCRDs(plane.Config, envtest.CRDInstallOptions{Paths: files, ErrorIfPathMissing: true, MaxTime: time.Minute})
	return err
}

type object = *unstructured.Unstructured

// space is a test's own namespace.
type space struct {
	*WithT
	t    *testing.T
	name string
}

func newSpace(t *testing.T) space {
	t.Parallel()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	NewWithT(t).Expect(admin.Create(t.Context(), namespace)).To(Succeed())
	return space{NewWithT(t), t, namespace.Name}
}

func (s space) ref(apiVersion, kind, name string) object {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	o.SetNamespace(s.name)
	o.SetName(name)
	return o
}

// create stores o with the fields in content, which is YAML.
func (s space) create(o object, content string, owners ...object) object {
	s.t.Helper()
	key := client.ObjectKeyFromObject(o)
	s.Expect(yaml.Unmarshal([]byte(content), &o.Object)).To(Succeed())
	o.SetNamespace(key.Namespace)
	o.SetName(key.Name)
	for _, owner := range owners {
		o.SetOwnerReferences(append(o.GetOwnerReferences(),
			metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}))
	}
	s.Expect(admin.Create(s.t.Context(), o)).To(Succeed())
	return o
}

func (s space) patch(o object, content string) {
	s.t.Helper()
	s.Expect(admin.Patch(s.t.Context(), o, mergePatch(content))).To(Succeed())
}

func mergePatch(content string) client.Patch {
	data, _ := yaml.YAMLToJSON([]byte(content)) // the API server refuses what is left of a mistake
	return client.RawPatch(types.MergePatchType, data)
}

// view is what the tests ask of a stored object.
type view struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              map[string]any    `json:"spec"`
	Data              map[string]string `json:"data"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
		Note       string             `json:"note"`
	} `json:"status"`
}

func (v view) Exists() bool { return v.UID != "" }

// Paused is zero unless the condition is of the present generation.
func (v view) Paused() metav1.Condition {
	if c := meta.FindStatusCondition(v.Status.Conditions, lifecycle.ConditionPaused); c != nil && c.ObservedGeneration == v.Generation {
		return *c
	}
	return metav1.Condition{}
}

func (s space) see(o object) (v view) {
	s.t.Helper()
	o = s.ref(o.GetAPIVersion(), o.GetKind(), o.GetName())
	s.Expect(client.IgnoreNotFound(admin.Get(s.t.Context(), client.ObjectKeyFromObject(o), o))).To(Succeed())
	s.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &v)).To(Succeed())
	return v
}

func (s space) await(o object, matchers ...OmegaMatcher) {
	s.t.Helper()
	s.Eventually(s.see).WithArguments(o).Should(And(matchers...))
}

func (s space) interlock(args ...string) string {
	s.t.Helper()
	out, err := plane.Interlock(s.t.Context(), append(args, "-n", s.name)...).CombinedOutput()
	s.Expect(err).NotTo(HaveOccurred(), string(out))
	return string(out)
}

func stand(status metav1.ConditionStatus, reason string) OmegaMatcher {
	return HaveField("Paused()", And(HaveField("Status", status), HaveField("Reason", reason)))
}

func bePaused() OmegaMatcher       { return stand("True", "Paused") }
func beRunning() OmegaMatcher      { return stand("False", "NotPaused") }
func beGone() OmegaMatcher         { return HaveField("Exists()", false) }
func blockAMove() OmegaMatcher     { return HaveField("Annotations", HaveKey(blockMove)) }
func say(text string) OmegaMatcher { return HaveField("Paused().Message", ContainSubstring(text)) }
