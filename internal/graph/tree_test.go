package graph

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/profile"
)

// shelf is a Source with the kinds App and Part, and the cluster-scoped Zone.
type shelf struct {
	Static
	// forbidden is a list, as in lists, that fails.
	forbidden string

	mu    sync.Mutex
	lists []string
}

func (*shelf) Resources(context.Context) (all []kube.Resource, _ []Gap, _ error) {
	for _, kind := range []string{"App", "Part", "Zone"} {
		all = append(all, kube.Resource{GroupVersionResource: schema.GroupVersionResource{Resource: kind}, Kind: kind, Namespaced: kind != "Zone"})
	}
	return all, nil, nil
}

func (s *shelf) List(ctx context.Context, r kube.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lists = append(s.lists, r.Kind+"/"+namespace); r.Kind+"/"+namespace == s.forbidden {
		return nil, apierrors.NewForbidden(r.GroupResource(), "", errors.New("no"))
	}
	return s.Static.List(ctx, r, namespace)
}

func (*shelf) Categories(context.Context, schema.GroupKind) ([]string, error) { return nil, nil }

const appProfile = `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: apps}, spec: {kinds: [{kind: App}], children: [
  {refs: object.status.refs},
  {refs: 'object.status.parts.map(p, {"kind": "Part", "name": p})'},
  {labels: object.status.selector, kinds: [{kind: Part}], namespaces: object.status.namespaces}]}}`

// thing makes an object from "Kind namespace/name", its owners' names, and more metadata or status.
func thing(id, owners, labels, status string) string {
	kind, id, _ := strings.Cut(id, " ")
	namespace, name, _ := strings.Cut(id, "/")
	var references string
	for owner := range strings.FieldsSeq(owners) {
		references += "{uid: " + owner + "},"
	}
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: %q, name: %s, uid: %[3]s, ownerReferences: [%s], labels: {%s}}, status: {%s}}", kind, namespace, name, references, labels, status)
}

func draw(node *Node) string {
	var children []string
	for _, child := range node.Children {
		children = append(children, draw(child))
	}
	return strings.TrimSuffix(node.Object.GetName()+"("+strings.Join(children, " ")+")", "()")
}

func TestTree(t *testing.T) {
	across := []string{
		thing("App a/root", "", "", "refs: [{kind: Part, name: near}, {apiVersion: v1, kind: Part, namespace: b, name: far}, {kind: Zone, name: zone}, {kind: Part, name: absent}]"),
		thing("Part a/near", "", "", ""), thing("Part b/far", "", "", ""), thing("Zone /zone", "", "", ""), thing("Part c/zoned", "zone", "", ""),
	}
	for name, tc := range map[string]struct {
		objects         []string
		confined        bool
		forbidden       string
		want, gap, list string
	}{
		"a shared child comes once, below its deepest parent": {
			objects: []string{thing("App a/root", "", "", ""), thing("Part a/mid", "root", "", ""), thing("Part a/shared", "root mid", "", "")},
			want:    "root(mid(shared))", list: "App/a Part/a",
		},
		"a cycle ends": {
			objects: []string{thing("App a/root", "last", "", "parts: [first]"), thing("Part a/first", "last first", "", ""), thing("Part a/last", "first", "", "")},
			want:    "root(first(last))", list: "App/a Part/a",
		},
		"a label does not flatten the tree": {
			objects: []string{
				thing("App a/root", "", "of: root", "selector: {of: root}"), thing("Part a/machine", "set", "of: root", ""), thing("Part a/set", "", "of: root", ""),
				thing("Part a/other", "", "of: other", ""), thing("Part b/foreign", "", "of: root", ""), thing("App a/wrong-kind", "", "of: root", ""),
			},
			want: "root(set(machine))", list: "App/a Part/a",
		},
		"labels are sought where the Profile says": {
			objects: []string{thing("App a/root", "", "", "selector: {of: root}, namespaces: [b]"), thing("Part b/in", "", "of: root", ""), thing("Part c/out", "", "of: root", "")},
			want:    "root(in)", list: "App/ Part/ Zone/",
		},
		"no labels select nothing": {
			objects: []string{thing("App a/root", "", "", "selector: {}"), thing("Part a/other", "", "", "")},
			want:    "root", list: "App/a Part/a",
		},
		"references cross namespaces, with one list of each kind": {objects: across, want: "root(near far zone(zoned))", list: "App/ Part/ Zone/"},
		"unless the walk is confined":                             {objects: across, confined: true, want: "root(near)", gap: "App a/root: it names children outside", list: "App/a Part/a"},
		"a kind that is forbidden at large is listed where it can be": {
			objects: across, forbidden: "Part/", want: "root(near far zone)", gap: "Part: Part is forbidden", list: "App/ Part/ Zone/ Part/a Part/b",
		},
		"a broken expression is a gap, and the others go on": {
			objects: []string{thing("App a/root", "", "", "refs: [{kind: Part, title: x}], parts: [part]"), thing("Part a/part", "", "", "")},
			want:    "root(part)", gap: `App a/root: children[0] of profile/apps in standard input: unknown field "[0].title"`, list: "App/a Part/a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			all, errObjects := manifest.Read("", strings.NewReader(strings.Join(tc.objects, "\n---\n")))
			rules, errRules := profile.ReadPath("-", strings.NewReader(appProfile))
			g.Expect(errors.Join(errObjects, errRules)).To(Succeed())
			source := &shelf{Static: all, forbidden: tc.forbidden}
			walker := Walker{Source: source, Profiles: profile.NewSet(rules, nil), Kinds: source, Confined: tc.confined}

			nodes, err := walker.Tree(t.Context(), all[0])
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(draw(nodes[0])).To(Equal(tc.want))
			g.Expect(source.lists).To(ConsistOf(strings.Fields(tc.list)))
			if tc.gap == "" {
				g.Expect(walker.Gaps()).To(BeEmpty())
			} else {
				g.Expect(walker.Gaps()).To(HaveExactElements(HaveField("String()", HavePrefix(tc.gap))))
			}
		})
	}
}
