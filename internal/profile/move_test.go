package profile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/test/doctest"
)

func TestMoveRules(t *testing.T) {
	const topic, user = "kafka.strimzi.io/v1 KafkaTopic", "kafka.strimzi.io/v1 KafkaUser"
	rule := func(refuseWhen string) []*Profile {
		spec := v1alpha1.ProfileSpec{Kinds: []v1alpha1.KindPattern{{Group: "kafka.strimzi.io", Kind: "KafkaUser"}}, Move: &v1alpha1.MoveRule{RefuseWhen: refuseWhen}}
		return []*Profile{{Name: "own", Spec: spec}}
	}
	for _, tc := range []struct {
		kind, fields string
		rules        []*Profile
		refusal      string
	}{
		{kind: topic, refusal: "would delete the topic"},
		{kind: topic, fields: "metadata: {finalizers: [strimzi.io/topic-operator]}"},
		{kind: topic, fields: "metadata: {annotations: {strimzi.io/managed: 'false'}}"},
		{kind: user, refusal: "catalogue/strimzi-moves"},
		{kind: user, rules: rule("false")},
		{kind: user, rules: rule("object.spec.safe"), refusal: "reads a field that the object lacks"},
		{kind: user, rules: rule("object."), refusal: "spec.move.refuseWhen"},
		{kind: "fleet.cattle.io/v1alpha1 Cluster", refusal: "BundleDeployments"},
		{kind: "fleet.cattle.io/v1alpha1 GitRepo"},
	} {
		want := Succeed()
		if tc.refusal != "" {
			want = MatchError(ContainSubstring(tc.refusal))
		}
		NewWithT(t).Expect(NewSet(tc.rules, nil).CheckMove(t.Context(), categoryIsKind{}, sample(t, tc.kind, tc.fields))).To(want, "%s %s", tc.kind, tc.fields)
	}
}

func TestTheMoveRuleInTheDocumentation(t *testing.T) {
	g := NewWithT(t)
	example := doctest.Read(t, "docs/reference/move.md").Blocks("yaml")[0]
	rules, err := ReadPath("-", strings.NewReader(example))
	g.Expect(err).NotTo(HaveOccurred())
	check := func(spec string) error {
		return NewSet(rules, nil).CheckMove(t.Context(), categoryIsKind{}, sample(t, "example.com/v1 Database", "spec: {"+spec+"}"))
	}
	g.Expect(check("")).To(MatchError(ContainSubstring("would drop the database")))
	g.Expect(check("deletionPolicy: Retain")).To(Succeed())
}

func TestClusterAPIProvidersNeedNoPausedCondition(t *testing.T) {
	const (
		aws, machine = "infrastructure.cluster.x-k8s.io/v1beta2 AWSCluster", "cluster.x-k8s.io/v1beta2 Machine"
		paused       = "metadata: {annotations: {cluster.x-k8s.io/paused: 'true'}}, "
	)
	for _, tc := range []struct {
		kind, status string
		awaited      bool
	}{
		{aws, "conditions: [{type: Paused, status: 'True'}]", false},
		{aws, "conditions: [{type: Paused, status: 'False'}]", true},
		{"infrastructure.cluster.x-k8s.io/v1beta1 GCPCluster", "ready: true", false},
		{"infrastructure.cluster.x-k8s.io/v1beta1 OtherCluster", "conditions: [{type: Ready, status: 'True'}]", false},
		{"ipam.cluster.x-k8s.io/v1beta2 IPAddressClaim", "", false},
		{machine, "", true},
		{"controlplane.cluster.x-k8s.io/v1beta2 KubeadmControlPlane", "conditions: []", true},
	} {
		g, object := NewWithT(t), sample(t, tc.kind, paused+"status: {"+tc.status+"}")
		sw, err := NewSet(nil, nil).PauseSwitch(t.Context(), categoryIsKind{}, object)
		g.Expect(err).NotTo(HaveOccurred())
		confirmed, err := sw.Confirmed(t.Context(), object)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(sw.Acknowledges() && !confirmed).To(Equal(tc.awaited), "%s %s", tc.kind, tc.status)
	}
}

