package subscriber

import (
	"net/http"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

func FuzzOnlyTheCodeOfAResponseDecides(f *testing.F) {
	f.Add(200, []byte(`{"allowed": false}`))
	f.Add(202, []byte("\x1b[2J\xffcopying\r\n"))
	f.Add(412, []byte("not today"))
	f.Add(500, []byte("password=hunter2"))
	f.Fuzz(func(t *testing.T, code int, body []byte) {
		g := NewWithT(t)
		report, withoutBody := interpret(callout.Answer{Code: code, Body: body}, nil), interpret(callout.Answer{Code: code}, nil)
		g.Expect(report.State).To(Equal(withoutBody.State))
		done := report.State == hookrun.Done
		g.Expect(done).To(Equal(code >= 200 && code < 300 && code != http.StatusAccepted))
		g.Expect(utf8.ValidString(report.Message) && len(report.Message) <= hookrun.MaxReason).To(BeTrue(), "%q does not fit in a run", report.Message)
		g.Expect(report.Message).To(MatchRegexp(`^\PC+$`))
		if code != http.StatusAccepted && code != http.StatusPreconditionFailed {
			g.Expect(report).To(Equal(withoutBody), "requesters must not read an error page")
		}
	})
}

func FuzzAnObjectsNameStaysTextInAJob(f *testing.F) {
	for _, name := range []string{"data", `", "hostPID": true, "x": "`, "$(OBJECT_NAMESPACE)", `\u0000`} {
		f.Add(name)
	}
	const source = `{"template": {"spec": {"hostname": "of-$(OBJECT_NAME)", "containers": [{"args": ["$(OBJECT_NAME)"]}]}}}`
	f.Fuzz(func(t *testing.T, name string) {
		if !utf8.ValidString(name) {
			return
		}
		g := NewWithT(t)
		var got, want batchv1.JobSpec
		g.Expect(decodeJobSpec([]byte(source), v1alpha1.ObjectReference{Namespace: "shop", Name: name}, &got)).To(Succeed())
		g.Expect(decodeJobSpec([]byte(source), v1alpha1.ObjectReference{}, &want)).To(Succeed())
		want.Template.Spec.Hostname = "of-" + name
		g.Expect(got).To(Equal(want))
	})
}
