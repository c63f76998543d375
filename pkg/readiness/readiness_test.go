package readiness_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/readiness"
	"interlock.dev/interlock/test/level"
)

func newJudge(t *testing.T, opts readiness.Options) *readiness.Judge {
	judge, err := readiness.New(opts)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return judge
}

func configMapProfile(ready string) v1alpha1.Profile {
	return v1alpha1.Profile{ObjectMeta: metav1.ObjectMeta{Name: "maps"}, Spec: v1alpha1.ProfileSpec{
		Kinds: []v1alpha1.KindPattern{{Kind: "ConfigMap"}}, Ready: &v1alpha1.ReadyRule{CEL: &v1alpha1.CELRule{Ready: ready}},
	}}
}

func TestRuleFilesComeBeforeProfiles(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "rules.yaml")
	g.Expect(os.WriteFile(file, []byte(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: z},
  spec: {kinds: [{kind: ConfigMap}], ready: {waitFor: [{fieldQuery: $.data.done}]}}}`), 0o600)).To(Succeed())
	opts, object := readiness.Options{Profiles: []v1alpha1.Profile{configMapProfile("false")}}, &corev1.ConfigMap{Data: map[string]string{"done": "yes"}}

	g.Expect(newJudge(t, opts).Verdict(t.Context(), object)).To(And(HaveField("State", readiness.Progressing), HaveField("Rule", "profile/maps")))
	opts.RuleFiles = []string{file}
	g.Expect(newJudge(t, opts).Verdict(t.Context(), object).State).To(Equal(readiness.Ready))
}

func TestAMalformedProfileIsAnError(t *testing.T) {
	_, err := readiness.New(readiness.Options{Profiles: []v1alpha1.Profile{configMapProfile("object.")}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("profile/maps: ready: line 1, column 8")))
}

func TestAnnotationScriptsRunOnlyByOption(t *testing.T) {
	level.Require(t, level.Integration)
	g, object := NewWithT(t), &corev1.ConfigMap{}
	object.Annotations = map[string]string{"interlock.dev/ready-starlark": `def is_done(r): return {"done": True, "successful": True}`}
	g.Expect(newJudge(t, readiness.Options{}).Verdict(t.Context(), object).State).To(Equal(readiness.Unknown))
	g.Expect(newJudge(t, readiness.Options{AnnotationScripts: true}).Verdict(t.Context(), object).State).To(Equal(readiness.Ready))
}

func TestDescendantsNameTheCause(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-0"}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"}}
	verdict := newJudge(t, readiness.Options{}).Verdict(t.Context(), &appsv1.StatefulSet{}, pod)
	NewWithT(t).Expect(verdict.Message).To(HaveSuffix("Pod web-0: Unschedulable"))
}

func TestWhatCannotBeJudged(t *testing.T) {
	g, judge := NewWithT(t), newJudge(t, readiness.Options{})
	g.Expect(judge.Verdict(t.Context(), nil).State).To(Equal(readiness.Missing))
	g.Expect(judge.Verdict(t.Context(), (*corev1.Pod)(nil)).State).To(Equal(readiness.Missing))
	g.Expect(judge.Verdict(t.Context(), &v1alpha1.Hook{})).To(And(HaveField("State", readiness.Unknown), HaveField("Message", ContainSubstring("Options.Scheme"))))
	metadataOnly := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}}
	g.Expect(judge.Verdict(t.Context(), metadataOnly).State).To(Equal(readiness.Unknown))
}
