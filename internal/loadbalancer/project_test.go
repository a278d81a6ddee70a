package loadbalancer

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhenABatchListsTheProject(t *testing.T) {
	for name, c := range map[string]struct {
		// size is 0 if the project has not been listed yet.
		size, wanted                 int
		listsForIDs, listsForFilters bool
	}{
		"a few":                       {size: 3, wanted: 3},
		"the first larger batch":      {wanted: 4, listsForIDs: true},
		"some of a small project":     {size: 50, wanted: 10, listsForIDs: true},
		"some of a large project":     {size: 310, wanted: 10},
		"most of a large project":     {size: 210, wanted: 200, listsForIDs: true, listsForFilters: true},
		"many of a larger project":    {size: 3000, wanted: 200, listsForIDs: true},
		"many of an enormous project": {size: 10_000, wanted: 200},
	} {
		t.Run(name, func(t *testing.T) {
			hasListed := false
			list := projectList[int]{list: func(context.Context) ([]int, error) {
				hasListed = true
				return make([]int, c.size), nil
			}}
			_, err := list.read(t.Context())
			require.NoError(t, err)
			values := make([]string, c.wanted)
			for i := range values {
				values[i] = fmt.Sprint(i)
			}

			hasListed = false
			_, err = list.readEach(t.Context(), values, func(context.Context, string) ([]int, error) { return nil, nil })
			require.NoError(t, err)
			assert.Equal(t, c.listsForIDs, hasListed, "in place of single reads")

			hasListed = false
			_, err = list.readAny(t.Context(), values, func(context.Context, ...string) ([]int, error) { return nil, nil })
			require.NoError(t, err)
			assert.Equal(t, c.listsForFilters, hasListed, "in place of a filter")
		})
	}
}
