package coalesce

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatACacheRemembers(t *testing.T) {
	for name, c := range map[string]struct {
		maxAge, wait time.Duration
		firstErr     error
		secondKey    string
		// secondGets is the read that gave the second answer.
		secondGets string
	}{
		"an answer within MaxAge": {maxAge: time.Minute, wait: 59 * time.Second, secondKey: "a", secondGets: "first"},
		"none at MaxAge":          {maxAge: time.Minute, wait: time.Minute, secondKey: "a", secondGets: "second"},
		"any age with no MaxAge":  {wait: 365 * 24 * time.Hour, secondKey: "a", secondGets: "first"},
		"none for another key":    {secondKey: "b", secondGets: "second"},
		"no error":                {firstErr: errors.New("down"), secondKey: "a", secondGets: "second"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache := Cache[string]{MaxAge: c.maxAge}
				_, err := cache.Get(t.Context(), "a", func() (string, error) { return "first", c.firstErr })
				assert.Equal(t, c.firstErr, err)

				time.Sleep(c.wait)
				answer, err := cache.Get(t.Context(), c.secondKey, func() (string, error) { return "second", nil })
				require.NoError(t, err)
				assert.Equal(t, c.secondGets, answer)
			})
		})
	}
}
