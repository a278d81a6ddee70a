package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAPassIsDue(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	type difference func(*state, *inputs)
	var (
		edit      difference = func(_ *state, in *inputs) { in.service[0]++ }
		nudge     difference = func(_ *state, in *inputs) { in.otherAnnotations[0]++ }
		newNode   difference = func(_ *state, in *inputs) { in.nodes[0]++ }
		reload    difference = func(_ *state, in *inputs) { in.generation++ }
		drift     difference = func(s *state, _ *inputs) { s.isDriftCheckDue.Store(true) }
		sharedIP  difference = func(s *state, _ *inputs) { s.hasSharerChanged.Store(true) }
		failing   difference = func(s *state, _ *inputs) { s.backOff.fail(now, false) }
		inUse     difference = func(s *state, _ *inputs) { s.backOff.fail(now, true) }
		hasWaited difference = func(s *state, _ *inputs) { s.backOff.fail(now.Add(-firstRetryDelay), false) }
	)
	pointedAt := func(id string) difference { return func(_ *state, in *inputs) { in.loadBalancerID = id } }

	for name, c := range map[string]struct {
		differences []difference
		want        trigger
	}{
		"nothing has changed":                      {nil, notDue},
		"an edit":                                  {[]difference{edit}, edited},
		"the annotation that we wrote":             {[]difference{pointedAt("ours")}, notDue},
		"an annotation that a user wrote":          {[]difference{pointedAt("other")}, edited},
		"another's annotation":                     {[]difference{nudge}, edited},
		"a new Node":                               {[]difference{newNode}, nodesChanged},
		"the drift check":                          {[]difference{drift}, driftCheck},
		"the back-off has run out":                 {[]difference{hasWaited}, retry},
		"an edit ends the back-off":                {[]difference{failing, edit}, edited},
		"a reload ends it":                         {[]difference{failing, reload}, reconfigured},
		"a change of the shared address ends it":   {[]difference{failing, sharedIP}, sharerChanged},
		"the drift check does not":                 {[]difference{inUse, drift}, notDue},
		"another's annotation does not":            {[]difference{inUse, nudge}, notDue},
		"a new Node does not":                      {[]difference{failing, newNode}, notDue},
		"nor does it beside a new Node":            {[]difference{inUse, nudge, newNode}, nodesChanged},
		"unless the load balancer carries traffic": {[]difference{inUse, newNode}, nodesChanged},
	} {
		t.Run(name, func(t *testing.T) {
			s := &state{outcome: &outcome{loadBalancerID: "ours"}}
			current := s.inputs
			for _, apply := range c.differences {
				apply(s, &current)
			}
			assert.Equal(t, c.want, s.triggerOf(current, now))
		})
	}
}

func TestTheBackOffDoublesUntilAnEdit(t *testing.T) {
	var s state
	var seconds []float64
	for _, why := range []trigger{edited, retry, nodesChanged, retry, retry, retry, retry, retry, edited, retry, reconfigured} {
		s.begin(why)
		s.backOff.fail(time.Now(), true)
		seconds = append(seconds, s.backOff.delay.Seconds())
	}
	assert.Equal(t, []float64{5, 10, 20, 40, 80, 160, 300, 300, 5, 10, 5}, seconds)
}