// namesAnObject matches the paths of the fields that may name another object.
var namesAnObject = regexp.MustCompile(`(Name|(Ref|Secrets|secrets|subjects|[sS]ervice|resource|dataSource|parameters|configMap|secret|Bundle|Object|Configuration)\.name|\.endpoints|csi\.driver)$`)

// stringFields calls visit for each string in a type, with a function that builds a value in which only that string is set.
func stringFields(of reflect.Type, path string, wrap func(any) any, visit func(path string, build func(any) any)) {
	switch of.Kind() {
	case reflect.String:
		visit(path, wrap)
	case reflect.Pointer:
		stringFields(of.Elem(), path, wrap, visit)
	case reflect.Slice:
		stringFields(of.Elem(), path, func(item any) any { return wrap([]any{item}) }, visit)
	case reflect.Struct:
		for field := range of.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				stringFields(field.Type, path, wrap, visit)
			case !slices.Contains([]string{"", "-", "metadata", "status"}, name):
				stringFields(field.Type, path+"."+name, func(value any) any {
					fields := map[string]any{name: value}
					// Required beside a name.
					if _, typed := of.FieldByName("Kind"); typed && name == "name" {
						fields["kind"] = "ServiceAccount"
					}
					if _, namespaced := of.FieldByName("Namespace"); namespaced && name == "name" {
						fields["namespace"] = "ns"
					}
					return wrap(fields)
				}, visit)
			}
		}
	default:
	}
}

// A new release of k8s.io/api fails this test until each new field is followed, or listed here.
func TestEveryReferenceOfABuiltInKindIsFollowed(t *testing.T) {
	notFollowed := regexp.MustCompile(strings.Join([]string{
		// These name no object of the API.
		`\.(containerName|scopeName|targetContainerName|resourceName|runAsUserName|schedulerName|signerName|driverName|templateName|externalName|extendedResourceName)$`,
		`\.(diskName|shareName|datasetName|pdName|initiatorName|storagePolicyName|(fileKeyRef|scaleIO|storageos)\.volumeName)$`,
		// These are not given to a new Pod, or are only measured or matched.
		`\.ephemeralContainers\.`, `^Pod\.spec\.nodeName$`, `\.describedObject\.name$`, `^Endpoint(s|Slice)\.`, `^FlowSchema\.spec\.rules\.`,
		// internal/move refuses volumes, and finds a policy's parameters itself.
		`^PersistentVolume(Claim)?\.`, `\.volumeClaimTemplates\.`, `\.paramRef\.name$`,
	}, "|"))
	notStored := sets.New("Binding", "Event", "PodTemplate", "Node", "SerializedReference", "TokenRequest")
	set, followed := NewSet(nil, nil), 0
	var missed []string
	for kind, of := range scheme.Scheme.AllKnownTypes() {
		if _, isObject := of.FieldByName("ObjectMeta"); !isObject || kind.Version != "v1" || notStored.Has(kind.Kind) {
			continue
		}
		stringFields(of, kind.Kind, func(fields any) any { return fields }, func(path string, build func(any) any) {
			if !namesAnObject.MatchString(path) || notFollowed.MatchString(path) {
				return
			}
			if follows(t, set, kind, build("wanted").(map[string]any)) {
				followed++
			} else {
				missed = append(missed, path)
			}
		})
	}
	NewWithT(t).Expect(missed).To(BeEmpty())
	NewWithT(t).Expect(followed).To(BeNumerically(">", 200))
}

// follows is also true of a kind that a move refuses.
func follows(t *testing.T, set *Set, kind schema.GroupVersionKind, fields map[string]any) bool {
	t.Helper()
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(kind)
	object.SetName("it")
	refs, _, err := set.References(t.Context(), categoryIsKind{}, object)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return slices.ContainsFunc(refs, func(ref Ref) bool { return ref.Name == "wanted" }) || set.CheckMove(t.Context(), categoryIsKind{}, object) != nil
}
