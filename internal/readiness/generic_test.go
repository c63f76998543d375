package readiness

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/profile"
)

// conditionList spells out conditions given as "Type=Status[/Reason][@generation]".
func conditionList(short ...string) string {
	var list []string
	for _, c := range short {
		c, generation, stamped := strings.Cut(c, "@")
		kind, c, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(c, "/")
		fields := "type: " + kind + ", status: '" + status + "', reason: '" + reason + "'"
		if stamped {
			fields += ", observedGeneration: " + generation
		}
		list = append(list, "{"+fields+"}")
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

func TestGenericRule(t *testing.T) {
	c := conditionList
	const unrecognised = "Progressing: nothing in its status says that it is ready..."
	for name, tc := range map[string]struct{ status, want string }{
		"Ready sums up":                        {c("Synced=True", "Ready=True/Open"), "Ready: Ready=True (Open)"},
		"Available will do":                    {c("Available=True", "Degraded=False"), "Ready: Available=True"},
		"a status may be a boolean":            {"conditions: [{type: Ready, status: true}]", "Ready: ..."},
		"a harmless reason is progress":        {c("Ready=False/Counting"), "Progressing: Ready=False (Counting)"},
		"an error may heal":                    {c("Ready=False/DrawerError"), "Failed?: Ready=False (DrawerError)"},
		"a flag may be text":                   {"state: Active, ready: 'False'", `Progressing: status.ready is "False"`},
		"or a count":                           {"phase: Running, ready: 1/3", `Progressing: status.ready is "1/3"`},
		"which may be full":                    {"phase: Running, ready: 3/3", "Ready: ..."},
		"Unknown is progress":                  {c("Ready=Unknown"), "Progressing: ..."},
		"prose tells what the reason does not": {"conditions: [{type: Ready, status: 'False', message: could not open}]", "Failed?: ..."},
		"but does not overrule it":             {"conditions: [{type: Ready, status: 'False', reason: Waiting, message: key not found}]", "Progressing: ..."},
		"severity tells too":                   {"conditions: [{type: Ready, status: 'False', severity: Error}]", "Failed?: ..."},
		"all good conditions must hold":        {c("DrawerReady=True", "ScannerReady=False"), "Progressing: ScannerReady=False"},
		"unless Ready has weighed the part":    {c("Ready=True", "ScannerReady=False"), "Ready: ..."},
		"which it cannot for the whole":        {c("Ready=True", "Synced=False"), "Progressing: Synced=False"},
		"or for an error":                      {c("Ready=True", "Counted=False/CountFailed"), "Failed?: Counted=False..."},
		"idleness is no fault":                 {c("Ready=True", "Active=False"), "Ready: ..."},
		"a milestone is no proof":              {c("Initialized=True", "Running=True"), unrecognised},
		"nor is the lack of trouble":           {c("Failed=False"), unrecognised},
		"nor a condition that is not known":    {c("Open=True"), unrecognised},
		"a refusal is an error":                {c("Accepted=False/TooBig"), "Failed?: ..."},
		"unless it is yet to be decided":       {c("Accepted=False/Pending"), "Progressing: ..."},
		"complete is not always well":          {c("Complete=True/JobFailed"), "Failed?: ..."},
		"trouble beats Ready":                  {c("Ready=True", "Degraded=True"), "Failed?: Degraded=True"},
		"also with no status":                  {"phase: Ready, conditions: [{type: SpecError}]", "Failed?: ..."},
		"so does work":                         {c("Ready=True", "Reconciling=True"), "Progressing: Reconciling=True"},
		"and a pause":                          {c("Ready=True", "Paused=True"), "Suspended: Paused=True"},
		"which may be a reason":                {c("Ready=False/Suspended"), "Suspended: ..."},
		"a rollout is under way":               {c("Available=True", "Progressing=True/Updated"), "Progressing: ..."},
		"or over":                              {c("Available=True", "Progressing=True/NewReplicaSetAvailable"), "Ready: ..."},
		"or late":                              {c("Available=True", "Progressing=False/ProgressDeadlineExceeded"), "Failed?: ..."},

		"Stalled is sure if it is current":       {c("Stalled=True@2"), "Failed: Stalled=True"},
		"or if the status is":                    {"observedGeneration: 2, " + c("Stalled=True"), "Failed: Stalled=True"},
		"but not if nothing says so":             {c("Stalled=True"), "Failed?: Stalled=True"},
		"stale Stalled is progress":              {c("Stalled=True@1"), "Progressing: condition Stalled is stale..."},
		"so is stale good news":                  {c("Available=True@1"), "Progressing: condition Available is stale..."},
		"also beside an undated Ready":           {c("Ready=True", "Synced=True@1"), "Progressing: condition Synced is stale..."},
		"also in a part":                         {"lanes: [{" + c("Accepted=True@1") + "}]", "Progressing: status.lanes[0]: condition Accepted is stale..."},
		"a current Ready outdates the others":    {c("Ready=True@2", "Failed=True@1"), "Ready: ..."},
		"an unread condition may be left behind": {c("Available=True@2", "Open=True@1"), "Ready: ..."},

		"a good phase":                      {"phase: Running", `Ready: status.phase is "Running"`},
		"a run is not done while it runs":   {"phase: Running, startTime: x", "Progressing: ..."},
		"a bad phase gives its cause":       {"state: SETUP_FAILED, message: jammed", `Failed?: status.state is "SETUP_FAILED": jammed`},
		"a busy phase beats Ready":          {"phase: Upgrading, " + c("Ready=True"), "Progressing: ..."},
		"a strange one does not":            {"phase: Open, " + c("Ready=True"), "Ready: Ready=True"},
		"but beats lesser news":             {"phase: Open, drawerStatus: Ready", `Progressing: status.phase is "Open", which is not known to mean ready`},
		"a controller may not know":         {"health: Unknown", "Unknown: ..."},
		"the past and wishes do not count":  {"lastState: Ready, desiredState: Running", unrecognised},
		"a flag":                            {"ready: true", "Ready: status.ready is true"},
		"a flag that is off":                {"ready: false, phase: Active", "Progressing: status.ready is false"},
		"an error field":                    {"ready: true, error: {message: jammed}", "Failed?: status.error is set: jammed"},
		"an empty one":                      {"ready: true, error: '', errors: []", "Ready: ..."},
		"enough replicas":                   {"readyReplicas: 3", "Ready: status.readyReplicas is 3 of 3"},
		"too few":                           {"phase: Running, readyReplicas: 3, updatedReplicas: 1", "Progressing: status.updatedReplicas is 1 of 3"},
		"too many":                          {"readyReplicas: 4", "Progressing: status.readyReplicas is 4 of 3"},
		"or old ones beside them":           {"replicas: 4, readyReplicas: 3", "Progressing: status.replicas is 4 of 3"},
		"a current condition says why":      {"observedGeneration: -1, " + c("Ready=False/GitOperationFailed@2"), "Failed?: Ready=False (GitOperationFailed)"},
		"but is no sure failure":            {"observedGeneration: 1, " + c("Ready=False/Waiting@2", "Stalled=True@2"), "Failed?: Ready=False (Waiting)"},
		"and no success":                    {"observedGeneration: -1, " + c("Ready=True@2"), "Progressing: status is stale..."},
		"updated ones need not run":         {"phase: Running, updatedReplicas: 3", "Progressing: status.readyReplicas is not there yet"},
		"parts speak if nothing else does":  {"lanes: {a: {state: Ready}}", `Ready: status.lanes.a.state is "Ready"`},
		"but not over a strange condition":  {"lanes: {a: {state: Ready}}, " + c("Open=False"), unrecognised},
		"every part must":                   {"lanes: [{state: Ready}, {name: b}]", "Progressing: status.lanes[1] has not reported yet"},
		"a part may object":                 {"phase: Ready, lanes: [{" + c("Ready=False/Broken") + "}]", "Failed?: status.lanes[0]: Ready=False (Broken)"},
		"history may not":                   {"phase: Ready, history: [{phase: Failed}]", "Ready: ..."},
		"a part's strange state may not":    {"phase: Ready, lanes: [{state: Leader}]", "Ready: ..."},
		"a map of states may":               {"phase: Ready, laneStatuses: {a: {state: Pending}}", `Progressing: status.laneStatuses.a.state is "Pending"`},
		"a log of phases is history":        {"phase: Ready, phaseTransitions: [{phase: Pending}]", "Ready: ..."},
		"a malformed status is never ready": {"conditions: [1, {type: []}], phase: 3, ready: {}", unrecognised},
	} {
		t.Run(name, func(t *testing.T) {
			expectLine(t, judgeWith(t, "", till("spec: {replicas: 3}, status: {"+tc.status+"}")), tc.want)
		})
	}
}

func TestGenericRuleKnowsOperatorsConventions(t *testing.T) {
	c := conditionList
	status := func(fields string) string { return "status: {" + fields + "}" }
	for name, tc := range map[string]struct{ fields, want string }{
		"a DaemonSet's counts":            {status("desiredNumberScheduled: 2, numberReady: 2, updatedNumberScheduled: 2"), "Ready: status.numberReady is 2 of 2"},
		"during its rollout":              {status("desiredNumberScheduled: 2, numberReady: 2, updatedNumberScheduled: 1"), "Progressing: status.updatedNumberScheduled is 1 of 2"},
		"before they are available":       {status("desiredNumberScheduled: 2, numberReady: 2, numberUnavailable: 2"), "Progressing: ..."},
		"a pair of counts":                {status("members: 3, readyMembers: 3"), "Ready: status.readyMembers is 3 of 3"},
		"the spec's count comes first":    {"spec: {members: 5}, " + status("phase: Running, members: 3, readyMembers: 3"), "Progressing: status.readyMembers is 3 of 5"},
		"none of none proves nothing":     {status("replicas: 0, readyReplicas: 0"), "Progressing: nothing in its status..."},
		"a bare count":                    {status("state: ready, size: 3, ready: 2"), "Progressing: status.ready is 2 of 3"},
		"a pool need not be full":         {status("phase: Ready, totalAddresses: 9, availableAddresses: 2"), "Ready: ..."},
		"a paused rollout":                {"spec: {updateStrategy: {paused: true}}", "Suspended: spec.updateStrategy.paused is set"},
		"a rollout that has only begun":   {status(c("Available=True", "Progressing=True/NewReplicaSetCreated")), "Progressing: ..."},
		"Crossplane's Synced is no proof": {status(c("Synced=True/ReconcileSuccess")), "Progressing: ..."},
		"though another's is":             {status(c("Synced=True")), "Ready: ..."},
		"a run that did not succeed":      {status(c("Succeeded=False/ExitCode")), "Failed?: ..."},
		"or not yet":                      {status(c("Succeeded=False/Running")), "Progressing: ..."},
		"a retry follows an error":        {status(c("Reconciling=True/ProgressingWithRetry")), "Failed?: ..."},
		"a reason may tell of success":    {status(c("Running=True/Successful")), "Ready: Running=True (Successful)"},
		"but not that of one step":        {status(c("Volume=True/MountSucceeded")), "Progressing: ..."},
		"nor beside a strange false one":  {status(c("Running=True/Successful", "Open=False")), "Progressing: ..."},
		"ready to do nothing":             {status(c("Ready=True/Hibernated")), "Suspended: ..."},
		"a step that is over":             {status(c("Ready=True", "ProvisioningSucceeded=True")), "Ready: ..."},
		"is not the whole":                {status(c("ProvisioningSucceeded=True")), "Progressing: ..."},
		"an update on offer is no proof":  {status(c("UpdateAvailable=True")), "Progressing: ..."},
		"conditions as a log":             {status("state: ready, " + c("ready=True", "error=True", "ready=True")), "Ready: ..."},
		"unless the state disagrees":      {status("state: open, " + c("ready=True", "error=True", "ready=True")), "Failed?: ..."},
		"a state of warning":              {status("state: Warning"), "Failed?: ..."},
		"but not a condition":             {status(c("Ready=True", "Warning=True")), "Ready: ..."},
		"an end without a pass":           {status("state: Completed, pass: false"), "Failed?: status.pass is false"},
		"no success yet":                  {status("success: false"), "Progressing: status.success is false"},
		"a bad result":                    {status("phase: Finished, result: FAILURE"), "Failed?: ..."},
		"a flag with a word":              {status("compliant: NonCompliant"), "Failed?: ..."},
		"a flag as text":                  {status("ready: 'True'"), "Ready: ..."},
		"a part's flag":                   {status("phase: Provisioned, networkReady: false"), "Progressing: status.networkReady is false"},
		"is no proof":                     {status("networkReady: true"), "Progressing: ..."},
		"errors of a step":                {status("phase: Ready, validationErrors: [a]"), "Failed?: ..."},
		"an error that is none":           {status("phase: Ready, syncError: None, lastError: a"), "Ready: ..."},
		"a part's count as text":          {status("phase: Running, tasksReady: 1/2"), "Progressing: ..."},
		"a part that says nothing known":  {status("lanes: [{" + c("Accepted=True") + "}, {" + c("Open=True") + "}]"), "Progressing: status.lanes[1] has not reported yet"},
		"an Ingress's address":            {status("loadBalancer: {ingress: [{hostname: a}]}"), "Ready: has an address"},
	} {
		t.Run(name, func(t *testing.T) { expectLine(t, judgeWith(t, "", till(tc.fields)), tc.want) })
	}
}

func TestABatchKindIsNotDoneWhileItRuns(t *testing.T) {
	c := conditionList
	for fields, want := range map[string]string{
		"kind: TrainingJob, status: {phase: Running}":                                "Progressing: is running...",
		"kind: Workflow, status: {state: STATE_RUNNING}":                             "Progressing: is running...",
		"kind: DiskSnapshot, status: {phase: Running}":                               "Progressing: is running...",
		"kind: Backup, status: {state: Active, " + c("Ready=True") + "}":             "Progressing: is running...",
		"kind: Crawl, spec: {backoffLimit: 1}, status: {phase: Running}":             "Progressing: is running...",
		"kind: TrainingJob, status: {" + c("Running=True", "Succeeded=True") + "}":   "Ready: ...",
		"kind: Backup, status: {" + c("Ready=True") + "}":                            "Ready: ...",
		"kind: ImportJob, status: {outcome: {status: running}}":                      "Progressing: is running...",
		"kind: TrainingJob, status: {workers: 2, readyWorkers: 2}":                   "Progressing: is running...",
		"kind: OpsRequest, status: {phase: Running}":                                 "Progressing: is running...",
		"kind: DataUpload, status: {phase: Accepted}":                                "Progressing: is running...",
		"kind: Backup, status: {" + c("Accepted=True", "Ready=True") + "}":           "Ready: ...",
		"kind: Volume, status: {phase: Running, progress: 40%}":                      "Progressing: is running...",
		"kind: Volume, status: {phase: Running, progress: 100%}":                     "Ready: ...",
		"kind: ScheduledBackup, status: {phase: Active}":                             "Ready: ...",
		"kind: Database, spec: {replicas: 2, shards: 2}, status: {readyReplicas: 4}": "Ready: ...",
	} {
		expectLine(t, judgeWith(t, "", "{apiVersion: example.com/v1, "+fields+"}"), want)
	}
}

func TestARuleThatMisspellsTheKindIsNotPassedOver(t *testing.T) {
	rules := strings.Replace(tillProfile("cel: {ready: 'false'}"), "kind: Till", "kind: tills", 1)
	expectLine(t, judgeWith(t, rules, till("status: {phase: Ready}")), "Unknown: ...did you mean kind Till...")
}

func TestGenericPauseComesBeforeStaleStatus(t *testing.T) {
	expectLine(t, judgeWith(t, "", till("spec: {suspend: true}, status: {observedGeneration: 1}")), "Suspended: spec.suspend is set")
	expectLine(t, judgeWith(t, "", till("spec: {suspend: false}, status: {phase: Ready}")), "Ready: ...")
}

func TestGenericRuleShowsWhatItRead(t *testing.T) {
	object := till("status: {size: 3, phase: Ready, " + conditionList("Ready=True") + ", lanes: [{state: Pending}]}")
	NewWithT(t).Expect(Explain(parse(t, object)[0], judgeWith(t, "", object))).To(Equal([]Evidence{
		{"condition", "Ready=True"}, {"status.phase", `"Ready"`}, {"status.lanes[0].state", `"Pending"`},
	}))
}

func TestSenseOf(t *testing.T) {
	for phrase, want := range map[string]meaning{
		"Installed": done, "UpToDate": done, "TLSReady": done, "SUCCEEDED": done, "ReadyToStart": silent, "Inactive": silent,
		"NotReady": unfinished, "not yet ready": unfinished, "PartiallyReady": unfinished, "in-progress": unfinished,
		"NoErrors": silent, "NotPaused": silent, "NotHealthy": wrong, "KeyNotFound": wrong, "not ready: failed to open": wrong, "": silent,
		"DomainSynced": done, "RefNotPermitted": wrong, "can't connect": wrong, "NoSuchBucket": wrong, "FailureDomainsReady": done,
		"DeadLetterSinkResolved": milestone, "SchedulingReady": milestone, "WaitingReady": unfinished, "ScaleDown": silent,
	} {
		NewWithT(t).Expect(meaningOf(phrase)).To(Equal(want), phrase)
	}
}

func BenchmarkGenericRule(b *testing.B) {
	var object unstructured.Unstructured
	status := "status: {phase: Running, " + conditionList("Ready=True/Open@2", "Synced=True/ReconcileSuccess@2", "Degraded=False@2") + "}"
	NewWithT(b).Expect(yaml.Unmarshal([]byte(till(status)), &object)).To(Succeed())
	j := Judge{Profiles: profile.NewSet(nil, nil), Kinds: Definitions{}}
	for b.Loop() {
		if v := j.Verdict(b.Context(), &object, nil); v.State != Ready {
			b.Fatal(v)
		}
	}
}
