package wait

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestShortfall(t *testing.T) {
	const (
		applied = `{manager: kubectl-client-side-apply, time: "2027-01-01T00:00:00Z"}`
		record  = `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "v1", "spec": {"image": "a", "debug": true}}'}`
		owned   = `managedFields: [{manager: helm, operation: Apply, fieldsV1: {"f:spec": {"f:image": {}, "f:resources": {},
			"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:port": {}}, 'k:{"port":81,"protocol":"TCP"}': {"f:port": {}}}}}}]`
		ports = `spec: {image: a, ports: [{port: 80, protocol: TCP}, {port: 81, protocol: TCP}]}`
	)
	for name, tc := range map[string]struct{ kind, manifest, object, admitted, want string }{
		"a name alone":      {object: "spec: {image: a}, metadata: {" + record + ", managedFields: [" + applied + "]}"},
		"defaults":          {manifest: "spec: {a: 1, b: false, c: '', d: [], e: null, f: {}}", object: "spec: {a: 1, c: x, d: [1], g: 2}"},
		"status":            {manifest: "status: {phase: Up}", object: "status: {phase: Down}"},
		"another value":     {manifest: "spec: {image: b}", object: "spec: {image: a}", want: `spec.image is "a", and the manifest has "b"`},
		"zero":              {manifest: "spec: {replicas: 0}", object: "spec: {replicas: 2}", want: "spec.replicas is 2, and the manifest has 0"},
		"a new field":       {manifest: "spec: {a: {b: 1}}", want: "it lacks spec.a.b"},
		"a label":           {manifest: "metadata: {labels: {v: '2'}}", object: "metadata: {labels: {v: '1'}}", want: `metadata.labels.v is "1", and the manifest has "2"`},
		"sidecars":          {manifest: "spec: {c: [{name: a}, {name: b}]}", object: "spec: {c: [{name: proxy}, {name: b}, {name: a, x: 1}]}"},
		"an item by name":   {manifest: "spec: {c: [{name: a, v: 2}]}", object: "spec: {c: [{name: proxy, v: 2}, {name: a, v: 1}]}", want: "spec.c[0].v is 1, and the manifest has 2"},
		"reordered rules":   {manifest: "spec: {r: [{p: a}, {p: b}]}", object: "spec: {r: [{p: b}, {p: a}]}", want: `spec.r[1].p is "a", and the manifest has "b"`},
		"fewer arguments":   {manifest: "spec: {args: [a]}", object: "spec: {args: [a, b]}", want: `spec.args is ["a","b"], and the manifest has ["a"]`},
		"spellings":         {manifest: "spec: {every: 1h, limits: {cpu: 0.5, memory: 1024Mi}}", object: "spec: {every: 1h0m0s, limits: {cpu: 500m, memory: 1Gi}}"},
		"a version is text": {manifest: "spec: {version: '1.10'}", object: "spec: {version: '1.1'}", want: `spec.version is "1.1", and the manifest has "1.10"`},
		"emptied data":      {manifest: "data: {a: ''}", object: "data: {a: b}", want: `data.a is "b", and the manifest has ""`},
		"stringData":        {kind: "Secret", manifest: "stringData: {a: b}", object: "data: {a: Yg==}"},
		"a Secret's value":  {kind: "Secret", manifest: "stringData: {a: c}", object: "data: {a: Yg==}", want: "data.a differs"},

		"an autoscaler": {manifest: "spec: {replicas: 1}", object: "spec: {replicas: 5}, metadata: {managedFields: [{manager: kube-controller-manager, subresource: scale}]}"},
		"kubectl scale": {
			manifest: "spec: {replicas: 1}", object: "spec: {replicas: 5}, metadata: {managedFields: [{manager: kubectl, subresource: scale}]}",
			want: "spec.replicas is 5, and the manifest has 1",
		},
		"a webhook, by dry run": {manifest: "spec: {image: a}", object: "spec: {image: mirror/a}", admitted: "spec: {image: mirror/a}"},
		"which has more to do": {
			manifest: "spec: {image: b}", object: "spec: {image: mirror/a}", admitted: "spec: {image: mirror/b}", want: `spec.image is "mirror/a", and the manifest has "b"`,
		},
		"a webhook, by kubectl's record": {
			manifest: "spec: {image: a, debug: true}", object: "spec: {image: mirror/a, debug: true}, metadata: {" + record + ", managedFields: [" + applied + "]}",
		},
		"an edit after the apply": {
			manifest: "spec: {image: a, debug: true}", want: `spec.image is "z", and the manifest has "a"`,
			object: "spec: {image: z, debug: true}, metadata: {" + record + ", managedFields: [" + applied + `, {manager: kubectl-set, time: "2027-01-02T00:00:00Z"}]}`,
		},
		"saved before a change": {manifest: "spec: {a: 1}, metadata: {uid: u, generation: 1}", object: "spec: {a: 2}, metadata: {uid: u, generation: 2}"},

		"a dropped field": {
			manifest: "spec: {image: a}", object: "spec: {image: a, debug: true}, metadata: {" + record + ", managedFields: [" + applied + "]}",
			want: "spec.debug is still set, and the manifest has dropped it",
		},
		"an emptied field": {
			manifest: `spec: {image: "", debug: true}`, object: "spec: {image: a, debug: true}, metadata: {" + record + ", managedFields: [" + applied + "]}",
			want: "spec.image is still set, and the manifest has dropped it",
		},
		"all of a server-side apply": {manifest: "spec: {image: a, ports: [{port: 80}, {port: 81}]}", object: ports + ", metadata: {" + owned + "}"},
		"a dropped item": {
			manifest: "spec: {image: a, ports: [{port: 80}]}", object: ports + ", metadata: {" + owned + "}",
			want: `spec.ports[{"port":81,"protocol":"TCP"}] is still set, and the manifest has dropped it`,
		},
		"another applier's field": {manifest: "spec: {size: 1}", object: "spec: {size: 1, image: a}, metadata: {" + owned + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			parse := func(fields string) *unstructured.Unstructured {
				object := read(t, "{apiVersion: v1, kind: Thing, "+strings.ReplaceAll(fields, "\t", " ")+"}")[0]
				if tc.kind != "" {
					object.SetKind(tc.kind)
				}
				return object
			}
			NewWithT(t).Expect(manifestMismatch(parse(tc.manifest), parse(tc.object), func() *unstructured.Unstructured {
				if tc.admitted == "" {
					return nil
				}
				return parse(tc.admitted)
			})).To(Equal(tc.want))
		})
	}
}
