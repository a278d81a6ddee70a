package coalesce

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// forever stands in for no MaxAge, since every entry of a cache.Expiring needs one.
const forever = 100 * 365 * 24 * time.Hour

// Cache remembers answers, but not errors, for MaxAge. The zero value is ready
// to use, and never forgets.
type Cache[T any] struct {
	MaxAge time.Duration
	// MaxAgeOf, if it is set, takes the place of MaxAge.
	MaxAgeOf func(T) time.Duration

	calls   Group[T]
	setUp   sync.Once
	answers *cache.Expiring
}

// Get returns the answer that is remembered under a key. If there is none, it
// calls fn as Group.Do does.
func (c *Cache[T]) Get(ctx context.Context, key string, fn func() (T, error)) (T, error) {
	c.setUp.Do(func() { c.answers = cache.NewExpiring() })
	if answer, isKnown := c.remembered(key); isKnown {
		return answer, nil
	}
	return c.calls.Do(ctx, key, func() (T, error) {
		// Another call may have ended since the check above.
		if answer, isKnown := c.remembered(key); isKnown {
			return answer, nil
		}
		answer, err := fn()
		if err == nil {
			c.answers.Set(key, answer, c.maxAgeOf(answer))
		}
		return answer, err
	})
}

func (c *Cache[T]) maxAgeOf(answer T) time.Duration {
	if c.MaxAgeOf != nil {
		return c.MaxAgeOf(answer)
	}
	return cmp.Or(c.MaxAge, forever)
}

func (c *Cache[T]) remembered(key string) (_ T, isKnown bool) {
	stored, isKnown := c.answers.Get(key)
	answer, _ := stored.(T)
	return answer, isKnown
}
