package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// closedNowAndThen lists the periods of a window that is closed for half of the time, until after the faults.
func closedNowAndThen() string {
	const count = 64 // the most that a window may have
	half := max(5*time.Second, *duration/count)
	closed, at := make([]v1alpha1.ClosedPeriod, count), time.Now()
	for i := range closed {
		closed[i].From, closed[i].To = v1alpha1.DateOrTime(at.Format(time.RFC3339)), v1alpha1.DateOrTime(at.Add(half).Format(time.RFC3339))
		at = at.Add(2 * half)
	}
	content, _ := json.Marshal(closed)
	return string(content)
}

// waive lets bob past Hook freeze, in the story's own namespace.
func (s *story) waive(name string, lasts time.Duration) (uri string) {
	waivers := ours + "/namespaces/" + s.name + "/waivers"
	s.createAs(s.admin, waivers, fmt.Sprintf(
		`{apiVersion: interlock.dev/v1alpha1, kind: Waiver, metadata: {name: %s}, spec: {hook: freeze, to: bob, duration: %s, reason: chaos}}`, name, lasts))
	return waivers + "/" + name
}

// waiveFreeze deletes one Widget under a Waiver, and asks to delete another whenever no Waiver is in force.
func waiveFreeze(s *story) {
	kept, collection := s.widgetInOwnNamespace("freeze"), custom+"/namespaces/"+s.name+"/widgets"
	s.create(collection, guarded("Widget", "waived", "freeze"))
	s.try(s.bob, "DELETE", kept, "", http.StatusForbidden)

	waiver := s.waive("long", time.Hour)
	s.try(s.admin, "DELETE", kept, "", http.StatusForbidden) // it is for bob alone
	s.delete(collection+"/waived", s.bob)
	s.delete(waiver, s.admin)
	s.try(s.bob, "DELETE", kept, "", http.StatusForbidden)

	s.waive("short", time.Second)
	pause(s.ctx, time.Second)
	s.try(s.bob, "DELETE", kept, "", http.StatusForbidden)
}
