package inventory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// Such a server is in no list under its Node's name, and the change feed has no word of it.
func TestAbsentServersThatComeBackUnchangedAreFoundWithoutListingTheProject(t *testing.T) {
	run(t, func(f *fixture) {
		f.boot("other-%04d", 500)
		servers := f.boot("tf-pool-%d", 8)
		found := make(chan string, len(servers))
		askForAll := func() {
			concurrently(servers, func(s simcloud.Server) {
				if _, err := f.inv.Server(f.Context(), s.ID, "worker-"+s.ID[:4], inventory.Freshness{Since: time.Now(), MustReread: true}); err == nil {
					found <- s.ID
				}
			})
		}
		for _, s := range servers {
			f.cloud.Purge(s.ID)
		}
		askForAll()
		assert.Empty(f, found)

		for _, s := range servers {
			f.cloud.Boot(s)
		}
		before := f.records()
		time.Sleep(5 * time.Minute)
		for range 3 {
			found = make(chan string, len(servers))
			askForAll()
			time.Sleep(8 * time.Second)
		}
		assert.Len(f, found, len(servers))
		assert.Less(f, f.records()-before, 30)
	})
}
