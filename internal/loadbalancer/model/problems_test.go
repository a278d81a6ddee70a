package model

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func TestIsID(t *testing.T) {
	for text, want := range map[string]bool{
		testUID:                 true,
		strings.Repeat("a", 64): true,
		strings.Repeat("a", 65): false,
		"":                      false,
		"a/b":                   false,
		"a b":                   false,
		"a\n":                   false,
	} {
		assert.Equal(t, want, IsID(text), "%q", text)
	}
}

func TestJoinFaults(t *testing.T) {
	assert.NoError(t, JoinFaults(nil))

	faults := []*report.Problem{{Reason: ReasonNotOurs, Cause: "a", Remedy: "Mend a"}}
	for _, cause := range []string{"b", "c", "d", "e", "f"} {
		faults = append(faults, InvalidSetting("%s", cause))
	}
	assert.Equal(t, &report.Problem{Reason: ReasonNotOurs, Cause: "a; b; c; d; e", Remedy: "Mend a"}, JoinFaults(faults))
	assert.Equal(t, "a", faults[0].Cause)
}
