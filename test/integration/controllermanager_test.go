//go:build scheduler

package integration

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/stateful"
)

// The rules for lifting the out-of-service taint rest on these facts. Our controller does not run.
func TestTheControllerManagerWithTheOutOfServiceTaintOnANodeThatIsReady(t *testing.T) {
	t.Parallel()
	// Longer than the 20 s between two rounds of the pod garbage collector.
	const aWhile = 25 * time.Second
	c := stateful.Start(cluster.ForTest(t))
	kubelet := c.Join("a", cluster.Untainted)
	pod := c.Pod(stateful.IsRunning)
	kubelet.KeepsMount.Store(true)
	taint := func() { c.Kubectl("", "taint", "node", "a", v1.TaintNodeOutOfService+"=nodeshutdown:NoExecute") }

	taint()
	c.Pod(func(p *v1.Pod) bool { return p.DeletionTimestamp != nil })
	time.Sleep(aWhile)
	assert.Equal(t, pod.UID, c.Pod(stateful.IsRunning).UID, "the pod is evicted, and its end is left to a kubelet that is Ready")

	c.Kubectl("", "cordon", "a")
	c.Kubectl("", "taint", "node", "a", v1.TaintNodeOutOfService+"-")
	assert.NotNil(t, c.Pod(stateful.IsRunning).DeletionTimestamp, "lifting the taint revives no pod")
	c.Kubectl("", "delete", "pod", stateful.PodName, "--force", "--wait=false")
	time.Sleep(5 * time.Second)
	assert.True(t, c.IsAttachedTo("a"), "without the taint, a volume stays attached until the kubelet has unmounted it")

	taint()
	require.NoError(t, cluster.Await(t.Context(), func(context.Context) (bool, error) { return !c.IsAttachedTo("a"), nil }),
		"with the taint, it is detached at once")
	assert.NotEmpty(t, c.Node("a").Status.VolumesInUse, "though the kubelet has it mounted")
}
