package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
	. "interlock.dev/interlock/test/harness"
)

// describer has no instances, and takes a machine's parameters for its capacity.
type describer struct{ machine.Driver }

func (describer) List(context.Context) ([]machine.Instance, error) { return nil, nil }

func (describer) Describe(_ context.Context, parameters json.RawMessage) (machine.Description, error) {
	description := machine.Description{Architecture: "arm64"}
	if err := json.Unmarshal(parameters, &description.Capacity); err != nil {
		return description, fmt.Errorf("%w: not a capacity", machine.ErrInvalid)
	}
	return description, nil
}

func TestATemplateHasTheCapacityThatItsDriverDescribes(t *testing.T) {
	s := shared(t)
	handler, err := machine.NewHandler(describer{}, "")
	s.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	template := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, metadata: {name: workers, namespace: $NS},
		spec: {template: {spec: {driver: $NS-lab, parameters: {cpu: "4", memory: 8Gi}}}}}`)
	status := func() any { return s.Live(template).Object["status"] }
	says := func(text string) OmegaMatcher { return HaveKeyWithValue("message", ContainSubstring(text)) }
	hasCPUs := func(count string) OmegaMatcher {
		return HaveKeyWithValue("capacity", And(HaveKeyWithValue("cpu", count), HaveKeyWithValue("memory", "8Gi")))
	}
	s.Eventually(status).Should(says("there is no MachineDriver"))

	driver := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: MachineDriver, metadata: {name: $NS-lab}, spec: {http: {url: "` + server.URL + `"}, namespaces: [other]}}`)
	t.Cleanup(func() { s.Remove(driver) })
	s.Eventually(status).Should(And(says("is not for namespace"), Not(HaveKey("capacity"))))
	s.Patch(driver, "spec: {namespaces: [$NS]}")
	s.Eventually(status).Should(And(hasCPUs("4"), HaveKeyWithValue("nodeInfo", HaveKeyWithValue("architecture", "arm64")), Not(HaveKey("message"))))

	s.Patch(template, "spec: {template: {spec: {parameters: {cpu: [many]}}}}")
	s.Eventually(status).Should(And(says("not a capacity"), Not(HaveKey("capacity"))))
	s.Patch(template, `spec: {template: {spec: {parameters: {cpu: "6"}}}}`)
	s.Eventually(status).Should(hasCPUs("6"))

	// A driver that cannot describe takes nothing away.
	s.Patch(driver, `spec: {http: {url: "`+s.Cloud("kwok", OwnDriver).URL+`"}}`)
	s.Eventually(status).Should(And(says("only scaling from zero needs"), hasCPUs("6")))
	s.Expect(s.Admin.Interlock("wait interlockmachinetemplate/workers")).To(ExitZero())
}
