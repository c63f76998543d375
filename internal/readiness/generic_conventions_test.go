package readiness

import (
	"fmt"
	"strings"
	"testing"
)

type statusCases map[string]struct{ status, want string }

func (cases statusCases) run(t *testing.T) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { expectLine(t, judgeWith(t, "", till("status: {"+tc.status+"}")), tc.want) })
	}
}

func TestGenericRuleSeesThatAChangeHasNotArrived(t *testing.T) {
	c := conditionList
	statusCases{
		"another name for observedGeneration": {"phase: Ready, reconciledGeneration: 1", "Progressing: status.reconciledGeneration is 1, and the object is at generation 2"},
		"which has caught up":                 {"phase: Ready, reconciledGeneration: 2", "Ready: ..."},
		"or lags because of an error":         {"phase: Failed, lastAppliedGeneration: 1", "Failed?: ..."},
		"a generation as text":                {"phase: Ready, observedGeneration: '7'", "Progressing: status is stale..."},
		"a hash in its place":                 {"phase: Ready, observedGeneration: '5948776645'", "Ready: ..."},
		"a number is never a hash":            {"phase: Ready, observedGeneration: 5948776645", "Progressing: status is stale..."},
		"two versions":                        {"currentVersion: v1, targetVersion: v2, " + c("Ready=True"), `Progressing: status.currentVersion is "v1", and targetVersion is "v2"`},
		"one revision":                        {"phase: Running, currentRevision: a, updateRevision: a", "Ready: ..."},
		"which alone proves nothing":          {"currentRevision: a, updateRevision: a", "Progressing: nothing in its status..."},
		"some are unavailable":                {"phase: Running, unavailableReplicas: 1", "Progressing: status.unavailableReplicas is 1"},
		"none is":                             {"phase: Running, unhealthyNodes: 0", "Ready: ..."},
		"a count with its noun first":         {"phase: Running, nodes: 3, nodesReady: 2", "Progressing: status.nodesReady is 2 of 3"},
		"a count of clusters":                 {"totalClusters: 2, readyClusters: 2", "Ready: status.readyClusters is 2 of 2"},
		"Ready during an upgrade":             {c("Ready=True/UpgradingNodes"), "Progressing: Ready=True (UpgradingNodes)"},
		"but not after one":                   {c("Ready=True/UpgradingSucceeded"), "Ready: ..."},
		"the reason of Kubebuilder's sample":  {c("Available=True/Reconciling"), "Ready: ..."},
		"a rollout that is yet to start":      {c("Available=True", "Progressing=Unknown/Pending"), "Progressing: ..."},
		"a policy that is not enforced":       {c("Accepted=True", "Enforced=False"), "Progressing: Enforced=False"},
		"a reference that is not resolved":    {c("Accepted=True", "ResolvedRefs=False/RefNotPermitted"), "Failed?: ..."},
		"a flag of work":                      {"phase: Running, upgradeInProgress: true", "Progressing: status.upgradeInProgress is true"},
		"a count of anything that is desired": {"phase: Ready, desiredLanes: 3, availableLanes: 2", "Progressing: status.availableLanes is 2 of 3"},
		"or that is ready":                    {"laneCount: 3, readyLaneCount: 3", "Ready: status.readyLaneCount is 3 of 3"},
		"a stock need not be full":            {"phase: Ready, totalCoins: 9, availableCoins: 2", "Ready: ..."},
		"a count as text":                     {"scale: {statusReplicas: 0/2}, " + c("Ready=True"), `Progressing: status.scale.statusReplicas is "0/2"`},
		"a part at work":                      {"health: OK, drawer: {state: installing}", `Progressing: status.drawer.state is "installing"`},
		"a part that leaves out its zero":     {"a: {desiredLanes: 1, readyLanes: 1}, b: {desiredLanes: 1}", "Progressing: status.b has not reported yet"},
		"work in the place of True":           {"phase: Running, " + c("Update=InProgress"), "Progressing: Update=InProgress"},
		"work in a field of any name":         {"drawerProgress: Updating, " + c("Healthy=True"), `Progressing: status.drawerProgress is "Updating"`},
		"a flag that says so":                 {"phase: Ready, upToDate: false", "Progressing: status.upToDate is false"},
		"a rolling update":                    {"phase: Ready, isRollingUpdate: true", "Progressing: ..."},
		"a strange current state":             {"currentState: Open, drawerStatus: Ready", `Progressing: status.currentState is "Open", which...`},
	}.run(t)
}

