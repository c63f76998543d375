package integration

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	certutil "k8s.io/client-go/util/cert"

	. "interlock.dev/interlock/test/harness"
)

// hookRequest has the keys of all of Metacontroller's calls.
type hookRequest struct {
	Controller, Parent, Object     *unstructured.Unstructured
	Children, Attachments, Related map[string]map[string]*unstructured.Unstructured
	Finalizing                     bool
}

type answer = map[string]any

func hookHandler(respond func(path string, request hookRequest) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request hookRequest
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(respond(r.URL.Path, request))
	}
}

func (s *scenario) hookServer(respond func(path string, request hookRequest) answer) string {
	server := httptest.NewServer(hookHandler(respond))
	s.T.Cleanup(server.Close)
	return server.URL
}

// convert applies what `interlock convert` makes of the controller $NS-old, and returns the Reconciler of that name.
func (s *scenario) convert(kind, spec string) Object {
	s.T.Helper()
	source := `{apiVersion: metacontroller.k8s.io/v1alpha1, kind: ` + kind + `, metadata: {name: $NS-old, annotations: {greeting: hello}}, spec: {` + spec + `}}`
	got := s.Admin.Run(s.Identities["admin"].Interlock, source, []string{"convert", "-f", "-"})
	s.Expect(got).To(ExitZero())
	_, converted, _ := strings.Cut(got.Output, "---\n") // warnings come first
	s.Expect(s.Admin.KubectlWithInput(converted, "apply -f -")).To(ExitZero())
	r := s.Live(s.Parse(`{apiVersion: interlock.dev/v1alpha1, kind: Reconciler, metadata: {name: $NS-old}}`))
	s.T.Cleanup(func() { s.Remove(r) })
	return r
}

func (s *scenario) pod(name string) Object {
	return s.Parse(`{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: $NS}}`)
}

// The server keeps numbered Pods, as a StatefulSet does: it adds one when those before it are ready, and lists the highest first.
func TestAConvertedControllerTakesOverAndRollsItsPods(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.Grant("", `{apiGroups: [""], resources: [pods], `+ownerVerbs+`}`, OperatorName)
	podOf := func(name string, version any) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: $NS, labels: {app: set}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: "none:%v"}]}}`, name, version)
	}
	var fewest atomic.Int32
	url := s.hookServer(func(_ string, request hookRequest) answer {
		observed, ready := request.Children["Pod.v1"], 0
		if request.Finalizing {
			return answer{"children": nil, "finalized": len(observed) == 0}
		}
		name := func(i int) string { return fmt.Sprint(request.Parent.GetName(), "-", i) }
		for observed[name(ready)] != nil && StoredField(observed[name(ready)], "status.phase") == "Running" {
			ready++
		}
		fewest.Store(min(fewest.Load(), int32(len(observed))))
		var pods []Object
		for i := 2; i >= 0; i-- {
			if observed[name(i)] != nil || i == ready {
				pod := s.Parse(podOf(name(i), StoredField(request.Parent, "spec.version")))
				pod.Object["replicas"] = 3 // no field of a Pod, and so dropped
				pods = append(pods, pod)
			}
		}
		return answer{"children": pods, "status": answer{"ready": ready, "by": request.Controller.GetKind() + " " + request.Controller.GetAnnotations()["greeting"]}}
	})

	// As Metacontroller leaves them: a child, an orphan that the selector matches, and a parent that waits for finalize.
	note := func(name string) Object {
		return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: ` + name + `, namespace: $NS, finalizers: [metacontroller.io/compositecontroller-$NS-old]},
			spec: {version: 1, selector: {matchLabels: {app: set}}}}`)
	}
	existing := func(name string, owner Object) Object {
		manifest := podOf(name, 1)
		if owner != nil {
			manifest = strings.Replace(manifest, "labels:", fmt.Sprintf("ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Note, name: %s, uid: %s, controller: true, blockOwnerDeletion: true}], labels:", owner.GetName(), owner.GetUID()), 1)
		}
		s.Expect(s.Admin.KubectlWithInput(manifest, "create --field-manager metacontroller -f -")).To(ExitZero())
		return s.Live(s.pod(name))
	}
	set, leaving := note("set"), note("leaving")
	child, orphan, left := existing("set-0", set), existing("set-1", nil), existing("leaving-0", leaving)
	s.Remove(leaving)

	hook := `{webhook: {url: "` + url + `"}}`
	s.convert("CompositeController", `parentResource: {apiVersion: $NS.example.com/v1, resource: notes, revisionHistory: {fieldPaths: [spec.version]}},
		childResources: [{apiVersion: v1, resource: pods, updateStrategy: {method: RollingRecreate, statusChecks: {conditions: [{type: Ready, status: "True"}]}}}],
		hooks: {sync: `+hook+`, finalize: `+hook+`}`)
	s.AwaitGone(leaving)
	s.awaitField(set, "status.ready", BeEquivalentTo(3))
	s.AwaitCondition(set, "Ready", "ChildrenReady")
	s.Expect([]string{s.Fate(child), s.Fate(orphan), s.Fate(left)}).To(HaveExactElements(Intact, Intact, Gone))
	s.Expect(set.GetFinalizers()).To(ConsistOf("interlock.dev/reconciler"))
	s.Expect(StoredField(set, "status.by")).To(Equal("CompositeController hello"))

	fewest.Store(3)
	s.Patch(set, "{spec: {version: 2}}")
	s.AwaitGone(child)
	s.AwaitCondition(set, "Updated", "OnLatestRevision")
	for _, pod := range s.AwaitPods(3) {
		s.Expect(StoredField(pod, "spec.containers")).To(ConsistOf(HaveKeyWithValue("image", "none:2")))
	}
	s.Expect(fewest.Load()).To(BeEquivalentTo(2))
}

