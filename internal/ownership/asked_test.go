package ownership

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTagsThatWereAskedForAreRemoved(t *testing.T) {
	// The digests are a stored format.
	first := WithAsked([]string{"theirs", "A"}, []string{"b", "a"})
	assert.Equal(t, []string{"theirs", "b", "a", "openstack-ccm_asked_3e23e816.ca978112"}, first)
	assert.ElementsMatch(t, first, WithAsked(first, []string{"a", "b"}))
	assert.Equal(t, []string{"theirs", "b", "openstack-ccm_asked_3e23e816"}, WithAsked(first, []string{"b"}))
	assert.Equal(t, []string{"theirs"}, WithAsked(first, nil))
}

func TestTheRecordOfSixteenTagsFitsInOne(t *testing.T) {
	var asked []string
	for i := range 16 {
		asked = append(asked, fmt.Sprint(i))
	}
	assert.LessOrEqual(t, len(WithAsked(nil, asked)[16]), 255)
}
