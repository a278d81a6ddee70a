package outofservice

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These are all that Nova has, and one of each that it may come to have.
var (
	statuses = strings.Fields(`ACTIVE BUILD DELETED ERROR HARD_REBOOT MIGRATING PASSWORD PAUSED REBOOT REBUILD RESCUE RESIZE REVERT_RESIZE
		SHELVED SHELVED_OFFLOADED SHUTOFF SOFT_DELETED SUSPENDED UNKNOWN VERIFY_RESIZE HIBERNATED`)
	taskStates = append(strings.Fields(`scheduling block_device_mapping networking spawning image_snapshot image_snapshot_pending
		image_pending_upload image_uploading image_backup updating_password resize_prep resize_migrating resize_migrated resize_finish
		resize_reverting resize_confirming rebooting reboot_pending reboot_started rebooting_hard reboot_pending_hard reboot_started_hard
		pausing unpausing suspending resuming powering-off powering-on rescuing unrescuing rebuilding rebuild_block_device_mapping
		rebuild_spawning migrating deleting soft-deleting restoring shelving shelving_image_pending_upload shelving_image_uploading
		shelving_offloading unshelving hibernating`), "")
	powerStates = []int{0, 1, 3, 4, 6, 7}
)

func (f *fixture) become(status, task string, power int) {
	f.cloud.Update(f.server.ID, func(s *simcloud.Server) {
		s.Status = status
		s.TaskState = task
		s.PowerState = &power
	})
}

func TestEveryStateOfAServerAgainstTheTaint(t *testing.T) {
	want := map[string][]int{"SHUTOFF": {4}, "SHELVED": powerStates, "SHELVED_OFFLOADED": powerStates}
	for _, status := range statuses {
		run(t, status, func(f *fixture) {
			var tainted []int
			for _, task := range taskStates {
				for _, power := range powerStates {
					// Polling has the server as off, so that it is the new read which decides.
					f.become("SHUTOFF", "", 4)
					time.Sleep(time.Second)
					_, _ = f.scope.Inventory.Show(f.ctx, f.server.ID)
					assert.NoError(f, f.scope.Inventory.CatchUp(f.ctx, time.Now()))
					f.become(status, task, power)
					if decision := f.decide(); decision.Action == Add {
						assert.Empty(f, task)
						tainted = append(tainted, power)
					} else {
						assert.Equal(f, CauseNotProven, decision.Cause, "task %q, power state %d", task, power)
					}
				}
			}
			assert.Equal(f, want[status], tainted, "the power states with which it is tainted")
		})
	}
}

