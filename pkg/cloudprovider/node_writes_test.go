package cloudprovider

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	nodeWriteRefused = "KubernetesWriteRefused"
	nodePolicyDenial = "ValidatingAdmissionPolicy 'frozen-nodes' denied request"
)

// nodePolicy is an admission policy that refuses some writes to the Node "a" while it is enforced.
type nodePolicy struct {
	isEnforced atomic.Bool
	refusals   atomic.Int64
}

// newNodePolicy takes the writes as "update", "patch", "patch status" or "delete". Call it before start.
func (w *world) newNodePolicy(writes ...string) *nodePolicy {
	policy := &nodePolicy{}
	w.api.PrependReactor("*", "nodes", func(action k8stesting.Action) (bool, runtime.Object, error) {
		var name string
		switch action := action.(type) {
		case k8stesting.PatchAction:
			name = action.GetName()
		case k8stesting.DeleteAction:
			name = action.GetName()
		case k8stesting.UpdateAction:
			name = action.GetObject().(*v1.Node).Name
		}
		write := action.GetVerb()
		if action.GetSubresource() != "" {
			write += " " + action.GetSubresource()
		}
		if name != "a" || !policy.isEnforced.Load() || !slices.Contains(writes, write) {
			return false, nil, nil
		}
		policy.refusals.Add(1)
		return true, nil, apierrors.NewForbidden(nodeResource.GroupResource(), name, errors.New(nodePolicyDenial))
	})
	return policy
}

// refusedNodeWrite is a write that the Node "a" comes to need, and that a policy refuses.
type refusedNodeWrite struct {
	name   string
	writes []string
	// message starts the Event, and gauge counts the Node.
	message, gauge string
	// stage enforces the policy and makes the write necessary. It returns the condition that the write brings about.
	stage func(*world, *nodePolicy) func(*v1.Node) bool
}

func refusedNodeWrites() []refusedNodeWrite {
	joins := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		policy.isEnforced.Store(true)
		w.register(w.boot("a").Name, cluster.Ready)
		return cluster.IsInitialized
	}
	waitsForItsServer := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		w.register("a", cluster.Ready)
		time.Sleep(25 * time.Minute) // The framework's back-off reaches 1,000 s.
		policy.isEnforced.Store(true)
		w.boot("a")
		return cluster.IsInitialized
	}
	joinFirst := func(w *world, policy *nodePolicy) simcloud.Server {
		server := w.boot("a")
		w.register("a", cluster.Ready)
		time.Sleep(time.Minute)
		require.True(w, cluster.IsInitialized(w.node("a")))
		policy.isEnforced.Store(true)
		return server
	}
	migrates := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		return onHostOf(w.cloud.Migrate(joinFirst(w, policy).ID, "compute2", "az1"))
	}
	getsAFloatingIP := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		w.cloud.Rewire(joinFirst(w, policy).ID, func(ports []simcloud.Port) []simcloud.Port {
			ports[0].FloatingIP = "203.0.113.9"
			return ports
		})
		time.Sleep(refreshPeriod - time.Minute)
		return func(node *v1.Node) bool { return slices.Contains(cluster.Addresses(node), "ExternalIP 203.0.113.9") }
	}
	isStopped := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		w.cloud.Stop(joinFirst(w, policy).ID)
		w.edit("a", cluster.NotReady)
		return cluster.IsShutDown
	}
	isStartedAgain := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		isStopped(w, &nodePolicy{})
		w.within(20*time.Second, "a", cluster.IsShutDown)
		policy.isEnforced.Store(true)
		w.edit("a", cluster.Ready)
		return func(node *v1.Node) bool { return !cluster.IsShutDown(node) }
	}
	losesItsServer := func(w *world, policy *nodePolicy) func(*v1.Node) bool {
		w.cloud.Delete(joinFirst(w, policy).ID)
		w.edit("a", cluster.NotReady)
		return isDeleted
	}
	return []refusedNodeWrite{
		{"the initializing update", []string{"update"}, "Cannot initialize the Node", stuckMetric, joins},
		{"every write to a new Node", []string{"update", "patch", "patch status"}, "Cannot initialize the Node", stuckMetric, joins},
		{"every write to a Node that waited", []string{"update", "patch", "patch status"}, "Cannot initialize the Node", stuckMetric, waitsForItsServer},
		{"the label patch", []string{"patch"}, "Cannot write the Node's labels", wrongMetric, migrates},
		{"the first addresses", []string{"patch status"}, "Cannot write the Node's addresses", stuckMetric, joins},
		{"a refreshed address", []string{"patch status"}, "Cannot write the Node's addresses", stuckMetric, getsAFloatingIP},
		{"the shutdown taint", []string{"patch"}, "Cannot add or remove the Node's shutdown taint", stuckMetric, isStopped},
		{"the removal of the shutdown taint", []string{"patch"}, "Cannot add or remove the Node's shutdown taint", stuckMetric, isStartedAgain},
		{"the deletion", []string{"delete"}, "Cannot delete the Node", withheldMetric, losesItsServer},
	}
}

