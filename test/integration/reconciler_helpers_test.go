package integration

import (
	"strings"

	. "interlock.dev/interlock/test/harness"
)

const ownerVerbs = "verbs: [create, get, list, watch, patch, delete]"

// dictate has dictatedSync want these children of Note a, and returns the message of Ready once it has the reason.
func (s *scenario) dictate(reason string, children ...string) string {
	s.T.Helper()
	return s.AwaitCondition(s.Note("a", "{answer: {children: ["+strings.Join(children, ", ")+"]}}"), "Ready", reason)
}

func textChild(name, text string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {text: ` + text + `}}`
}

// editSchema gives the CRD's version other fields.
func (s *scenario) editSchema(crd Object, fields string) {
	s.T.Helper()
	s.Patch(crd, `{spec: {versions: [{name: v1, served: true, storage: true, `+fields+`}]}}`)
}
