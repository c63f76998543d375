package lifecycle_test

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/test/doctest"
)

// The tests of this file use the example controller and the interlock command as a person would.

const rules = "--rules=" + example + "profile.yaml"

func publish(text string) OmegaMatcher { return HaveField("Data", HaveKeyWithValue("text", text)) }

func (s space) blog() (site, page, published object) {
	s.Expect(run(plane.Kubectl(s.t.Context(), "apply", "-n", s.name, "-f", example+"site.yaml"))).To(Succeed())
	site, page, published = s.ref("example.com/v1", "Site", "blog"), s.ref("example.com/v1", "Page", "blog-home"), s.ref("v1", "ConfigMap", "blog-home")
	s.await(published, publish("Welcome"))
	s.await(site, beRunning(), blockAMove())
	s.await(page, beRunning(), blockAMove())
	return site, page, published
}

func (s space) warnings(namespace string) (notes []string) {
	var events eventsv1.EventList
	s.Expect(admin.List(s.t.Context(), &events, client.InNamespace(namespace), client.MatchingFields{"reason": "DeletionWaits"})).To(Succeed())
	for _, event := range events.Items {
		notes = append(notes, event.Note)
	}
	return notes
}

// inDocs returns the page's block of that language which has text, as it would be in s.
func (s space) inDocs(language, text string) string {
	block := doctest.Read(s.t, "docs/reference/lifecycle.md").BlocksWith(language, text)[0]
	return strings.ReplaceAll(strings.TrimSpace(block), "shop", s.name)
}

func TestWhatAChildMaintainsIsNotMadeAgainUntilItsParentResumes(t *testing.T) {
	s := newSpace(t)
	site, page, published := s.blog()
	before := s.see(page)

	s.Expect(s.interlock("pause", "site/blog", rules)).To(And(
		MatchRegexp(`(?i)site\S*/blog +Confirmed`), MatchRegexp(`(?i)page\S*/blog-home +Confirmed`), MatchRegexp(`(?i)configmap/blog-home +Unsupported`)))
	s.Expect(s.see(site)).To(And(bePaused(), Not(blockAMove()), HaveField("Paused().Message", s.inDocs("text", "Paused by"))))

	s.Expect(admin.Delete(t.Context(), published)).To(Succeed())
	s.patch(site, "spec: {pages: {home: Back soon}}")
	s.await(site, bePaused())
	s.Expect(s.see(page).Spec).To(Equal(before.Spec))
	s.patch(page, "spec: {text: Edited}") // its new generation proves a pass after the deletion
	s.await(page, bePaused(), Not(blockAMove()))
	s.Expect(s.see(published)).To(beGone())

	s.interlock("resume", "site/blog", rules)
	s.await(published, publish("Back soon"))
	s.await(site, beRunning(), blockAMove())
	s.await(page, beRunning(), HaveField("Annotations", before.Annotations), HaveField("Labels", before.Labels))
}

func TestASitesOwnHoldsComposeWithTheCommandsInEitherOrder(t *testing.T) {
	s := newSpace(t)
	site, page, _ := s.blog()
	const on, off = "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}", "metadata: {annotations: {cluster.x-k8s.io/paused: null}}"

	s.interlock("pause", "page/blog-home", rules)
	s.patch(site, on)
	s.await(site, bePaused())
	s.Expect(s.interlock("resume", "page/blog-home", rules)).To(ContainSubstring("also held by lifecycle/site"))
	s.await(page, bePaused(), Not(say("holder cli")))

	s.interlock("pause", "page/blog-home", rules)
	s.await(page, say("holder cli"))
	s.patch(site, off)
	s.await(site, beRunning())
	s.await(page, bePaused(), Not(say("lifecycle/site")))
	s.interlock("resume", "page/blog-home", rules)
	s.await(page, beRunning(), HaveField("Labels", BeEmpty()))
}

func TestADeletionThatWaitsSaysWhyAndTheCureWorks(t *testing.T) {
	s := newSpace(t)
	site, page, _ := s.blog()
	s.interlock("pause", "site/blog", rules, "--holder", "night shift")
	s.Expect(admin.Delete(t.Context(), site)).To(Succeed())
	s.await(site, stand("True", "DeletionWaits"))
	s.Eventually(s.warnings).WithArguments(s.name).Should(ConsistOf(ContainSubstring("--holder 'night shift'")))

	s.interlock("resume", "site/blog", rules, "--holder", "night shift")
	s.await(site, beGone())
	s.Expect(s.see(page)).To(beGone())
}

func TestDeletingTheNamespaceOfAPausedObjectIsExplained(t *testing.T) {
	s := newSpace(t)
	site, page, _ := s.blog()
	s.interlock("pause", "site/blog", rules, "--reason", "audit")
	s.Expect(admin.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})).To(Succeed())

	why := s.inDocs("text", "Deletion waits")
	s.await(site, stand("True", "DeletionWaits"), say(why))
	s.await(page, stand("True", "DeletionWaits"), say("holder lifecycle/site of Site "+s.name+"/blog"))
	s.Eventually(s.warnings).WithArguments("default").Should(ContainElement("Site " + s.name + "/blog: " + why))

	cure := regexp.MustCompile("`interlock (.*)`").FindStringSubmatch(why)[1]
	s.interlock(append(strings.Fields(cure), rules)...)
	s.await(site, beGone())
	s.await(page, beGone())
}

func TestAClustersPauseIsFollowedBothWaysOnceItsKindIsInstalled(t *testing.T) {
	s := newSpace(t)
	labelled := s.create(s.ref("example.com/v1", "Site", "labelled"), "{metadata: {labels: {cluster.x-k8s.io/cluster-name: prod}}, spec: {pages: {home: Hi}}}")
	other := s.create(s.ref("example.com/v1", "Site", "other"), "metadata: {labels: {cluster.x-k8s.io/cluster-name: absent}}")
	child := s.ref("example.com/v1", "Page", "labelled-home")
	s.await(child, beRunning())

	s.Expect(installCRDs("testdata/cluster-crd.yaml")).To(Succeed())
	cluster := s.create(s.ref("cluster.x-k8s.io/v1beta2", "Cluster", "prod"), "spec: {paused: true}")
	owned := s.create(s.ref("example.com/v1", "Page", "owned"), "spec: {text: Hi}", cluster)
	for range 2 {
		s.await(labelled, bePaused(), Not(blockAMove()), say("spec.paused of Cluster "+s.name+"/prod"))
		s.Expect(s.see(child)).To(And(bePaused(), Not(blockAMove())))
		s.await(owned, bePaused(), Not(blockAMove()))
		s.patch(cluster, "spec: {paused: null}")
		for _, o := range []object{labelled, child, owned} {
			s.await(o, beRunning(), blockAMove())
		}
		s.patch(cluster, "spec: {paused: true}")
	}
	s.patch(other, "spec: {pages: {home: Hi}}")
	s.await(other, beRunning())

	s.await(labelled, bePaused())
	s.Expect(admin.Delete(t.Context(), cluster)).To(Succeed())
	s.await(labelled, beRunning())
}