func TestARefusedNodeWriteSaysWhyAndIsMadeWithin15SecondsOfBeingAllowed(t *testing.T) {
	for _, c := range refusedNodeWrites() {
		t.Run(c.name, func(t *testing.T) {
			simulate(t, func(w *world) {
				policy := w.newNodePolicy(c.writes...)
				w.start()
				isWritten := c.stage(w, policy)
				time.Sleep(25 * time.Minute)

				require.False(w, isWritten(w.node("a")))
				event := w.event("a", nodeWriteRefused)
				assert.Equal(w, v1.EventTypeWarning, event.Type)
				assert.Regexp(w, "^"+c.message+": .*"+nodePolicyDenial+`.*\. [A-Z].+\.$`, event.Message)
				assert.EqualValues(w, 3, event.Count, "it is repeated every 10 minutes")
				assert.InDelta(w, 1, w.metric(c.gauge, nodeWriteRefused), 0)

				// The worst time to allow the write is just after a refusal.
				refusals := policy.refusals.Load()
				w.within(15*time.Second, "a", func(*v1.Node) bool { return policy.refusals.Load() > refusals })
				policy.isEnforced.Store(false)
				w.within(15*time.Second, "a", isWritten)
				time.Sleep(time.Second)
				assert.Zero(w, w.metric(c.gauge, nodeWriteRefused))
			})
		})
	}
}

func TestARefusedNodeWriteBacksOffThoughTheNodeKeepsChanging(t *testing.T) {
	for _, c := range refusedNodeWrites() {
		t.Run(c.name, func(t *testing.T) {
			// An edit can fall on the same instant as a retry, and either may come first.
			simulateUntraced(t, func(w *world) {
				policy := w.newNodePolicy(c.writes...)
				w.start()
				isWritten := c.stage(w, policy)
				time.Sleep(time.Minute)

				synctest.Wait()
				before := policy.refusals.Load()
				for i := range 120 {
					w.edit("a", cluster.Annotation("example.com/tick", fmt.Sprint(i)))
					time.Sleep(time.Second)
				}
				synctest.Wait()
				assert.InDelta(w, 11, policy.refusals.Load()-before, 1, "one try every 10 to 12 s")
				policy.isEnforced.Store(false)
				w.within(15*time.Second, "a", isWritten)
			})
		})
	}
}

func TestARefusedNodeHoldsUpNoOtherAndLeavesTheGaugeWhenDeleted(t *testing.T) {
	for _, c := range refusedNodeWrites() {
		t.Run(c.name, func(t *testing.T) {
			simulate(t, func(w *world) {
				policy := w.newNodePolicy(c.writes...)
				w.start()
				c.stage(w, policy)
				time.Sleep(time.Minute)
				w.register(w.boot("b").Name)
				w.within(2*time.Second, "b", cluster.IsInitialized)
				require.InDelta(w, 1, w.metric(c.gauge, nodeWriteRefused), 0)

				require.NoError(w, w.api.Tracker().Delete(nodeResource, "", "a"))
				time.Sleep(15 * time.Second)
				assert.Zero(w, w.metric(c.gauge, nodeWriteRefused))
			})
		})
	}
}

