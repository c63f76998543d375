package machinetest_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
	"interlock.dev/interlock/pkg/machine/machinetest"
)

// cloud is a right driver but for its flaw. Its instances need a second Create to run, and a second Delete to go.
type cloud struct {
	flaw      string
	mu        sync.Mutex
	instances []machine.Instance
	serial    int
	down      bool
}

var (
	errDown   = errors.New("the provider is down")
	bystander = machine.Instance{ProviderID: "cloud://theirs", State: machine.Running}
)

func newCloud(flaw string) *cloud {
	return &cloud{flaw: flaw, instances: []machine.Instance{bystander}}
}

func (c *cloud) outage() func() {
	set := func(down bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.down = down && c.flaw != "has an outage that cuts nothing"
	}
	set(true)
	return func() { set(false) }
}

func (c *cloud) index(q machine.Query) int {
	return slices.IndexFunc(c.instances, func(i machine.Instance) bool {
		if c.flaw == "matches keys by prefix" && q.Key != "" {
			return strings.HasPrefix(i.Key, q.Key)
		}
		return i.ProviderID == q.ProviderID || q.Key != "" && i.Key == q.Key
	})
}

func (c *cloud) Create(_ context.Context, r machine.Request) (machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch at := c.index(machine.Query{Key: r.Key}); {
	case c.down && c.flaw == "calls an outage invalid":
		return machine.Instance{}, machine.ErrInvalid
	case c.down:
		return machine.Instance{}, errDown
	case c.flaw == "hands out another's instance":
		return bystander, nil
	case at >= 0 && c.flaw != "is not idempotent":
		if c.flaw != "never runs" {
			c.instances[at].State = machine.Running
		}
		return c.instances[at], nil
	}
	if strings.HasPrefix(c.flaw, "races") {
		c.mu.Unlock()
		time.Sleep(time.Second)
		c.mu.Lock()
	}
	c.serial++
	made := machine.Instance{ProviderID: fmt.Sprint("cloud://", c.serial), Key: r.Key, Machine: r.Machine, State: machine.Pending}
	switch c.flaw {
	case "forgets the machine":
		made.Machine = ""
	case "makes the ID from the key":
		made.ProviderID = "cloud://" + r.Key
	case "ends all IDs alike":
		made.ProviderID += "/0"
	case "invents an address type":
		made.Addresses = []machine.Address{{Type: "IPv4", Address: "192.0.2.1"}}
	}
	c.instances = append(c.instances, made)
	switch c.flaw {
	case "fails after making it":
		return machine.Instance{}, errDown
	case "races, and answers with the winner":
		return c.instances[c.index(machine.Query{Key: r.Key})], nil
	}
	return made, nil
}

func (c *cloud) Get(ctx context.Context, q machine.Query) (machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch at := c.index(q); {
	case c.down && c.flaw == "takes an error for not found", ctx.Err() != nil && c.flaw == "takes a timeout for not found",
		q.Key != "" && c.flaw == "cannot find a key":
		return machine.Instance{}, machine.ErrNotFound
	case c.down, at < 0 && q.Key != "" && c.flaw == "has its own error for not found":
		return machine.Instance{}, errDown
	case at < 0:
		return machine.Instance{}, machine.ErrNotFound
	default:
		return c.instances[at], nil
	}
}

func (c *cloud) Delete(_ context.Context, id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch at := c.index(machine.Query{ProviderID: id}); {
	case at < 0 && c.flaw == "fails a repeated delete":
		return machine.ErrNotFound
	case at < 0, c.flaw == "never deletes":
	case c.flaw == "deletes too much":
		c.instances = c.instances[:1]
	case c.instances[at].State == machine.Deleting:
		c.instances = slices.Delete(c.instances, at, at+1)
	default:
		c.instances[at].State = machine.Deleting
	}
	return nil
}

func (c *cloud) List(context.Context) ([]machine.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := slices.Clone(c.instances)
	switch {
	case c.down && c.flaw == "lists nothing in an outage":
		return nil, nil
	case c.down:
		return nil, errDown
	case c.flaw == "lists one page":
		return all[:min(5, len(all))], nil
	case c.flaw == "lists twice":
		return append(all, all...), nil
	}
	return all, nil
}

func TestFlawsAreFound(t *testing.T) {
	for flaw, want := range map[string]string{
		"":                                   "",
		"forgets the machine":                "gives the key and the machine back",
		"hands out another's instance":       "was there before",
		"fails after making it":              "calling Create: the provider is down",
		"is not idempotent":                  "a repeated Create",
		"matches keys by prefix":             "an unknown instance",
		"has its own error for not found":    "an unknown instance",
		"races":                              "racing Creates",
		"races, and answers with the winner": "12 instances for 5 keys",
		"ends all IDs alike":                 "must differ after the last slash",
		"cannot find a key":                  "Get finds an instance",
		"lists one page":                     "the list lacks",
		"lists twice":                        "10 instances for 5 keys",
		"never runs":                         "to run: context deadline exceeded",
		"invents an address type":            "unknown type",
		"takes a timeout for not found":      "after the context ended",
		"takes an error for not found":       "during the outage: calling Get",
		"lists nothing in an outage":         "during the outage: the list lacks",
		"calls an outage invalid":            "can never succeed",
		"has an outage that cuts nothing":    "cuts nothing",
		"never deletes":                      "may be left",
		"deletes too much":                   "Delete removes one instance",
		"fails a repeated delete":            "which has gone",
		"makes the ID from the key":          "never used again",
	} {
		t.Run(cmp.Or(flaw, "has no flaw"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, c := NewWithT(t), newCloud(flaw)
				err := machinetest.Check(t.Context(), c, machinetest.Options{Instances: 5, Outage: c.outage})
				if want == "" {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(ContainSubstring(want)))
				}
				if flaw != "never deletes" {
					g.Expect(c.instances).To(ConsistOf(bystander))
				}
			})
		})
	}
}

func TestServersAreCheckedThroughTheClient(t *testing.T) {
	g := NewWithT(t)
	check := func(c *cloud) error {
		handler, err := machine.NewHandler(c, "")
		g.Expect(err).NotTo(HaveOccurred())
		server := httptest.NewServer(handler)
		defer server.Close()
		client, err := machine.NewClient(server.URL, nil, "")
		g.Expect(err).NotTo(HaveOccurred())
		return machinetest.Check(t.Context(), client, machinetest.Options{Outage: c.outage})
	}
	g.Expect(check(newCloud(""))).To(Succeed())
	g.Expect(check(newCloud("takes an error for not found"))).To(MatchError(ContainSubstring("during the outage")))
}
