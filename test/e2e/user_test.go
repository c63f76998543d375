package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"k8s.io/client-go/rest"
)

// user acts with real credentials, in the stage's namespace unless a command names another.
type user struct {
	stage *stage
	name  string
}

// result is how a command ended. Output has both streams.
type result struct {
	Command, Output string
	Code            int
}

func succeed() OmegaMatcher {
	return gcustom.MakeMatcher(func(r result) (bool, error) { return r.Code == 0, nil }, "succeed")
}

func mention(text string) OmegaMatcher {
	return gcustom.MakeMatcher(func(r result) (bool, error) { return strings.Contains(r.Output, text), nil }, "mention "+strconv.Quote(text))
}

func failWith(text string) OmegaMatcher { return And(Not(succeed()), mention(text)) }

func beHeld() OmegaMatcher { return And(failWith("(TooManyRequests)"), mention("is held")) }

func beRefused(why string) OmegaMatcher { return And(failWith("(Forbidden)"), mention(why)) }

// failForOutage matches what the API server says when it cannot reach the operator.
func failForOutage() OmegaMatcher { return failWith("failed calling webhook") }

// kubectl splits line at spaces, and takes the further arguments whole.
func (u user) kubectl(line string, more ...string) result {
	return u.kubectlWithInput("", line, more...)
}

func (u user) kubectlWithInput(input, line string, more ...string) result {
	return u.run(u.stage.identities[u.name].Kubectl, input, slices.Concat([]string{"-n", "$NS"}, strings.Fields(line), more))
}

func (u user) interlock(line string, more ...string) result {
	return u.run(u.stage.identities[u.name].Interlock, "", slices.Concat([]string{"-n", "$NS"}, strings.Fields(line), more))
}

func (u user) delete(o object, flags ...string) result {
	kind := strings.TrimSuffix(o.GroupVersionKind().GroupKind().String(), ".")
	if namespace := o.GetNamespace(); namespace != "" {
		flags = append(flags, "-n", namespace)
	}
	return u.kubectl("delete --wait=false "+kind+"/"+o.GetName(), flags...)
}

func (u user) run(command func(context.Context, ...string) *exec.Cmd, input string, args []string) result {
	// Not the test's context, which has ended by the time of its cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	for i := range args {
		args[i] = u.stage.expand(args[i])
	}
	cmd := command(ctx, args...)
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(u.stage.expand(input), "\t", " "))
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		out = []byte(err.Error())
	}
	return result{fmt.Sprint(u.name, ": ", args), string(out), cmd.ProcessState.ExitCode()}
}

// background is for a command that waits. It does not outlive the test.
func (u user) background(line string) <-chan result {
	s, done := u.stage, make(chan result, 1)
	kubectl := func(_ context.Context, args ...string) *exec.Cmd {
		return s.identities[u.name].Kubectl(s.t.Context(), args...)
	}
	go func() { done <- u.run(kubectl, "", append([]string{"-n", "$NS"}, strings.Fields(line)...)) }()
	return done
}

// answer is the API server's answer to one request, which client libraries would hide by retrying.
type answer struct {
	Code             int
	RetryAfter, Body string
	Warnings         []string
}

// deleteOnce deletes a ConfigMap. An error of the transport has code 0.
func (u user) deleteOnce(configMap object, query string) answer {
	config := u.stage.identities[u.name].Config
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/configmaps/%s?%s", config.Host, configMap.GetNamespace(), configMap.GetName(), query)
	request, err := http.NewRequestWithContext(u.stage.t.Context(), http.MethodDelete, url, nil)
	if err != nil {
		return answer{Body: err.Error()}
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return answer{Body: err.Error()}
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{Body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Retry-After"), string(body), response.Header.Values("Warning")}
}
