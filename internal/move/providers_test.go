package move

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestProvidersThatAreBehindAtTheTargetAreNamed(t *testing.T) {
	aws := func(role, version string) []object {
		return []object{parse("clusterctl.cluster.x-k8s.io/v1alpha3 Provider", "metadata: {name: aws}, providerName: aws, type: "+role+", version: "+version)}
	}
	for name, tc := range map[string]struct {
		there []object
		want  OmegaMatcher
	}{
		"the same version will do":   {aws("InfrastructureProvider", "v2.9.0"), BeEmpty()},
		"a later version will do":    {aws("InfrastructureProvider", "v2.10.0"), BeEmpty()},
		"an odd version is let pass": {aws("InfrastructureProvider", "nightly"), BeEmpty()},
		"an older version is named":  {aws("InfrastructureProvider", "v2.9.0-rc.1"), ConsistOf(ContainSubstring("v2.9.0-rc.1 at the target, and v2.9.0 in the source"))},
		"another type is no match":   {aws("BootstrapProvider", "v2.9.0"), ConsistOf(ContainSubstring("no record of provider aws"))},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(providersBehind(aws("InfrastructureProvider", "v2.9.0"), tc.there)).To(tc.want)
		})
	}
}
