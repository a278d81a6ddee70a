package inventory_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type fixture struct {
	*testing.T

	cloud *simcloud.Cloud
	inv   *inventory.Inventory
}

func run(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, cloud: simcloud.New()}
		f.cloud.Configure(func(s *simcloud.Settings) {
			s.Latency = 50 * time.Millisecond
			s.PerRecord = time.Millisecond
		})
		cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
		f.inv = inventory.New(t.Context(), openstack.NewClient(cfg.Cloud, openstack.Options{Transport: f.cloud}))
		_, err := f.inv.Location(t.Context())
		require.NoError(t, err)
		test(f)
	})
}

func now() inventory.Freshness { return inventory.Freshness{Since: time.Now()} }

func (f *fixture) boot(format string, count int) []simcloud.Server {
	servers := make([]simcloud.Server, count)
	for i := range servers {
		servers[i] = f.cloud.Boot(simcloud.Server{Name: fmt.Sprintf(format, i), Updated: time.Now().Add(-time.Hour)})
	}
	return servers
}

// together calls ask for every server at once.
func concurrently(servers []simcloud.Server, ask func(simcloud.Server)) {
	var wg sync.WaitGroup
	for _, s := range servers {
		wg.Go(func() { ask(s) })
	}
	wg.Wait()
}

func (f *fixture) mustFind(s simcloud.Server) {
	got, err := f.inv.Server(f.Context(), s.ID, s.Name, now())
	assert.NoError(f, err)
	assert.Equal(f, s.ID, got.ID)
}

// known returns what the inventory holds, and requires that it asks nobody.
func (f *fixture) known(s simcloud.Server) openstack.Server {
	start := time.Now()
	got, err := f.inv.Server(f.Context(), s.ID, s.Name, inventory.Freshness{})
	require.NoError(f, err)
	require.Zero(f, time.Since(start))
	return got
}

func (f *fixture) namesakes(name string) []string {
	servers, err := f.inv.Namesakes(f.Context(), name, now())
	assert.NoError(f, err)
	var ids []string
	for _, s := range servers {
		ids = append(ids, s.ID)
	}
	return ids
}

func (f *fixture) records() (total int) {
	for _, request := range f.cloud.Requests() {
		total += request.Records
	}
	return total
}

func TestAStreamOfNodesSharesOneListOfItsOwnPool(t *testing.T) {
	run(t, func(f *fixture) {
		f.boot("other-%04d", 2000)
		var wg sync.WaitGroup
		for _, s := range f.boot("node-%04d", 500) {
			wg.Go(func() {
				assert.Equal(f, []string{s.ID}, f.namesakes(s.Name))
				ports, err := f.inv.Ports(f.Context(), s.ID, time.Now())
				assert.NoError(f, err)
				assert.Len(f, ports.Attached, 1)
			})
			time.Sleep(3 * time.Millisecond)
		}
		wg.Wait()
		assert.LessOrEqual(f, len(f.cloud.Requests()), 25)
		assert.Less(f, f.records(), 1100, "500 servers and 500 ports")
		for _, request := range f.cloud.Requests() {
			assert.LessOrEqual(f, len(request.Query["device_id"]), 100)
		}
	})
}

func TestALoneNodeDoesNotWaitForALongList(t *testing.T) {
	run(t, func(f *fixture) {
		servers := f.boot("node-%04d", 5000)
		var wg sync.WaitGroup
		wg.Go(func() { concurrently(servers[:10], f.mustFind) })
		time.Sleep(1500 * time.Millisecond)

		start := time.Now()
		assert.Len(f, f.namesakes("node-4000"), 1)
		assert.Less(f, time.Since(start), 100*time.Millisecond)
		wg.Wait()
	})
}

