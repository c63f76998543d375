package integration

import (
	"strconv"
	"testing"

	. "interlock.dev/interlock/test/harness"
)

func TestReportFollowsALuaProfile(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("All")
	o := s.UpGadget("a")
	const source = `local health = {Open = "Healthy", Up = "Degraded"}
		return {status = health[obj.status.phase], message = "Lua saw " .. obj.status.phase}`
	p := s.ApplyProfile(Gadgets, "ready: {lua: "+strconv.Quote(source)+"}", "report: All")
	s.AwaitReport(o, "ongoing", "Lua saw Up")
	s.SetPhase(o, "Open")
	s.AwaitReport(o, "ok", "Lua saw Open")
	s.ExpectNoWrites(o)

	s.ApplyProfile(Gadgets, "ready: {lua: 'return }'}", "report: All")
	s.AwaitProfile(p, "InvalidRule")
}
