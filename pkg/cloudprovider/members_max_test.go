package cloudprovider

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// memberNames returns the Nodes that are members on a node port.
func (w *world) memberNames(nodePort float64) (names []string) {
	for _, m := range simcloud.Where(w.cloud, "members", "protocol_port", nodePort) {
		names = append(names, simcloud.Text(m, "name"))
	}
	slices.Sort(names)
	return names
}

func TestWithACapOneMoreNodeCausesNoWrite(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		servers := map[string]simcloud.Server{}
		for i := range 1000 {
			s := w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint("az", i%3), Host: fmt.Sprint("host-", i%30)})
			w.register(s.Name, cluster.Ready, cluster.SystemUUID(s.ID))
			servers[s.Name] = s
			if i%50 == 0 {
				time.Sleep(time.Millisecond)
			}
		}
		w.configure("[LoadBalancer]\nmax-members=25\n" + managedGroups)
		w.start()
		time.Sleep(time.Minute)
		w.expose("web", cluster.Ports("80", "81"))
		chosen := w.memberNames(30080)
		require.Len(w, chosen, 25)
		assert.Equal(w, chosen, w.memberNames(30081))
		assert.Len(w, w.grouped(), 25)
		hosts := map[string]bool{}
		for _, name := range chosen {
			hosts[servers[name].Host] = true
		}
		assert.Len(w, hosts, 25)

		assert.Empty(w, w.writesDuring(func() {
			for i := range 10 {
				w.adopt(fmt.Sprint("late-", i))
			}
			time.Sleep(settling)
		}))

		w.cloud.Stop(servers[chosen[0]].ID)
		time.Sleep(30 * time.Second)
		after := w.memberNames(30080)
		assert.Len(w, after, 25)
		assert.NotContains(w, after, chosen[0])
		assert.Subset(w, after, chosen[1:])
	})
}

func TestUnderLocalTheCapFollowsThePods(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		w.exposeLocal(with("max-members", "1"))
		assert.Equal(w, "0", w.roles(30080))
		w.placePods("web", "node-1")
		w.assertRolesAfter(2*time.Second, "1")
		assert.Len(w, w.grouped(), 2, "a shift has no time to give a Node the group")
		w.placePods("web", "node-0", "node-1")
		w.assertRolesAfter(settling, "1")
	})
}

func TestACapNeverLeavesOutTheOnlyPodUnseen(t *testing.T) {
	serve(t, "max-members=1", func(w *world) {
		w.exposeLocal(cluster.Ports("53/UDP"))
		assert.Equal(w, "0", w.roles(30053))
		w.placePods("web", "node-1")
		time.Sleep(5 * time.Second)
		assert.Equal(w, "1", w.roles(30053))

		w.change("web", with("dynamic-members", "false"))
		assert.Equal(w, "0 1", w.roles(30053))
		assert.Contains(w, w.warnings("web"), "max-members is not applied")
	})
}

func TestWithSerialCallsAPoolNeverPassesItsCap(t *testing.T) {
	serve(t, "max-members=1\nprovider-requires-serial-api-calls=true", func(w *world) {
		w.exposeLocal()
		w.placePods("web", "node-1")
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			require.LessOrEqual(w, len(w.cloud.List("members")), 1)
		}
		assert.Equal(w, "10.0.0.11", w.only("members")["address"])
	})
}
