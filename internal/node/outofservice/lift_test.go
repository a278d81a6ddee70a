package outofservice

import (
	"net/http"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestWhenTheTaintIsLifted(t *testing.T) {
	start := func(f *fixture) {
		f.cloud.Start(f.server.ID)
		f.readServers()
	}
	for name, c := range map[string]struct {
		stage  func(f *fixture)
		action Action
		cause  Cause
	}{
		"the server is still off": {func(*fixture) {}, Leave, causeServerStillOff},
		"the server boots":        {start, Leave, causeKubeletNotBack},
		"the Node is Ready":       {func(f *fixture) { cluster.Ready(f.node) }, Lift, causeNodeIsBack},
		"the setting is off":      {func(f *fixture) { f.configure("out-of-service=false") }, Lift, causeSettingDisabled},
		"the Node is spared":      {func(f *fixture) { spare(f.node) }, Lift, CauseSpared},
		"someone has taken the taint over": {func(f *fixture) {
			f.node.Spec.Taints[0].Value = "nodeshutdown"
			cluster.Ready(f.node)
		}, Leave, causeNotConcerned},
		"another controller's Node is down": {func(f *fixture) {
			f.configure("out-of-service=false")
			unmanaged(f.node)
		}, Leave, causeForeignNode},
		"another region's Node is down": {func(f *fixture) {
			f.configure("out-of-service=false")
			f.node.Spec.ProviderID = "openstack://Elsewhere/" + f.server.ID
		}, Leave, causeForeignNode},
		"a Node that has become unmanaged is Ready": {func(f *fixture) {
			unmanaged(f.node)
			cluster.Ready(f.node)
		}, Lift, causeNodeIsBack},
		"the kubelet has just said that it is not ready": {func(f *fixture) {
			start(f)
			cluster.Unwell(f.node)
			time.Sleep(119 * time.Second)
		}, Leave, causeKubeletNotReadyYet},
		"the kubelet has said so for two minutes": {func(f *fixture) {
			start(f)
			cluster.Unwell(f.node)
			time.Sleep(2 * time.Minute)
		}, Lift, causeNodeIsBack},
		"Kubernetes gives up on a kubelet that had said goodbye": {func(f *fixture) {
			start(f)
			cluster.NotReady(f.node)
		}, Leave, causeKubeletNotBack},
		"the Node was back, and is silent on a running server": {func(f *fixture) {
			start(f)
			cluster.Ready(f.node)
			cluster.NotReady(f.node)
		}, Lift, causeSilentAgain},
		"the Node was back, and its server is off again": {func(f *fixture) {
			cluster.Ready(f.node)
			cluster.NotReady(f.node)
		}, Leave, causeServerStillOff},
		"the same, after a restart": {func(f *fixture) {
			cluster.Ready(f.node)
			cluster.NotReady(f.node)
			f.configure("")
		}, Leave, causeServerStillOff},
		"the same, and Nova is down": {func(f *fixture) {
			cluster.Ready(f.node)
			cluster.NotReady(f.node)
			f.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
			f.configure("")
		}, Lift, causeSilentAgain},
		"the Node was back, and its server is suspended": {func(f *fixture) {
			cluster.Ready(f.node)
			cluster.NotReady(f.node)
			f.become("SUSPENDED", "", 4)
			f.readServers()
		}, Lift, causeSilentAgain},
		"the Node was never back, and Nova is down": {func(f *fixture) {
			f.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
			f.configure("")
		}, Leave, causeKubeletNotBack},
		"the setting is off, and the Node is back with a volume": {func(f *fixture) {
			f.configure("out-of-service=false")
			cluster.Ready(f.node)
			f.node.Status.VolumesAttached = []v1.AttachedVolume{{Name: "data"}}
		}, Lift, causeSettingDisabled},
		"another region's Node is Ready": {func(f *fixture) {
			f.node.Spec.ProviderID = "openstack://Elsewhere/" + f.server.ID
			cluster.Ready(f.node)
		}, Leave, causeForeignNode},
		"the kubelet has been back for two minutes, though Nova has the server as off": {func(f *fixture) {
			cluster.Unwell(f.node)
			time.Sleep(2 * time.Minute)
		}, Lift, causeNodeIsBack},
		"someone wrote our value by hand, for a server that shows as running": {func(f *fixture) {
			start(f)
			f.node.Spec.Taints[0].TimeAdded = nil
		}, Leave, causeKubeletNotBack},
		"the server boots, and its clock was ahead": {func(f *fixture) {
			start(f)
			f.node.Status.Conditions[0].LastHeartbeatTime.Time = time.Now().Add(time.Hour)
		}, Leave, causeKubeletNotBack},
	} {
		run(t, name, func(f *fixture) {
			f.cloud.Stop(f.server.ID)
			addTaint(f.node)
			f.readServers()
			c.stage(f)
			f.expect(c.action, c.cause)
		})
	}
}
