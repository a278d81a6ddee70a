package outofservice

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestHowManyAreTooMany(t *testing.T) {
	for count, want := range map[downCount]bool{
		{down: 1, up: 0}: false, {down: 1, up: 1}: false, {down: 2, up: 3}: false, {down: 49, up: 51}: false,
		{down: 2, up: 0}: true, {down: 2, up: 2}: true, {down: 50, up: 50}: true,
	} {
		assert.Equal(t, want, count.isTooMany(), "%+v", count)
	}
}

func TestWhichNodesTheBreakerCounts(t *testing.T) {
	// Each case does something to six of the ten Nodes. The first Node's server is then stopped.
	for others, want := range map[string]Cause{
		"stopped silent":           CauseTooManyOff,
		"stopped":                  CauseTooManyOff,
		"stopping silent":          CauseTooManyOff,
		"stopped silent tainted":   CauseTooManyOff,
		"stopped silent earlier":   causeProvenOff,
		"stopped silent spared":    causeProvenOff,
		"stopped silent unmanaged": causeProvenOff,
		"stopped silent foreign":   causeProvenOff,
		"deleted silent":           causeProvenOff,
		"silent":                   causeProvenOff,
		"stopping":                 causeProvenOff,
	} {
		run(t, others, func(f *fixture) {
			f.readServers()
			for i := 1; i <= 6; i++ {
				for change := range strings.FieldsSeq(others) {
					f.change(i, change)
				}
			}
			if strings.Contains(others, "earlier") {
				time.Sleep(11 * time.Minute)
				cluster.NotReady(f.node)
			}
			// Only the first server has been read since.
			f.cloud.Stop(f.server.ID)
			time.Sleep(2 * time.Second)
			_, err := f.scope.Inventory.Show(f.ctx, f.server.ID)
			assert.NoError(f, err)
			assert.Equal(f, want, f.decide().Cause)
		})
	}
}

func TestTheBreakerCountsSilentNodesWhoseServersAreUnread(t *testing.T) {
	run(t, "", func(f *fixture) {
		for i := range 6 {
			f.change(i, "stopped")
			f.change(i, "silent")
		}
		time.Sleep(time.Minute) // The inventory starts after this, so its change feed has none of them.
		problem := f.expect(Hold, CauseTooManyOff).Problem
		assert.Contains(f, problem.Cause, "6 Nodes went off at once, and 4 are up")
	})
}

func (f *fixture) change(i int, what string) {
	id := f.servers[i].ID
	switch what {
	case "stopped":
		f.cloud.Stop(id)
	case "stopping":
		f.cloud.Update(id, func(s *simcloud.Server) { s.TaskState = "powering-off" })
	case "deleted":
		f.cloud.Delete(id)
	case "silent":
		cluster.NotReady(f.nodes[i])
	case "tainted":
		addTaint(f.nodes[i])
	case "spared":
		spare(f.nodes[i])
	case "foreign":
		f.nodes[i].Spec.ProviderID = "openstack://Elsewhere/" + id
	case "unmanaged":
		unmanaged(f.nodes[i])
	}
}
