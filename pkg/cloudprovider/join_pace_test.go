package cloudprovider

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const roundTrip = 50 * time.Millisecond

// identities are the ways in which a kubelet can say which server it is on.
var identities = map[string]func(simcloud.Server) cluster.NodeOption{
	"UUID": func(s simcloud.Server) cluster.NodeOption { return cluster.SystemUUID(s.ID) },
	"provider ID": func(s simcloud.Server) cluster.NodeOption {
		return func(n *v1.Node) {
			cluster.ProviderID("openstack:///" + s.ID)(n)
			cluster.SystemUUID(s.ID)(n)
		}
	},
	"name":              func(simcloud.Server) cluster.NodeOption { return func(*v1.Node) {} },
	"UUID of no server": func(s simcloud.Server) cluster.NodeOption { return cluster.SystemUUID("ffffffff" + s.ID[8:]) },
}

// bootPool boots servers named as Cluster API names them, too long ago for the change feed to show them.
func (w *world) bootPool(prefix string, count int) (servers []simcloud.Server) {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	random := rand.New(rand.NewPCG(1, 1))
	for _, n := range random.Perm(27 * 27 * 27)[:count] {
		suffix := []byte{alphabet[n%27], alphabet[n/27%27], alphabet[n/27/27], alphabet[random.IntN(27)], alphabet[random.IntN(27)]}
		servers = append(servers, w.cloud.Boot(simcloud.Server{Name: prefix + string(suffix), Updated: time.Now().Add(-time.Minute)}))
	}
	return servers
}

// joinSteadily starts the controller, and registers a Node for each server in turn. It returns how long each took, sorted, and the calls for all.
func (w *world) joinSteadily(servers []simcloud.Server, identity string, every time.Duration) (delays []time.Duration, calls int) {
	var (
		mu            sync.Mutex
		initializedAt = map[string]time.Time{}
	)
	w.api.PrependReactor("update", "nodes", func(action k8stesting.Action) (bool, runtime.Object, error) {
		mu.Lock()
		defer mu.Unlock()
		initializedAt[action.(k8stesting.UpdateAction).GetObject().(*v1.Node).Name] = time.Now()
		return false, nil, nil
	})
	w.start()
	w.join(1)
	time.Sleep(2 * time.Second)

	started := time.Now()
	calls = len(w.cloud.Requests())
	for _, s := range servers {
		w.register(s.Name, identities[identity](s))
		time.Sleep(every)
	}
	for _, s := range servers {
		w.within(10*time.Second, s.Name, cluster.IsInitialized)
	}
	mu.Lock()
	defer mu.Unlock()
	for i, s := range servers {
		require.Equal(w, "openstack:///"+s.ID, w.node(s.Name).Spec.ProviderID)
		delays = append(delays, initializedAt[s.Name].Sub(started)-time.Duration(i)*every)
	}
	slices.Sort(delays)
	return delays, len(w.cloud.Requests()) - calls
}

func TestNodesThatArriveSteadilyWaitOnlyForTheCloud(t *testing.T) {
	for _, identity := range []string{"UUID", "provider ID", "name"} {
		for every, count := range map[time.Duration]int{2 * time.Second: 20, 300 * time.Millisecond: 50, 100 * time.Millisecond: 300, 30 * time.Millisecond: 300} {
			t.Run(fmt.Sprint("by ", identity, " every ", every), func(t *testing.T) {
				simulateUntraced(t, func(w *world) {
					// The other servers are of the same pool, so that a list of it is long.
					delays, calls := w.joinSteadily(w.bootPool("prod-md-0-", 2000+count)[:count], identity, every)
					assert.LessOrEqual(w, delays[count/2], 3*roundTrip, "the median")
					assert.LessOrEqual(w, delays[count-1], 6*roundTrip, "the slowest")
					assert.LessOrEqual(w, calls, 2*count+10)
				})
			})
		}
	}
}

func TestNodesThatArriveInAFloodShareCalls(t *testing.T) {
	for identity := range identities {
		for every, mostCalls := range map[time.Duration]int{time.Millisecond: 25, 5 * time.Millisecond: 25, 10 * time.Millisecond: 30, 20 * time.Millisecond: 60} {
			t.Run(fmt.Sprint("by ", identity, " every ", every), func(t *testing.T) {
				simulateUntraced(t, func(w *world) {
					delays, calls := w.joinSteadily(w.bootPool("prod-md-0-", 500), identity, every)
					assert.LessOrEqual(w, calls, mostCalls)
					assert.Less(w, delays[499], 2*time.Second, "the slowest")
				})
			})
		}
	}
}
