package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const duplicateNode = "DuplicateNode"

func TestANodeThatReportsAnothersUUIDWaitsAndBothAreWarned(t *testing.T) {
	stage := func(w *world) (holder string) {
		w.start()
		s := w.join(1)[0]
		time.Sleep(12300 * time.Millisecond)
		w.register("clone", cluster.Ready, cluster.SystemUUID(s.ID))
		time.Sleep(time.Second)
		for name, other := range map[string]string{s.Name: "clone", "clone": s.Name} {
			event := w.event(name, duplicateNode)
			assert.Equal(w, v1.EventTypeWarning, event.Type)
			assert.Contains(w, event.Message, s.ID)
			assert.Contains(w, event.Message, `Node "`+other+`"`)
		}

		time.Sleep(time.Hour)
		require.True(w, cluster.IsWaiting(w.node("clone")))
		assert.Empty(w, w.node("clone").Spec.ProviderID)
		assert.Equal(w, []string{"Hostname clone"}, cluster.Addresses(w.node("clone")))
		assert.InDelta(w, 1, w.metric(stuckMetric, duplicateNode), 0)
		assert.Greater(w, w.event(s.Name, duplicateNode).Count, int32(1), "Events expire after an hour")
		return s.Name
	}
	t.Run("until the first falls silent", func(t *testing.T) {
		simulate(t, func(w *world) {
			w.edit(stage(w), cluster.NotReady)
			w.within(15*time.Second, "clone", cluster.IsInitialized)
			assert.Zero(w, w.metric(stuckMetric, duplicateNode))
		})
	})
	t.Run("until the second is deleted", func(t *testing.T) {
		simulate(t, func(w *world) {
			holder := stage(w)
			require.NoError(w, w.api.Tracker().Delete(nodeResource, "", "clone"))
			warnings := w.event(holder, duplicateNode).Count
			time.Sleep(time.Hour)
			assert.Equal(w, warnings, w.event(holder, duplicateNode).Count)
			assert.Zero(w, w.metric(stuckMetric, duplicateNode))
		})
	})
}

func TestOfNodesThatJoinTogetherWithOneUUIDOnlyOneGetsTheServer(t *testing.T) {
	for name, options := range map[string][]cluster.NodeOption{"with the taint": nil, "without it": {cluster.Untainted}} {
		// Any of the Nodes may get the server.
		simulateUntraced(t, func(w *world) {
			s := w.boot("vm")
			names := []string{"a", "b", "c"}
			for _, node := range names {
				w.register(node, append(options, cluster.Ready, cluster.SystemUUID(s.ID))...)
			}
			w.start()
			time.Sleep(20 * time.Minute)
			holders := 0
			for _, node := range names {
				assert.NotEmpty(w, w.events(node, duplicateNode), "%s: %s", name, node)
				if w.node(node).Spec.ProviderID != "" {
					holders++
				}
			}
			assert.Equal(w, 1, holders, name)
		})
	}
}

func TestNodesThatAlreadyShareAProviderIDAreWarnedAndLeftAsTheyAre(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		s := w.adopt("a")
		w.register("b", cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///"+s.ID), cluster.InternalIPs(s.IP()))
		w.start()
		time.Sleep(time.Minute)
		for _, name := range []string{"a", "b"} {
			assert.Len(w, w.events(name, duplicateNode), 1, name)
			assert.True(w, cluster.IsInitialized(w.node(name)), name)
			assert.True(w, onHostOf(s)(w.node(name)), name)
		}
	})
}