func TestGenericRuleReadsFlagsAndWholeStates(t *testing.T) {
	c := conditionList
	statusCases{
		"an end":                        {"provisioned: true", "Ready: status.provisioned is true"},
		"that has not come":             {"phase: Running, completed: false", "Progressing: status.completed is false"},
		"or is optional":                {"installed: false, " + c("Ready=True"), "Ready: ..."},
		"a flag that begins with is":    {"isHealthy: false", "Failed?: ..."},
		"a word that does":              {"phase: Running, issuing: true", "Progressing: ..."},
		"a flag of trouble":             {"phase: Running, degraded: true", "Failed?: ..."},
		"a count of errors":             {"phase: Completed, errors: 2", "Failed?: ..."},
		"of none":                       {"phase: Completed, errors: 0", "Ready: ..."},
		"enabled":                       {"phase: Enabled", "Ready: ..."},
		"disabled":                      {"state: DISABLED", "Suspended: ..."},
		"down":                          {"status: Down", "Failed?: ..."},
		"an enabled feature":            {"tlsStatus: Enabled", "Progressing: ..."},
		"a disabled one":                {"phase: Ready, tlsStatus: Disabled", "Ready: ..."},
		"a disabled part":               {"lanes: {a: {state: Disabled}}", "Progressing: ..."},
		"active":                        {"active: true", "Ready: status.active is true"},
		"a stage":                       {"stage: finished", "Ready: ..."},
		"or the name of one":            {"phase: Ready, stage: production", "Ready: ..."},
		"a plain word in any field":     {"validation: Success", `Ready: status.validation is "Success"`},
		"but not an ambiguous one":      {"upgrade: Available", "Progressing: nothing in its status..."},
		"nor beside conditions":         {"validation: Success, " + c("Open=False"), "Progressing: nothing in its status..."},
		"a reason that says Ready":      {c("Active=True/Ready"), "Ready: ..."},
		"a state beside its history":    {"state: {phase: Completed}, conditions: [{status: Pending}, {status: Completed}]", "Ready: ..."},
		"neither work nor trouble":      {c("Reconciling=False@2", "Stalled=False@2"), "Ready: Reconciling=False"},
		"of no known generation":        {c("Reconciling=False", "Stalled=False"), "Progressing: ..."},
		"work that has not begun":       {c("Progressing=False/Pending@2"), "Progressing: ..."},
		"or stands for a strange cause": {c("Progressing=False/NoDrawer@2"), "Progressing: ..."},
		"beside a strange condition":    {c("Progressing=False@2", "Open=False@2"), "Progressing: ..."},
	}.run(t)
}

func TestGenericRuleFindsErrors(t *testing.T) {
	notReady := func(reason, message string) string {
		return fmt.Sprintf("conditions: [{type: Ready, status: 'False', reason: %s, message: %s}]", reason, message)
	}
	statusCases{
		"behind a reason that says nothing": {notReady("DrawerNotReady", "the key is invalid"), "Failed?: ..."},
		"if there is one":                   {notReady("DrawerNotReady", "it is being counted"), "Progressing: ..."},
		"at the head of a message":          {notReady("Reconciling", "Failed to create a Pod"), "Failed?: ..."},
		"in the place of False":             {conditionList("Ready=Error"), "Failed?: ..."},
		"in a message beside nothing":       {"message: cannot open", `Failed?: status.message is "cannot open"`},
		"or beside a strange phase":         {"phase: Shut, reason: KeyNotFound", "Failed?: ..."},
		"but not beside a known one":        {"phase: Ready, message: cannot open", "Ready: ..."},
		"in the last attempt":               {"lastOperation: {state: Failed}", `Failed?: status.lastOperation.state is "Failed"`},
		"or its result":                     {"lastSyncStatus: Error", "Failed?: ..."},
		"also beside a good state":          {"phase: Bound, lastOperationStatus: Failed", "Failed?: ..."},
		"not in a setting":                  {"phase: Ready, logLevel: Error", "Ready: ..."},
		"in an Error that is not denied":    {"phase: Active, conditions: [{type: Error, status: Unknown, message: cannot count}]", "Failed?: ..."},
		"or merely not known yet":           {"phase: Active, " + conditionList("Error=Unknown"), "Ready: ..."},
		"whose success is no proof":         {"lastOperation: {state: Succeeded}", "Progressing: ..."},
		"in a part":                         {"source: {errors: [{code: 4}]}, " + conditionList("Reconciling=False@2"), "Failed?: status.source.errors is set"},
		"in a list of problems":             {"active: true, problems: [jammed]", "Failed?: status.problems is set"},
		"in a verdict":                      {"phase: Completed, verdict: Fail", "Failed?: ..."},
		"in a word in any field":            {"phase: Shut, robustness: faulted", `Failed?: status.robustness is "faulted"`},
		"in a run that has ended":           {"finishTimestamp: '2026-01-01T00:00:00Z', successful: false", "Failed?: ..."},
		"behind a state that names no work": {"phase: Unavailable, message: the key is invalid", "Failed?: ..."},
		"but not behind one that does":      {"phase: Pending, message: the key is missing", "Progressing: ..."},
		"in work that has stopped":          {conditionList("Syncing=False/SyncError"), "Failed?: ..."},
		"behind a stop":                     {conditionList("Stopped=True/RetryLimitReached"), "Failed?: ..."},
		"beside a part that it has stopped": {conditionList("SyncReady=False/Error", "ReloadReady=False/Stopped"), "Failed?: ..."},
		"in a block":                        {conditionList("Available=True", "RolloutBlocked=True"), "Failed?: ..."},
		"in the last error":                 {"lastError: jammed", "Failed?: ..."},
	}.run(t)
}

