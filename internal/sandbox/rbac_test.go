package sandbox

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheRolesAreTheOperators(t *testing.T) {
	NewWithT(t).Expect(os.ReadFile("../operator/manifests/rbac.yaml")).To(Equal(operatorRBAC), "run `make generate`")
}
