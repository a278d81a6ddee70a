//go:build lab

package e2e

import (
	"flag"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
	"github.com/openstack-ccm/openstack-ccm/test/stateful"
)

var measuresRecovery = flag.Bool("measure-recovery", false, "give Kubernetes its default timeouts, and wait for all of them")

func TestLabAStatefulSetLeavesAStoppedServer(t *testing.T) {
	// Kubernetes evicts after 5 minutes, and would detach by force 6 minutes after that.
	var managerFlags []string
	waitWithoutSetting := 12 * time.Minute
	if !*measuresRecovery {
		managerFlags = []string{"--node-monitor-grace-period=20s"}
		waitWithoutSetting = 25 * time.Second
	}

	cloud := lab.Connect(t)
	c := stateful.Start(cluster.ForTest(t), managerFlags...)
	c.Kubectl("", "apply", "--filename=../../manifests/examples/out-of-service-rbac.yaml")
	configure := func(setting string) string {
		return c.Write("cloud.conf", cloud.CloudConf()+"\n[Nodes]\nout-of-service="+setting)
	}
	controller := c.RunController(cluster.ControllerOptions{CloudConfig: configure("true")})
	serverOf := map[string]string{}
	kubeletOf := map[string]*stateful.Kubelet{}
	for _, s := range cloud.Boot(servers.CreateOpts{Name: lab.Name("stateful"), Max: 2}) {
		serverOf[s.Name] = s.ID
		kubeletOf[s.Name] = c.Join(s.Name, cluster.SystemUUID(s.ID))
	}
	var started time.Time
	note := func(what string) { t.Logf("%6.1f s  %s", time.Since(started).Seconds(), what) }
	stop := func(name string) {
		started = time.Now()
		kubeletOf[name].IsOff.Store(true)
		cloud.Stop(serverOf[name])
		note("Nova shows the server as SHUTOFF")
		c.Node(name, cluster.IsSilent)
		note("Kubernetes has given up on the kubelet")
	}

	t.Log("With the setting, from the request to stop the server:")
	old := c.Pod(stateful.IsRunning)
	first := old.Spec.NodeName
	assert.True(t, c.IsAttachedTo(first))
	stop(first)
	c.Node(first, cluster.IsOutOfService)
	note("the Node has the taint")
	second := c.Pod(func(p *v1.Pod) bool { return p.UID != old.UID && p.Spec.NodeName != "" }).Spec.NodeName
	note("the replacement is scheduled")
	replacement := c.Pod(stateful.IsRunning)
	note("it has the volume")
	assert.NotEqual(t, first, second)
	assert.False(t, c.IsAttachedTo(first))
	assert.Contains(t, c.Event(first, "OutOfServiceTaintAdded").Message, "as SHUTOFF, with power state 4 and no task")

	t.Log("From the kubelet's return:")
	cloud.Start(serverOf[first])
	assert.True(t, cluster.IsOutOfService(c.Node(first)), "while it boots")
	started = time.Now()
	kubeletOf[first].IsOff.Store(false)
	c.Node(first, cluster.IsInService)
	note("the taint is lifted")
	back := c.Node(first, func(n *v1.Node) bool { return len(n.Spec.Taints) == 0 })
	assert.Empty(t, back.Status.VolumesAttached)
	assert.Contains(t, c.Event(first, "OutOfServiceTaintLifted").Message, "its old pods and attachments are gone")

	t.Log("Without the setting, from the request to stop the server:")
	configure("false")
	c.AwaitLog(controller, "Reloaded the cloud configuration")
	stop(second)
	time.Sleep(waitWithoutSetting)
	stuck := c.Pod(stateful.IsRunning)
	assert.Equal(t, replacement.UID, stuck.UID)
	assert.True(t, c.IsAttachedTo(second))
	assert.Equal(t, *measuresRecovery, stuck.DeletionTimestamp != nil, "it is Terminating")
	note("there is no replacement")
}