func TestGenericRulePassesOverConditionsOfThePast(t *testing.T) {
	// Each entry is "Type=Status HOUR".
	timed := func(entries ...string) string {
		for i, entry := range entries {
			kind, entry, _ := strings.Cut(entry, "=")
			status, hour, _ := strings.Cut(entry, " ")
			entries[i] = fmt.Sprintf("{type: %s, status: '%s', lastTransitionTime: '2026-01-01T0%s:00:00Z'}", kind, status, hour)
		}
		return "conditions: [" + strings.Join(entries, ", ") + "]"
	}
	statusCases{
		"the newest is last":          {timed("Ready=False 1", "Ready=True 2"), "Ready: ..."},
		"or first":                    {timed("Ready=True 2", "Ready=False 1"), "Ready: ..."},
		"and may be bad news":         {timed("Ready=False 2", "Ready=True 1"), "Progressing: Ready=False"},
		"a tie is in doubt":           {timed("Ready=False 1", "Ready=True 1"), "Progressing: Ready=False"},
		"so is a lack of times":       {conditionList("Ready=False", "Ready=True"), "Progressing: Ready=False"},
		"setting up ends with Ready":  {timed("ProvisioningStarted=True 1", "Ready=True 2"), "Ready: ..."},
		"unless it began afterwards":  {timed("Provisioning=True 3", "Ready=True 2"), "Progressing: ..."},
		"or has failed":               {timed("ProvisioningFailed=True 1", "Ready=True 2"), "Failed?: ..."},
		"a state can stand for Ready": {"phase: Connected, " + timed("Connecting=True 1", "Connected=True 2"), "Ready: ..."},
		"its end is that of all work": {"phase: Succeeded, " + timed("Restarting=True 1", "Succeeded=True 2"), "Ready: ..."},
		"but not of later work":       {"phase: Succeeded, " + timed("Restarting=True 3", "Succeeded=True 2"), "Progressing: ..."},
		"other work may still go on":  {timed("Upgrading=True 1", "Ready=True 2"), "Progressing: ..."},
	}.run(t)
}

func TestGenericRuleSeesARequestToPause(t *testing.T) {
	annotated := func(annotation string) string { return "metadata: {annotations: {" + annotation + "}}" }
	for fields, want := range map[string]string{
		"spec: {halted: true}":                                     "Suspended: spec.halted is set",
		"spec: {desiredState: Stopped}":                            "Suspended: spec.desiredState is Stopped",
		"spec: {job: {state: suspended}}":                          "Suspended: spec.job.state is suspended",
		"spec: {disabled: true}":                                   "Suspended: spec.disabled is set",
		"spec: {managementState: Unmanaged}":                       "Suspended: spec.managementState is Unmanaged",
		"spec: {managementState: Managed}":                         "Ready: ...",
		"spec: {desiredState: Running}":                            "Ready: ...",
		annotated("example.com/paused: 'true'"):                    "Suspended: ...",
		annotated("shop.example.com/pause-reconciliation: 'true'"): "Suspended: ...",
		annotated("till.shop.example.com/paused: 'true'"):          "Suspended: ...",
		annotated("example.com/pause-reconciling: 'true'"):         "Suspended: ...",
		annotated("example.com/paused: 'false'"):                   "Ready: ...",
		annotated("example.com/suspend-when-idle: 'true'"):         "Ready: ...",
		annotated("deployer.example.org/paused: 'true'"):           "Ready: ...",
	} {
		t.Run(fields, func(t *testing.T) {
			expectLine(t, judgeWith(t, "", "{apiVersion: shop.example.com/v1, kind: Till, status: {phase: Running}, "+fields+"}"), want)
		})
	}
}
