package inventory

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPatterns(t *testing.T) {
	assert.Equal(t, `^[cC][pP][-_. ][1]([.].*)?$`, tightFilter([]string{"cp-1"}).pattern())
	assert.Equal(t, `^[nN][17][0]{0,1}([.].*)?$`, tightFilter([]string{"n7", "n10"}).pattern())
	assert.Equal(t, `^[nN][0123456789]`, familyFilter([]string{"n01", "n02", "n03", "n04"}).pattern())
	assert.Empty(t, familyFilter([]string{"a", "b", "c", "d"}).pattern())
	assert.Equal(t, `^[aA]..([.].*)?$`, tightFilter([]string{"a]("}).pattern(), "no text becomes syntax")

	assert.Equal(t, "%cp_1", tightFilter([]string{"cp-1"}).likePattern())
	assert.Equal(t, "%n0_", tightFilter([]string{"n01", "n02"}).likePattern())
	assert.Equal(t, "%a__", tightFilter([]string{`a%\`}).likePattern(), "no text becomes syntax")
}

// A filter that covers a key must list every server that has it, or a twin hides.
func TestNameFiltersListAllThatTheyCover(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		chars := make([]byte, 1+random.IntN(4))
		for i := range chars {
			chars[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(chars)
	}
	covered := 0
	for range 500 {
		keys := make([]string, 1+random.IntN(6))
		for i := range keys {
			keys[i] = word("ab1-")
		}
		for _, filter := range []nameFilter{tightFilter(keys), familyFilter(keys)} {
			require.False(t, slices.ContainsFunc(keys, func(key string) bool { return !filter.covers(key) }), "%q", keys)
			pattern := regexp.MustCompile(filter.pattern())
			like := regexp.MustCompile("(?i)" + strings.NewReplacer("%", ".*", "_", ".").Replace(filter.likePattern()))
			for range 100 {
				if name := word("aAb12-_. "); slices.ContainsFunc(serverKeys(name), filter.covers) {
					covered++
					require.True(t, pattern.MatchString(name), "%q misses %q", pattern, name)
					require.True(t, like.MatchString(name), "%q misses %q", filter.likePattern(), name)
				}
			}
		}
	}
	assert.Greater(t, covered, 5000)
}