func TestWhatKeepsTheTaintFromAStoppedServer(t *testing.T) {
	const otherProject = "[Global]\nusername=other\ntenant-name=other"
	for name, c := range map[string]struct {
		stage  func(f *fixture)
		action Action
		cause  Cause
	}{
		"nothing":                             {func(*fixture) {}, Add, causeProvenOff},
		"the kubelet's last word":             {func(f *fixture) { cluster.Unwell(f.node) }, Add, causeProvenOff},
		"a firmware UUID that is no server's": {func(f *fixture) { cluster.SystemUUID("4c4c4544-0000-1000-8000-000000000001")(f.node) }, Add, causeProvenOff},
		"an annotation that says false":       {func(f *fixture) { cluster.Annotation(sparingAnnotation, "False")(f.node) }, Add, causeProvenOff},
		"the setting":                         {func(f *fixture) { f.configure("out-of-service=false") }, Leave, causeNotConcerned},
		"a Node that is Ready":                {func(f *fixture) { cluster.Ready(f.node) }, Leave, causeNotConcerned},
		"an unmanaged Node":                   {func(f *fixture) { unmanaged(f.node) }, Leave, causeNotConcerned},
		"no provider ID":                      {func(f *fixture) { f.node.Spec.ProviderID = "" }, Leave, causeNotConcerned},
		"another region's provider ID":        {func(f *fixture) { f.node.Spec.ProviderID = "openstack://Elsewhere/" + f.server.ID }, Leave, causeNotConcerned},
		"a Node that is not initialized":      {func(f *fixture) { f.node.Spec.Taints = cluster.NewNode("").Spec.Taints }, Leave, causeNotConcerned},
		"someone else's taint":                {func(f *fixture) { cluster.OutOfService("nodeshutdown")(f.node) }, Leave, causeNotConcerned},
		"the annotation":                      {func(f *fixture) { spare(f.node) }, Hold, CauseSpared},
		"another project's view":              {func(f *fixture) { f.configure(otherProject) }, Hold, CauseNotProven},
		"an administrator's view of another project": {func(f *fixture) {
			f.cloud.Inject(simcloud.Fault{Path: "/servers/" + f.server.ID, Status: http.StatusOK, Body: fmt.Sprintf(
				`{"server": {"id": %q, "tenant_id": %q, "status": "SHUTOFF", "OS-EXT-STS:power_state": 4}}`, f.server.ID, simcloud.OtherProjectID)})
		}, Hold, CauseNotProven},
		"a kubelet that still reports": {func(f *fixture) {
			time.Sleep(2 * time.Minute)
			cluster.Unwell(f.node)
		}, Hold, CauseKubeletAlive},
		"a kubelet on another server": {func(f *fixture) {
			cluster.SystemUUID(f.cloud.Boot(simcloud.Server{Name: "clone"}).ID)(f.node)
		}, Hold, CauseServerReplaced},
		"a start that polling has yet to see": {func(f *fixture) {
			f.readServers()
			f.cloud.Start(f.server.ID)
		}, Hold, CauseNotProven},
		"a read by ID that fails": {func(f *fixture) {
			f.readServers()
			f.cloud.Inject(simcloud.Fault{Path: "/servers/" + f.server.ID, Status: http.StatusInternalServerError})
		}, Hold, CauseCloudError},
		"a list of changes that fails": {func(f *fixture) {
			f.readServers()
			time.Sleep(2 * time.Second)
			_, _ = f.scope.Inventory.Show(f.ctx, f.server.ID)
			f.cloud.Inject(simcloud.Fault{Path: "/servers/detail", Status: http.StatusInternalServerError})
		}, Hold, CauseCloudError},
	} {
		run(t, name, func(f *fixture) {
			f.cloud.Stop(f.server.ID)
			c.stage(f)
			f.expect(c.action, c.cause)
		})
	}
}

func TestAnAnswerThatComesLateIsNoProof(t *testing.T) {
	// slowly has the read by ID, which is the next request, take some time. The server is started once that has begun.
	slowly := func(f *fixture, delay time.Duration) {
		f.cloud.Stop(f.server.ID)
		f.readServers()
		assert.NoError(f, f.scope.Inventory.CatchUp(f.ctx, time.Now()))
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = delay })
		time.AfterFunc(time.Second, func() {
			f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 0 })
			f.cloud.Start(f.server.ID)
		})
	}
	run(t, "after 10 s", func(f *fixture) {
		slowly(f, 11*time.Second)
		f.expect(Hold, CauseCloudError)
	})
	run(t, "after a poll that shows the server running", func(f *fixture) {
		slowly(f, 9*time.Second)
		f.expect(Leave, causeReadOvertaken)
	})
}

func TestARunningServerIsRemarkedOnOnlyIfItsNodeIsSilent(t *testing.T) {
	run(t, "", func(f *fixture) {
		f.cloud.Update(f.server.ID, func(s *simcloud.Server) { s.TaskState = "powering-off" })
		problem := f.expect(Hold, CauseNotProven).Problem
		assert.Contains(f, problem.Cause, f.server.ID+` as ACTIVE, with power state 1 and the task "powering-off"`)
		spare(f.node)
		f.expect(Leave, causeNotConcerned)
		f.node.Annotations = nil
		cluster.Unwell(f.node)
		f.expect(Leave, causeNotConcerned)
	})
}