func TestARefusalEndsOnceThereIsNothingToWrite(t *testing.T) {
	t.Run("the server of a waiting Node is deleted", func(t *testing.T) {
		simulate(t, func(w *world) {
			w.newNodePolicy("update").isEnforced.Store(true)
			w.start()
			server := w.boot("a")
			w.register("a")
			time.Sleep(time.Minute)
			require.InDelta(w, 1, w.metric(stuckMetric, nodeWriteRefused), 0)

			w.cloud.Delete(server.ID)
			time.Sleep(20 * time.Second)
			assert.Zero(w, w.metric(stuckMetric, nodeWriteRefused))
			assert.InDelta(w, 1, w.metric(stuckMetric, "ServerNotFound"), 0)
		})
	})
	t.Run("the server moves back", func(t *testing.T) {
		simulate(t, func(w *world) {
			policy := w.newNodePolicy("patch")
			server := w.adopt("a")
			w.start()
			w.within(5*time.Second, "a", onHostOf(server))
			policy.isEnforced.Store(true)
			w.cloud.Migrate(server.ID, "compute2", server.Zone)
			time.Sleep(time.Minute)
			require.InDelta(w, 1, w.metric(wrongMetric, nodeWriteRefused), 0)

			w.cloud.Migrate(server.ID, server.Host, server.Zone)
			time.Sleep(15 * time.Second)
			assert.Zero(w, w.metric(wrongMetric, nodeWriteRefused))
		})
	})
	t.Run("the Node of a stopped server is Ready again", func(t *testing.T) {
		simulate(t, func(w *world) {
			policy := w.newNodePolicy("patch")
			server := w.adopt("a")
			w.start()
			w.within(5*time.Second, "a", onHostOf(server))
			policy.isEnforced.Store(true)
			w.cloud.Stop(server.ID)
			w.edit("a", cluster.NotReady)
			time.Sleep(time.Minute)
			require.InDelta(w, 1, w.metric(stuckMetric, nodeWriteRefused), 0)

			w.edit("a", cluster.Ready)
			time.Sleep(2 * time.Second)
			assert.Zero(w, w.metric(stuckMetric, nodeWriteRefused))
		})
	})
	t.Run("the Node of a deleted server is protected", func(t *testing.T) {
		simulate(t, func(w *world) {
			w.newNodePolicy("delete").isEnforced.Store(true)
			server := w.adopt("a")
			w.start()
			w.within(5*time.Second, "a", onHostOf(server))
			w.cloud.Delete(server.ID)
			w.edit("a", cluster.NotReady)
			time.Sleep(time.Minute)
			require.InDelta(w, 1, w.metric(withheldMetric, nodeWriteRefused), 0)

			w.edit("a", cluster.Annotation("node.openstack.org/prevent-deletion", "true"))
			time.Sleep(2 * time.Second)
			assert.Zero(w, w.metric(withheldMetric, nodeWriteRefused))
			assert.InDelta(w, 1, w.metric(withheldMetric, "Protected"), 0)
		})
	})
	t.Run("someone else writes the addresses", func(t *testing.T) {
		simulate(t, func(w *world) {
			w.newNodePolicy("patch status").isEnforced.Store(true)
			w.start()
			server := w.boot("a")
			w.register("a")
			time.Sleep(time.Minute)
			require.InDelta(w, 1, w.metric(stuckMetric, nodeWriteRefused), 0)

			w.edit("a", cluster.InternalIPs(server.IP()))
			time.Sleep(15 * time.Second)
			assert.Zero(w, w.metric(stuckMetric, nodeWriteRefused))
		})
	})
}