func TestNamesAreAnsweredAsOfTheQuestion(t *testing.T) {
	// One caller goes to Nova directly; ten reuse the list and catch up on changes.
	for _, callers := range []int{1, 10} {
		run(t, func(f *fixture) {
			servers := f.boot("node-%02d", 20)
			concurrently(servers, f.mustFind)
			time.Sleep(2 * time.Second)

			want := map[string][]string{}
			for i, s := range servers[:callers] {
				switch reborn := f.cloud.Boot(simcloud.Server{Name: s.Name}); i % 3 {
				case 0:
					f.cloud.Delete(s.ID)
					want[s.Name] = []string{reborn.ID}
				case 1:
					f.cloud.Update(s.ID, func(s *simcloud.Server) { s.Name = "renamed" })
					want[s.Name] = []string{reborn.ID}
				default:
					want[s.Name] = []string{s.ID, reborn.ID}
				}
			}
			concurrently(servers[:callers], func(s simcloud.Server) { assert.ElementsMatch(f, want[s.Name], f.namesakes(s.Name)) })
		})
	}
}

func TestHalfAListHidesNoTwin(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.PageSize = 10 })
		f.cloud.Boot(simcloud.Server{Name: "node-29"})
		servers := f.boot("node-%02d", 30)[20:]

		time.AfterFunc(30*time.Millisecond, func() {
			f.cloud.Inject(simcloud.Fault{Path: "/servers", Status: http.StatusInternalServerError, Times: 3})
		})
		freshness := now()
		concurrently(servers, func(s simcloud.Server) {
			_, err := f.inv.Namesakes(f.Context(), s.Name, freshness)
			assert.Error(f, err, "the second page failed")
		})
		twins, err := f.inv.Namesakes(f.Context(), "node-29", freshness)
		require.NoError(f, err)
		assert.Len(f, twins, 2)
	})
}

func TestServersWithUnrelatedNames(t *testing.T) {
	run(t, func(f *fixture) {
		f.boot("other-%04d", 500)
		servers := f.boot("tf-pool-%03d", 100)
		find := func(s simcloud.Server) { s.Name = "worker-" + s.ID[:4]; f.mustFind(s) }
		concurrently(servers, find)
		var limits []string
		for _, request := range f.cloud.Requests() {
			if strings.Contains(request.Path, "/servers") {
				limits = append(limits, request.Query.Get("limit"))
			}
		}
		assert.Equal(f, []string{"", "1", ""}, limits, "an empty list by name, the check of its syntax, and the project")

		time.Sleep(time.Minute)
		before := f.records()
		concurrently(servers, find)
		assert.Equal(f, 100, f.records()-before, "their real names are known by now")
	})
}

func TestIDsOfNoServer(t *testing.T) {
	run(t, func(f *fixture) {
		servers := f.boot("metal-%03d", 100)
		f.boot("other-%04d", 500)
		miss := func(s simcloud.Server) {
			_, err := f.inv.Server(f.Context(), "not-"+s.ID, s.Name, inventory.Freshness{Since: time.Now(), MustReread: true})
			assert.True(f, openstack.Is(err, openstack.NotFound), "%v", err)
		}
		concurrently(servers, miss)
		assert.LessOrEqual(f, f.cloud.Count("/servers"), 5)

		time.Sleep(time.Minute)
		before := f.records()
		concurrently(servers, miss)
		assert.Equal(f, 100, f.records()-before, "asking again does not list the project")
	})
}

func TestServersInADownCellAreNotCalledAbsent(t *testing.T) {
	for _, count := range []int{1, 20} {
		run(t, func(f *fixture) {
			servers := f.boot("node-%02d", count)
			f.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell1" })
			concurrently(servers, func(s simcloud.Server) {
				_, err := f.inv.Server(f.Context(), s.ID, s.Name, now())
				assert.True(f, openstack.Is(err, openstack.Unreachable), "%v", err)
			})

			f.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "" })
			before := f.cloud.Count("/servers")
			concurrently(servers, func(s simcloud.Server) {
				_, err := f.inv.Server(f.Context(), s.ID, s.Name, inventory.Current())
				assert.NoError(f, err, "the lists from the outage are not believed")
			})
			assert.LessOrEqual(f, f.cloud.Count("/servers")-before, 3)
		})
	}
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	run(t, func(f *fixture) {
		servers := f.boot("node-%02d", 10)
		ctx, cancel := context.WithTimeout(f.Context(), 20*time.Millisecond)
		defer cancel()
		concurrently(servers, func(s simcloud.Server) {
			if s.ID != servers[0].ID {
				f.mustFind(s)
				return
			}
			_, err := f.inv.Server(ctx, s.ID, s.Name, now())
			assert.ErrorIs(f, err, context.DeadlineExceeded)
		})
	})
}

