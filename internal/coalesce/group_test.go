package coalesce

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhoJoinsACallInProgress(t *testing.T) {
	for name, c := range map[string]struct {
		firstTakes, secondAsksAt time.Duration
		secondKey                string
		// secondGets is the caller whose function gave the second caller's answer.
		secondGets string
	}{
		"the same key joins":          {firstTakes: 2 * time.Second, secondAsksAt: time.Second, secondKey: "a", secondGets: "first"},
		"another key does not":        {firstTakes: 2 * time.Second, secondAsksAt: time.Second, secondKey: "b", secondGets: "second"},
		"a call that ended is gone":   {firstTakes: time.Second, secondAsksAt: 2 * time.Second, secondKey: "a", secondGets: "second"},
		"a call that hangs is passed": {firstTakes: time.Hour, secondAsksAt: Patience, secondKey: "a", secondGets: "second"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var group Group[string]
				// The first caller gives up at once, which must not end its call.
				hasty, cancel := context.WithCancel(t.Context())
				cancel()
				_, err := group.Do(hasty, "a", func() (string, error) {
					time.Sleep(c.firstTakes)
					return "first", nil
				})
				assert.ErrorIs(t, err, context.Canceled)

				time.Sleep(c.secondAsksAt)
				answer, err := group.Do(t.Context(), c.secondKey, func() (string, error) { return "second", nil })
				require.NoError(t, err)
				assert.Equal(t, c.secondGets, answer)
				time.Sleep(c.firstTakes)
			})
		})
	}
}
