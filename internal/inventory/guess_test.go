package inventory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestWhatIsGuessed(t *testing.T) {
	run(t, func(f *fixture) {
		a := f.boot("a%d", 1)[0]
		twins := append(f.boot("twin%d", 1), f.boot("twin%d", 1)...)
		assert.Empty(f, f.inv.Guess("", a.Name))
		assert.Equal(f, "unknown", f.inv.Guess("unknown", a.Name))

		concurrently(append(twins, a), f.mustFind)
		calls := len(f.cloud.Requests())
		assert.Equal(f, a.ID, f.inv.Guess("", a.Name))
		assert.Equal(f, a.ID, f.inv.Guess("unknown", a.Name))
		assert.Equal(f, twins[0].ID, f.inv.Guess(twins[0].ID, a.Name))
		assert.Empty(f, f.inv.Guess("", twins[0].Name))
		assert.Len(f, f.cloud.Requests(), calls)
	})
}

func TestAGuessThatIsDroppedAndWasRightStillGivesThePorts(t *testing.T) {
	run(t, func(f *fixture) {
		namesake := f.boot("a%d", 1)[0]
		right := f.cloud.Boot(simcloud.Server{Name: "other", Updated: namesake.Updated})
		id := f.inv.Guess(right.ID, namesake.Name)
		f.mustFind(namesake)

		freshness := now()
		f.inv.ReadPortsAhead(id, freshness)
		time.Sleep(time.Second)
		assert.Zero(f, f.cloud.Count("/ports"), "the namesake is more likely by now")
		ports, err := f.inv.Ports(f.Context(), right.ID, freshness.Since)
		require.NoError(f, err)
		assert.Len(f, ports.Attached, 1)
	})
}