func TestCallersCannotCorruptIt(t *testing.T) {
	run(t, func(f *fixture) {
		s := f.boot("node-%d", 1)[0]
		for range 3 {
			server, err := f.inv.Server(f.Context(), s.ID, s.Name, inventory.Freshness{})
			require.NoError(f, err)
			ports, err := f.inv.Ports(f.Context(), s.ID, time.Time{})
			require.NoError(f, err)
			assert.Equal(f, s.IP(), server.Addresses[0].IP.String())
			assert.Equal(f, s.IP(), ports.Attached[0].IPs[0].String())
			clear(server.Addresses)
			clear(ports.Attached[0].IPs)
		}
	})
}

func TestPollingFollowsChangesThroughAnOutageAndASkewedClock(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.ClockSkew = -30 * time.Minute })
		go f.inv.Poll()
		time.Sleep(time.Minute)
		assert.Zero(f, f.cloud.Count("/servers"), "there is nothing to follow yet")

		s := f.boot("node-%d", 1)[0]
		f.mustFind(s)
		restore := f.cloud.Inject(simcloud.Fault{Hangs: true})
		s = f.cloud.Update(s.ID, func(s *simcloud.Server) { s.Host = "compute2" })
		time.Sleep(3 * time.Minute)
		assert.ErrorContains(f, f.inv.Lag(), "timed out")
		restore()
		time.Sleep(11 * time.Second)
		assert.Equal(f, s.HostID(), f.known(s).HostID)
		assert.NoError(f, f.inv.Lag())

		before := f.cloud.Count("/servers")
		time.Sleep(time.Minute)
		assert.Equal(f, 6, f.cloud.Count("/servers")-before)

		time.Sleep(time.Hour)
		assert.Zero(f, f.inv.LastSighting(s.ID), "a server that nobody asks about is forgotten")
	})
}

func TestThoseWhoJoinAListThatHangsDoNotWaitForIt(t *testing.T) {
	run(t, func(f *fixture) {
		servers := f.boot("worker-%d", 10)
		asked := now()
		f.cloud.Inject(simcloud.Fault{Path: "/servers/detail", Hangs: true, Times: 1})
		go concurrently(servers, func(s simcloud.Server) { _, _ = f.inv.Server(f.Context(), s.ID, s.Name, asked) })
		time.Sleep(8 * time.Second)

		ctx, cancel := context.WithTimeout(f.Context(), 3*time.Second)
		defer cancel()
		concurrently(servers, func(s simcloud.Server) {
			_, err := f.inv.Server(ctx, s.ID, s.Name, asked)
			assert.NoError(f, err)
		})
		assert.Equal(f, 2, f.cloud.Count("/servers"))
	})
}

func TestASlowListDoesNotUndoALaterRead(t *testing.T) {
	run(t, func(f *fixture) {
		servers := f.boot("node-%03d", 900)
		var wg sync.WaitGroup
		wg.Go(func() { concurrently(servers[:10], f.mustFind) })
		time.Sleep(200 * time.Millisecond)
		moved := f.cloud.Update(servers[500].ID, func(s *simcloud.Server) { s.Host = "compute2" })
		f.mustFind(moved)
		wg.Wait()
		assert.Equal(f, moved.HostID(), f.known(moved).HostID)
	})
}

func TestAFailedSubportReadFailsOnlyTrunkedServers(t *testing.T) {
	run(t, func(f *fixture) {
		plain := f.boot("plain-%d", 1)[0]
		trunked := f.cloud.Boot(simcloud.Server{Name: "trunked", Ports: []simcloud.Port{
			{Network: "private", IPs: []string{"10.0.0.5"}, Subports: []simcloud.Port{{Network: "vlan", IPs: []string{"10.5.0.5"}}}},
		}})
		f.cloud.Inject(simcloud.Fault{Path: "/networks", Status: http.StatusInternalServerError})
		concurrently([]simcloud.Server{plain, trunked}, func(s simcloud.Server) {
			_, err := f.inv.Ports(f.Context(), s.ID, time.Now())
			assert.Equal(f, s.ID == trunked.ID, err != nil, "%s: %v", s.Name, err)
		})
	})
}
