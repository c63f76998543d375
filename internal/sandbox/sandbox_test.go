package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/test/level"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if ending := os.Getenv(endingVariable); ending != "" {
		runUntil(ending)
		return
	}
	m.Run()
}

// kubectl runs a command line without quoting, and returns what it printed.
func kubectl(t *testing.T, as *Identity, args string) string {
	t.Helper()
	out, err := as.Kubectl(t.Context(), strings.Fields(args)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestCluster(t *testing.T) {
	level.Require(t, level.E2E)
	g := NewWithT(t)
	home := withBrokenSettings(t)

	c, err := Start(t.Context(), Options{Pods: true, Audit: true})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(c.Stop)

	t.Run("client and server report a real version", func(t *testing.T) {
		NewWithT(t).Expect(kubectl(t, c.Identity, "version")).To(MatchRegexp(`^Client Version: v1\.\d+\.\d+\n.*\nServer Version: v1\.\d+\.\d+\n`))
	})

	t.Run("a user has only the rights given", func(t *testing.T) {
		g := NewWithT(t)
		alice, err := c.User("alice", "auditors")
		g.Expect(err).NotTo(HaveOccurred())
		list := func() error {
			_, err := kubernetes.NewForConfigOrDie(alice.Config).CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
			return err
		}
		g.Expect(list()).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

		kubectl(t, c.Identity, "create rolebinding auditors --clusterrole view --group auditors")
		g.Expect(c.AwaitAggregatedRoles(t.Context())).To(Succeed())
		g.Eventually(list, level.Timeout).Should(Succeed())
	})

	t.Run("a service account is itself, by config and by kubeconfig", func(t *testing.T) {
		g := NewWithT(t)
		const name = "system:serviceaccount:default:robot"
		robot, err := c.ServiceAccount(t.Context(), "default", "robot")
		g.Expect(err).NotTo(HaveOccurred())
		review, err := kubernetes.NewForConfigOrDie(robot.Config).AuthenticationV1().SelfSubjectReviews().
			Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(review.Status.UserInfo.Username).To(Equal(name))
		g.Expect(kubectl(t, robot, "auth whoami")).To(ContainSubstring(name))
	})

	t.Run("the garbage collector acts under its own account", func(t *testing.T) {
		g := NewWithT(t)
		configMaps := c.client.CoreV1().ConfigMaps("default")
		owner, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		_, err = configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name:            "child",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}},
		}}, metav1.CreateOptions{})
		g.Expect(err).NotTo(HaveOccurred())

		g.Expect(configMaps.Delete(t.Context(), owner.Name, metav1.DeleteOptions{})).To(Succeed())
		g.Eventually(func() (deleters []string, err error) {
			events, err := c.AuditEvents()
			for _, e := range events {
				if e.Verb == "delete" && e.ObjectRef.Name == "child" {
					deleters = append(deleters, e.User.Username)
				}
			}
			return deleters, err
		}, time.Minute, 100*time.Millisecond).Should(ContainElement("system:serviceaccount:kube-system:generic-garbage-collector"))
	})

	t.Run("a watch of a quiet kind starts with its objects, whatever the version of etcd", func(t *testing.T) {
		for _, bookmarks := range []bool{false, true} {
			g := NewWithT(t)
			kubectl(t, c.Identity, "annotate --overwrite namespace default bookmarks="+strconv.FormatBool(bookmarks))
			w, err := c.client.SchedulingV1().PriorityClasses().Watch(t.Context(), metav1.ListOptions{AllowWatchBookmarks: bookmarks})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(<-w.ResultChan()).To(HaveField("Type", watch.Added))
			w.Stop()
		}
	})

	testPods(t, c)

	t.Run("a program that exits is reported at once, with its output", func(t *testing.T) {
		g := NewWithT(t)
		p, err := c.runComponent(t.Context(), "kube-scheduler", c.Identity, "--no-such-flag")
		g.Expect(err).NotTo(HaveOccurred())
		err = p.await(t.Context(), func(context.Context) error { return os.ErrNotExist })
		g.Expect(err).To(MatchError(And(ContainSubstring("exit status 1"), ContainSubstring("unknown flag: --no-such-flag"))))
	})

	t.Run("the user's own settings are left alone", func(t *testing.T) {
		NewWithT(t).Expect(filepath.Glob(filepath.Join(home, ".kube", "*"))).To(HaveLen(2))
	})
}

func TestSimulatedPods(t *testing.T) {
	level.Require(t, level.E2E)
	g := NewWithT(t)
	c, err := Start(t.Context(), Options{SimulatedPods: true})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(c.Stop)
	testPods(t, c)

	t.Run("a Pod waits for a Node that fits, and a new Node is kept alive", func(t *testing.T) {
		kubectl(t, c.Identity, `run picky --image picky --overrides {"spec":{"nodeSelector":{"gpu":"yes"}}}`)
		kubectl(t, c.Identity, "wait pod/picky --for jsonpath={.status.conditions[0].reason}=Unschedulable --timeout 1m")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "gpu", Labels: map[string]string{"gpu": "yes"}}}
		NewWithT(t).Expect(c.client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		kubectl(t, c.Identity, "wait pod/picky --for condition=Ready --timeout 1m")
		kubectl(t, c.Identity, "get lease/gpu -n kube-node-lease")
	})
	g.Expect(c.Crashes()).To(Succeed())
}

func testPods(t *testing.T, c *Cluster) {
	t.Run("Pods run and end", func(t *testing.T) {
		kubectl(t, c.Identity, "create deployment web --image web")
		kubectl(t, c.Identity, "create job backup --image backup")
		kubectl(t, c.Identity, "wait deployment/web --for condition=Available --timeout 1m")
		kubectl(t, c.Identity, "wait job/backup --for condition=Complete --timeout 1m")
		kubectl(t, c.Identity, "delete deployment/web --cascade=foreground --timeout 1m")
		NewWithT(t).Expect(kubectl(t, c.Identity, "get pods -l app=web -o name")).To(BeEmpty())
	})

	t.Run("data, credentials and controllers survive a restart of etcd and the API server", func(t *testing.T) {
		g := NewWithT(t)
		kubectl(t, c.Identity, "create deployment db --image db --replicas 0")
		g.Expect(c.RestartEtcd(t.Context())).To(Succeed())
		g.Expect(c.RestartAPIServer(t.Context())).To(Succeed())
		kubectl(t, c.Identity, "scale deployment/db --replicas 1")
		kubectl(t, c.Identity, "wait deployment/db --for jsonpath={.status.readyReplicas}=1 --timeout 2m")
	})
}

// withBrokenSettings gives the user Kubernetes settings that break any client that reads them.
func withBrokenSettings(t *testing.T) string {
	g := NewWithT(t)
	home := t.TempDir()
	kube := filepath.Join(home, ".kube")
	g.Expect(os.Mkdir(kube, 0o700)).To(Succeed())
	for _, name := range []string{"config", "kuberc"} {
		g.Expect(os.WriteFile(filepath.Join(kube, name), []byte("{not YAML"), 0o600)).To(Succeed())
	}
	t.Setenv("KUBECONFIG", filepath.Join(kube, "config"))
	t.Setenv("KUBERC", filepath.Join(kube, "kuberc"))
	t.Setenv("KUBECACHEDIR", filepath.Join(kube, "cache"))
	t.Setenv("ETCD_DATA_DIR", filepath.Join(kube, "etcd"))
	return home
}
