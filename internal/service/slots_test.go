package service

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoServiceKeepsASlotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		freeFirst := s.take(t.Context(), nil)
		started := time.Now()
		freeSecond := s.take(t.Context(), nil)
		assert.Equal(t, maxSlotTime, time.Since(started))

		freeFirst()
		assert.Len(t, s, 1, "that slot is the second's by now")
		freeSecond()
		assert.Empty(t, s)
	})
}
