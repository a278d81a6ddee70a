package ownership

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTagsThatWereAskedForAreRemoved(t *testing.T) {
	// The digests are a stored format.
	first := WithUserTags([]string{"theirs", "A"}, []string{"b", "a"})
	assert.Equal(t, []string{"theirs", "b", "a", "openstack-ccm_asked_3e23e816.ca978112"}, first)
	assert.ElementsMatch(t, first, WithUserTags(first, []string{"a", "b"}))
	assert.Equal(t, []string{"theirs", "b", "openstack-ccm_asked_3e23e816"}, WithUserTags(first, []string{"b"}))
	assert.Equal(t, []string{"theirs"}, WithUserTags(first, nil))
}

func TestTheRecordOfSixteenTagsFitsInOne(t *testing.T) {
	var asked []string
	for i := range 16 {
		asked = append(asked, fmt.Sprint(i))
	}
	assert.LessOrEqual(t, len(WithUserTags(nil, asked)[16]), 255)
}
