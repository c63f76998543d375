package expr

import "testing"

func TestReads(t *testing.T) {
	for source, want := range map[string]bool{
		`now.getHours() > 3`:                  false,
		`"object" == string(now)`:             false,
		`{"object": now}.object == now`:       false,
		`object != null`:                      true,
		`has(object.spec)`:                    true,
		`.object.spec.ready`:                  true,
		`[1].exists(i, object.?n.hasValue())`: true,
	} {
		condition, err := CompileCondition(source, "object", "now")
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		if got := condition.Reads("object"); got != want {
			t.Errorf("%s: got %t, want %t", source, got, want)
		}
	}
}
