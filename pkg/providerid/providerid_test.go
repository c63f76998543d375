package providerid

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	scaleSetVM = "azure:///subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/p/virtualMachines/7"
	biosUUID   = "4230ab1c-00ff-4e1d-9a7b-0123456789ab"
)

func TestSame(t *testing.T) {
	for name, tc := range map[string]struct {
		a, b string
		want bool
	}{
		// https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/2533
		"Azure ignores case": {scaleSetVM, strings.ToLower(scaleSetVM), true},
		// https://github.com/outscale/cluster-api-provider-outscale/issues/259
		"AWS ignores leading slashes": {"aws://zone-a/vm-1", "aws:///zone-a/vm-1", true},
		// https://github.com/kubernetes-sigs/cluster-api/pull/4913
		"two scale sets have one index": {scaleSetVM, strings.Replace(scaleSetVM, "/p/", "/q/", 1), false},

		"Azure ignores leading slashes":     {scaleSetVM, strings.Replace(scaleSetVM, "///", "////", 1), true},
		"Azure's other IDs keep their case": {"azure://vm-A", "azure://vm-a", false},
		"the Kelvin sign is no K":           {scaleSetVM + "\u212a", scaleSetVM + "k", false},
		"invalid bytes stay apart":          {scaleSetVM + "\xfe", scaleSetVM + "\xff", false},
		"AWS keeps its case":                {"aws:///zone-a/vm-A", "aws:///zone-a/vm-a", false},
		"AWS keeps its zone":                {"aws:///zone-a/vm-1", "aws:////vm-1", false},
		"AWS keeps inner slashes":           {"aws:///zone-a//vm-1", "aws:///zone-a/vm-1", false},
		"vSphere ignores a UUID's case":     {"vsphere://" + biosUUID, "vsphere://" + strings.ToUpper(biosUUID), true},
		"vSphere keeps a name's case":       {"vsphere://Web", "vsphere://web", false},
		"Hetzner renamed its bare metal":    {"hcloud://bm-7", "hrobot://7", true},
		"Hetzner's cloud counts apart":      {"hcloud://7", "hrobot://7", false},
		"an OCID may be bare":               {"ocid1.instance.oc1.a", "oci://ocid1.instance.oc1.a", true},
		"OpenStack keeps its region":        {"openstack://a/" + biosUUID, "openstack:///" + biosUUID, false},
		"others keep their case":            {"gce://p/z/Web", "gce://p/z/web", false},
		"others keep their slashes":         {"docker:////web", "docker:///web", false},
		"providers stay apart":              {"linode://7", "vultr://7", false},
		"nothing is unescaped":              {"kwok://a%2Fb", "kwok://a/b", false},
		"any text is itself":                {"rack 7", "rack 7", true},
		"no ID is no instance":              {"", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect([]bool{Same(tc.a, tc.b), Same(tc.b, tc.a)}).To(HaveEach(tc.want))
		})
	}
}

func TestParse(t *testing.T) {
	g := NewWithT(t)
	for stored, provider := range map[string]string{scaleSetVM: "azure", "AWS://x ": "AWS", "ocid1.a": "", strings.Repeat("é", 512): ""} {
		id, err := Parse(stored)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]string{id.String(), id.Provider()}).To(Equal([]string{stored, provider}))
	}
	g.Expect(Parse("")).Error().To(MatchError(ContainSubstring("empty")))
	g.Expect(Parse(strings.Repeat("a", 513))).Error().To(MatchError(ContainSubstring("the limit is 512")))
}

// Instances are made of few parts, so that many differ in only one, and each is spelled in several ways.
func TestAKeyIsOneInstance(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	anyCase := func(s string) string {
		return strings.Map(func(c rune) rune { return rune(pick(string(c), strings.ToUpper(string(c)))[0]) }, s)
	}
	instanceOf, keyOf := map[Key]string{}, map[string]Key{}
	for range 20000 {
		a, b, n := pick("a", "b", "ab"), pick("a", "b", "ab"), pick("0", "1", "01", "10")
		path, slashes := fmt.Sprintf("%s/%s/%s", a, b, n), pick("", "/", "//")
		var instance, spelling string
		switch provider := pick("aws", "azure", "vsphere", "hrobot", "hcloud", "oci", "gce"); provider {
		case "aws":
			path = anyCase(path)
			instance, spelling = "aws "+path, "aws://"+slashes+path
		case "azure":
			instance, spelling = "azure "+path, "azure://"+slashes+anyCase("subscriptions/"+path)
		case "vsphere":
			id := (a + b + n + "00000000")[:8] + biosUUID[8:]
			instance, spelling = "vsphere "+id, "vsphere://"+anyCase(id)
		case "hrobot":
			instance, spelling = "robot "+n, pick("hrobot://", "hcloud://bm-")+n
		case "oci":
			instance, spelling = "oci "+path, pick("", "oci://")+"ocid1."+path
		default:
			spelling = provider + "://" + slashes + anyCase(pick(path, n))
			instance = spelling
		}
		id, err := Parse(spelling)
		if err != nil || id.String() != spelling {
			t.Fatalf("Parse(%q) = %q, %v", spelling, id, err)
		}
		if other, seen := instanceOf[id.Key()]; seen && other != instance {
			t.Fatalf("%q merges %q with %q", spelling, instance, other)
		}
		if other, seen := keyOf[instance]; seen && other != id.Key() {
			t.Fatalf("%q gives %q a second key", spelling, instance)
		}
		instanceOf[id.Key()], keyOf[instance] = instance, id.Key()
	}
}
