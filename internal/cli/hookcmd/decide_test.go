package hookcmd

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/cli/cmdutil"
)

func TestARefusalByThePolicyHasItsOwnExitCode(t *testing.T) {
	for sentence, want := range map[string]int{"bob needs the verb approve": cmdutil.ExitCluster, "you cannot approve your own request": cmdutil.ExitFailed} {
		err := explainRefusal(apierrors.NewForbidden(schema.GroupResource{Resource: "hookruns"}, "run",
			errors.New("ValidatingAdmissionPolicy 'interlock' with binding 'interlock' denied request: "+sentence)))
		if got := cmdutil.Classify(err); got.Code != want || got.Error() != sentence {
			t.Errorf("%q gave exit code %d and %q", sentence, got.Code, got)
		}
	}
}
