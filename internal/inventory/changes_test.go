package inventory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestOnePollBringsAChangeMadeAsNovasClockIsSet(t *testing.T) {
	for _, step := range []time.Duration{-30 * time.Second, -time.Hour, 30 * time.Second, time.Hour} {
		// Each letter is an event between two polls: the clock is set, the server moves, another server is read.
		for _, order := range []string{"sm", "ms", "srm", "msr"} {
			run(t, func(f *fixture) {
				go f.inv.Poll()
				servers := f.boot("node-%d", 2)
				s := servers[0]
				f.mustFind(s)
				time.Sleep(time.Minute)
				for _, event := range order {
					time.Sleep(time.Second)
					switch event {
					case 's':
						f.cloud.Configure(func(s *simcloud.Settings) { s.ClockSkew = step })
					case 'm':
						s = f.cloud.Migrate(s.ID, "compute2", "az1")
					case 'r':
						f.mustFind(servers[1])
					}
				}
				time.Sleep(9 * time.Second)
				assert.Equal(f, s.HostID(), f.known(s).HostID, "%s, %s", step, order)

				before := f.cloud.Count("/servers")
				time.Sleep(time.Minute)
				assert.Equal(f, 6, f.cloud.Count("/servers")-before, "each poll is one request again")
			})
		}
	}
}

func TestPollsThatAreAnsweredSlowlyAreNoLag(t *testing.T) {
	run(t, func(f *fixture) {
		f.mustFind(f.boot("node-%d", 1)[0])
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 45 * time.Second })
		go f.inv.Poll()
		time.Sleep(time.Minute)
		for range 60 {
			assert.NoError(f, f.inv.Lag())
			time.Sleep(time.Second)
		}
	})
}
