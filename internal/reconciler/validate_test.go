package reconciler

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestASchemaMustKeepWhatWeWrite(t *testing.T) {
	const open = "{x-kubernetes-preserve-unknown-fields: true}"
	const fields = "type: {}, status: {}, reason: {}, message: {}, lastTransitionTime: {}"
	status := func(schema string) string {
		return "{subresources: {status: {}}, schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true, properties: {status: " + schema + "}}}}"
	}
	conditions := func(schema string) string {
		return status("{properties: {observedGeneration: {}, conditions: " + schema + "}}")
	}
	for version, want := range map[string]OmegaMatcher{
		"schema: {openAPIV3Schema: " + open + "}":                               ContainSubstring("no status subresource"),
		"{subresources: {status: {}}, schema: {openAPIV3Schema: " + open + "}}": BeEmpty(),
		status(open): BeEmpty(),
		status("{}"): ContainSubstring("drop status.observedGeneration"),
		status("{properties: {observedGeneration: {}}}"):                                                 ContainSubstring("drop status.conditions; add `conditions:"),
		conditions("{items: " + open + "}"):                                                              BeEmpty(),
		conditions("{items: {properties: {" + fields + "}}}"):                                            BeEmpty(),
		conditions("{items: {properties: {type: {}, status: {}}}}"):                                      BeEmpty(),
		conditions("{items: {properties: {type: {}}}}"):                                                  ContainSubstring("`status: {type: string}` to the properties of a condition"),
		conditions("{items: {required: [type, since], properties: {since: {}, " + fields + "}}}"):        ContainSubstring("requires since"),
		conditions("{items: {required: [level], properties: {level: {default: Info}, " + fields + "}}}"): BeEmpty(),
		conditions("{items: {properties: {type: {enum: [Ready]}, status: {}}}}"):                         ContainSubstring("no condition of type Paused"),
		conditions("{items: {properties: {type: {}, status: {}, reason: {enum: [Done]}}}}"):              ContainSubstring("remove the enum"),
	} {
		var v apiextensionsv1.CustomResourceDefinitionVersion
		NewWithT(t).Expect(json.Unmarshal(asJSON(t, version), &v)).To(Succeed())
		NewWithT(t).Expect(statusSchemaProblem(v)).To(want, version)
	}
}

func TestKindsThatCanNeverWorkAreRefused(t *testing.T) {
	const note = "parent: {group: example.com, kind: Note}"
	for text, want := range map[string]OmegaMatcher{
		"parent: {kind: ConfigMap}":                                         HaveField("Reason", "UnsuitableKind"),
		"parent: {group: apps, kind: Deployment}":                           HaveField("Reason", "UnsuitableKind"),
		"parent: {group: interlock.dev, kind: Hook}":                        HaveField("Reason", "UnsuitableKind"),
		"{" + note + ", children: [{kind: Pod}, {kind: Pod, version: v1}]}": HaveField("Reason", "InvalidChildren"),
		"{" + note + ", children: [{kind: Pod}, {kind: Pod, group: a.io}]}": BeNil(),
	} {
		var spec v1alpha1.ReconcilerSpec
		NewWithT(t).Expect(json.Unmarshal(asJSON(t, text), &spec)).To(Succeed())
		NewWithT(t).Expect(invalidKinds(&spec)).To(want, text)
	}
}
