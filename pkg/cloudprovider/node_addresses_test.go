package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	noInternalIP   = "NoInternalIP"
	mistypedFilter = "[Networking]\ninternal-network-name=privat"
)

func droppedByTheFilter(s simcloud.Server) string {
	return s.IP() + ` is dropped because internal-network-name lacks its network "private"`
}

func TestANodeThatAFilterLeavesWithNoAddressSaysWhichKeyDroppedWhat(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure(mistypedFilter)
		w.start()
		s := w.boot("a")
		w.register("a", cluster.Ready)
		time.Sleep(10 * time.Second)
		require.False(w, cluster.IsWaiting(w.node("a")))
		event := w.event("a", noInternalIP)
		assert.Equal(w, v1.EventTypeWarning, event.Type)
		assert.Contains(w, event.Message, droppedByTheFilter(s))
		assert.InDelta(w, 1, w.metric(stuckMetric, noInternalIP), 0)

		w.start()
		time.Sleep(time.Minute)
		assert.InDelta(w, 1, w.metric(stuckMetric, noInternalIP), 0, "a new leader says so too")
		before := w.cloud.Count("/ports")
		time.Sleep(3 * time.Minute)
		assert.Equal(w, before, w.cloud.Count("/ports"), "the Warning costs no reads")

		w.configure("")
		w.within(10*time.Second, "a", cluster.IsInitialized)
		time.Sleep(time.Second)
		assert.Zero(w, w.metric(stuckMetric, noInternalIP))
	})
}

func TestAReloadThatDropsTheAddressesOfARunningNodeIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		reason     string
		hasNodeIP  bool
		floatingIP string
		stuck      float64
	}{
		"it keeps its old address": {reason: noInternalIP},
		"it has a floating IP":     {reason: noInternalIP, floatingIP: "203.0.113.9"},
		"it has a node IP":         {reason: "NodeIPMismatch", hasNodeIP: true, stuck: 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				s := w.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{{Network: "private", IPs: []string{"10.0.0.5"}, FloatingIP: c.floatingIP}}})
				options := []cluster.NodeOption{cluster.Ready}
				if c.hasNodeIP {
					options = append(options, cluster.NodeIP(s.IP()))
				}
				w.start()
				w.register("a", options...)
				time.Sleep(time.Minute)

				w.configure(mistypedFilter)
				time.Sleep(10 * time.Second)
				assert.Contains(w, w.event("a", c.reason).Message, droppedByTheFilter(s))
				assert.InDelta(w, c.stuck, w.metric(stuckMetric, c.reason), 0)
				assert.True(w, cluster.IsInitialized(w.node("a")))

				require.NoError(w, w.api.Tracker().Delete(nodeResource, "", "a"))
				time.Sleep(20 * time.Second)
				assert.Zero(w, w.metric(stuckMetric, c.reason))
			})
		})
	}
}