// The server copies a ConfigMap to the namespaces that a cluster-scoped parent selects. Its CRD has no room for conditions.
func TestAConvertedControllerPropagatesRelatedObjects(t *testing.T) {
	s := shared(t)
	s.editSchema(s.NoteCRD("Cluster"), `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, properties: {copies: {type: integer}}}}}}`)
	url := s.hookServer(func(path string, request hookRequest) answer {
		if path == "/customize" {
			return answer{"relatedResources": []answer{
				{"apiVersion": "v1", "resource": "configmaps", "namespace": s.NS, "names": []string{request.Parent.GetName()}},
				{"apiVersion": "v1", "resource": "namespaces", "labelSelector": answer{"matchLabels": answer{"copy": s.NS}}},
			}}
		}
		response, copies := answer{"status": answer{"copies": len(request.Children["ConfigMap.v1"])}}, []answer{}
		if source := request.Related["ConfigMap.v1"][s.NS+"/"+request.Parent.GetName()]; source != nil {
			for namespace := range request.Related["Namespace.v1"] {
				copies = append(copies, answer{"apiVersion": "v1", "kind": "ConfigMap", "metadata": answer{"name": "copy", "namespace": namespace}, "data": source.Object["data"]})
			}
			response["children"] = copies
		}
		return response
	})
	r := s.convert("CompositeController", `generateSelector: true, parentResource: {apiVersion: $NS.example.com/v1, resource: notes},
		childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}],
		hooks: {sync: {webhook: {url: "`+url+`/sync"}}, customize: {webhook: {url: "`+url+`/customize"}}}`)
	source := s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: $NS}, data: {text: one}}`)
	note := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: source}}`)
	s.awaitField(note, "status", Equal(answer{"copies": int64(0)}))
	s.AwaitCondition(r, "Ready", "Running")
	s.Expect(s.Admin.Kubectl("get profile reconciler-$NS-old")).To(FailWith("NotFound"))

	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-copy, labels: {copy: $NS}}}`)
	copied := s.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: $NS-copy}}`)
	s.AwaitText(copied, "one")
	s.Expect(copied.GetLabels()).To(HaveKeyWithValue("controller-uid", string(note.GetUID())))
	s.Patch(source, "{data: {text: two}}")
	s.AwaitText(copied, "two")
	s.awaitField(note, "status.copies", BeEquivalentTo(1))

	// A name that is taken in one namespace holds up no other.
	taken := s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: $NS}, data: {text: mine}}`)
	s.Patch(s.Namespace(), "{metadata: {labels: {copy: $NS}}}")
	s.AwaitEvent(note, "Warning", "ChildNotOurs", "is not this parent's")
	s.Patch(source, "{data: {text: three}}")
	s.AwaitText(copied, "three")
	s.Remove(source)
	s.AwaitGone(copied)
	s.AwaitText(taken, "mine")
}

// The decorator is its kind's only controller, and the kind has no status subresource.
func TestAConvertedDecoratorTakesOverItsAttachments(t *testing.T) {
	s := shared(t)
	s.WidgetCRD("Namespaced")
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, OperatorName)
	s.Grant("", configMapRights, OperatorName)
	url := s.hookServer(func(_ string, request hookRequest) answer {
		observed := request.Attachments["ConfigMap.v1"]
		if request.Finalizing {
			return answer{"finalized": len(observed) == 0}
		}
		return answer{
			"annotations": answer{"saw": fmt.Sprint(len(observed), " ", observed[s.NS+"/ours"] != nil)},
			"status":      answer{"conditions": []answer{{"type": "Ready", "status": "True"}}},
			"attachments": []Object{s.Parse(textChild("ours", "new"))},
		}
	})
	widget := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS, annotations: {wanted: x}, finalizers: [metacontroller.io/decoratorcontroller-$NS-old]}}`)
	attached := func(name, by string) Object {
		return s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {text: old}, metadata: {name: %s, namespace: $NS, annotations: {metacontroller.k8s.io/decorator-controller: %s},
			ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Widget, name: w, uid: %s, controller: true}]}}`, name, by, widget.GetUID()))
	}
	ours, theirs := attached("ours", "$NS-old"), attached("theirs", "another")
	hook := `{version: v2, webhook: {url: "` + url + `"}}`
	s.convert("DecoratorController", `resources: [{apiVersion: $NS.example.com/v1, resource: widgets, annotationSelector: {matchExpressions: [{key: wanted, operator: Exists}]}}],
		attachments: [{apiVersion: v1, resource: configmaps}], hooks: {sync: `+hook+`, finalize: `+hook+`}`)
	s.awaitField(widget, "status.conditions", ConsistOf(HaveKeyWithValue("type", "Ready")))
	s.Expect(widget.GetAnnotations()).To(HaveKeyWithValue("saw", "1 true"))
	s.Expect(widget.GetFinalizers()).To(ConsistOf(s.Expand("decorator.interlock.dev/$NS-old")))
	s.Expect(StoredField(s.Live(ours), "data.text")).To(Equal("old"), "the default is OnDelete")

	s.Patch(widget, "{metadata: {annotations: {wanted: null}}}")
	s.awaitField(widget, "metadata.finalizers", BeNil())
	s.Expect([]string{s.Fate(ours), s.Fate(theirs)}).To(HaveExactElements(Gone, Intact))
}

func TestReconcilerShowsItsCredentialsOnlyToItsServer(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	certificate, key, err := certutil.GenerateSelfSignedCertKey("the-operator", nil, nil)
	s.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		by, _, _ := strings.Cut(r.TLS.PeerCertificates[0].Subject.CommonName, "@")
		if user, password, ok := r.BasicAuth(); ok && password == "hush-password" {
			by = user
		} else if r.Header.Get("Authorization") != "Bearer hush-right" {
			http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		if r.URL.Path == "/slow" {
			<-t.Context().Done()
		}
		_ = json.NewEncoder(w).Encode(answer{"status": answer{"by": by}})
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	secret := s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: hook, namespace: $NS}, stringData: {token: hush-wrong, username: robot, password: hush-password,
		tls.crt: %s, tls.key: %s, ca.crt: %s}}`, strconv.Quote(string(certificate)), strconv.Quote(string(key)), strconv.Quote(string(trusted))))

	const ref = "{name: hook, namespace: $NS}"
	r := s.convert("CompositeController", `parentResource: {apiVersion: $NS.example.com/v1, resource: notes}, hooks: {sync: {webhook: {url: "`+server.URL+`"}}},
		endpointConfigs: [{host: "`+server.Listener.Addr().String()+`", caBundle: {secretRef: `+ref+`}, clientTLS: {secretRef: `+ref+`}, authorization: {secretRef: {name: hook, namespace: $NS, key: token}}}]`)
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets], verbs: [get]}`, OperatorName)
	note := s.Note("a", "{}")
	s.Expect(s.AwaitCondition(note, "Ready", "SyncFailed")).To(And(ContainSubstring("401"), Not(ContainSubstring("hush"))))
	s.Patch(secret, `{stringData: {token: "hush-right\n"}}`)
	s.awaitSyncBy(note, "the-operator")

	s.Patch(r, "{spec: {sync: {http: {bearerToken: null, basicAuth: "+ref+"}}}}")
	s.awaitSyncBy(note, "robot")
	s.Patch(r, `{spec: {sync: {http: {timeout: 100ms, url: "`+server.URL+`/slow"}}}}`)
	s.Expect(s.AwaitCondition(note, "Ready", "SyncFailed")).To(MatchRegexp("Timeout|deadline"))
	s.Patch(r, "{spec: {sync: {http: {clientCertificate: {privateKeyKey: token}}}}}")
	s.Expect(s.AwaitCondition(r, "Ready", "InvalidServer")).To(And(ContainSubstring("clientCertificate"), Not(ContainSubstring("hush"))))
	s.Expect(s.operator.Log()).NotTo(ContainSubstring("hush-"))
}
