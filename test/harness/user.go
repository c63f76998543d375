package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"k8s.io/client-go/rest"
)

// commandTimeout ends a command that hangs. kubectl repeats a held request ten times, and the operator keeps each open for 8 s.
const commandTimeout = 3 * time.Minute

// User acts with real credentials, in the stage's namespace unless a command names another.
type User struct {
	scenario *Scenario
	Name     string
}

// As returns the user whose credentials are in Identities under that name.
func (s *Scenario) As(name string) User { return User{s, name} }

// Result is how a command ended. Output has both streams.
type Result struct {
	Command, Output string
	Code            int
}

func ExitZero() OmegaMatcher {
	return gcustom.MakeMatcher(func(r Result) (bool, error) { return r.Code == 0, nil }, "succeed")
}

func Mention(text string) OmegaMatcher {
	return gcustom.MakeMatcher(func(r Result) (bool, error) { return strings.Contains(r.Output, text), nil }, "mention "+strconv.Quote(text))
}

func FailWith(text string) OmegaMatcher { return And(Not(ExitZero()), Mention(text)) }

func BeHeld() OmegaMatcher { return And(FailWith("(TooManyRequests)"), Mention("is held")) }

func BeRefused(why string) OmegaMatcher { return And(FailWith("(Forbidden)"), Mention(why)) }

// FailForOutage matches what the API server says when it cannot reach the operator.
func FailForOutage() OmegaMatcher { return FailWith("failed calling webhook") }

// Kubectl splits line at spaces, and takes the further arguments whole.
func (u User) Kubectl(line string, more ...string) Result {
	return u.KubectlWithInput("", line, more...)
}

// KubectlWithInput repeats a `replace` that has lost a race. kubectl reads the resourceVersion first, and does not
// try again by itself if a controller then writes to the object.
func (u User) KubectlWithInput(input, line string, more ...string) Result {
	for tries := 1; ; tries++ {
		result := u.Run(u.scenario.Identities[u.Name].Kubectl, input, slices.Concat([]string{"-n", "$NS"}, strings.Fields(line), more))
		if tries == 10 || !strings.Contains(result.Output, "(Conflict): error when replacing") {
			return result
		}
	}
}

func (u User) Interlock(line string, more ...string) Result {
	if command, _, _ := strings.Cut(line, " "); u.Name != "admin" && slices.Contains([]string{"runs", "approve", "deny", "skip", "retry"}, command) {
		u.scenario.awaitLocalRuns()
	}
	return u.Run(u.scenario.Identities[u.Name].Interlock, "", slices.Concat([]string{"-n", "$NS"}, strings.Fields(line), more))
}

func (u User) Delete(o Object, flags ...string) Result {
	kind := strings.TrimSuffix(o.GroupVersionKind().GroupKind().String(), ".")
	if namespace := o.GetNamespace(); namespace != "" {
		flags = append(flags, "-n", namespace)
	}
	return u.Kubectl("delete --wait=false "+kind+"/"+o.GetName(), flags...)
}

func (u User) Run(command func(context.Context, ...string) *exec.Cmd, input string, args []string) Result {
	// Not the test's context, which has ended by the time of its cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	for i := range args {
		args[i] = u.scenario.Expand(args[i])
	}
	cmd := command(ctx, args...)
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(u.scenario.Expand(input), "\t", " "))
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		out = []byte(err.Error())
	}
	return Result{fmt.Sprint(u.Name, ": ", args), string(out), cmd.ProcessState.ExitCode()}
}

// Background is for a command that waits. It does not outlive the test.
func (u User) Background(line string) <-chan Result {
	s, done := u.scenario, make(chan Result, 1)
	kubectl := func(_ context.Context, args ...string) *exec.Cmd {
		return s.Identities[u.Name].Kubectl(s.T.Context(), args...)
	}
	go func() { done <- u.Run(kubectl, "", append([]string{"-n", "$NS"}, strings.Fields(line)...)) }()
	return done
}

// Answer is the API server's answer to one request, which client libraries would hide by retrying.
type Answer struct {
	Code             int
	RetryAfter, Body string
	Warnings         []string
}

// DeleteOnce deletes a ConfigMap. An error of the transport has code 0.
func (u User) DeleteOnce(configMap Object, query string) Answer {
	config := u.scenario.Identities[u.Name].Config
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/configmaps/%s?%s", config.Host, configMap.GetNamespace(), configMap.GetName(), query)
	request, err := http.NewRequestWithContext(u.scenario.T.Context(), http.MethodDelete, url, nil)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header.Get("Retry-After"), string(body), response.Header.Values("Warning")}
}
