package integration

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// exposeWithPod creates the Service web, under Local, on the Nodes a and b, with a pod on a.
func (w *world) exposeWithPod() {
	w.Register(w.boot("a").Name, cluster.Ready)
	w.Register(w.boot("b").Name, cluster.Ready)
	slice := cluster.NewEndpointSlice(w.Expose("web", cluster.Local), "a")
	_, err := w.Client.DiscoveryV1().EndpointSlices("default").Create(w.Context(), slice, metav1.CreateOptions{})
	require.NoError(w, err)
}

func (w *world) awaitMembers(names ...string) {
	w.Helper()
	var have []string
	err := cluster.Await(w.Context(), func(context.Context) (bool, error) {
		have = nil
		for _, m := range w.cloud.List("members") {
			have = append(have, simcloud.Text(m, "name"))
		}
		slices.Sort(have)
		return slices.Equal(names, have), nil
	})
	require.NoError(w, err, "the members are %v", have)
}

func TestUnderOCCMsRoleMembersFollowPodsOnceThePermissionIsGranted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Kubectl("", "apply", "--filename=testdata/occm-rbac.yaml")
	w.exposeWithPod()
	w.startAsAccount("")
	w.Service("web")
	w.awaitMembers("a", "b")
	assert.Contains(t, w.Event("web", "LoadBalancerEndpointsUnknown").Message, "endpointslices")
	config := w.configure("")
	assert.Regexp(t, `warning +permissions .*may not list endpointslices.*watch endpointslices`, w.operate(0, "doctor", "--cloud-config", config))

	changes := w.report(0, "plan", "--cloud-config", config).Changes
	require.Len(t, changes, 1)
	assert.True(t, strings.HasSuffix(changes[0].What, "1 made backup)"), changes[0].What)
	assert.False(t, changes[0].Disruptive)

	w.installManifest()
	w.awaitMembers("a", "b_backup")
	_, err := w.Client.DiscoveryV1().EndpointSlices("default").Update(t.Context(), cluster.NewEndpointSlice(w.Service("web"), "b"), metav1.UpdateOptions{})
	require.NoError(t, err)
	w.awaitMembers("a_backup", "b")
}
