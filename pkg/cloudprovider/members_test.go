package cloudprovider

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// This file has what the tests of endpoints and of dead Nodes share.

const (
	ovnProvider = "lb-provider=ovn\n"
	// oneUpdate is enough for one write to Octavia, and the reads after it.
	oneUpdate = 2 * time.Second
)

var sliceResource = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")

// serveOnThree starts a controller, with some lines for [LoadBalancer], and node-0 to node-2 at 10.0.0.10 to .12.
func serveOnThree(t *testing.T, lines string, test func(w *world, servers []simcloud.Server)) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		w.configure("[LoadBalancer]\n" + lines)
		w.start()
		test(w, w.join(3))
	})
}

// placePods writes a Service's EndpointSlice. See cluster.NewEndpointSlice.
func (w *world) placePods(name string, pods ...string) {
	slice := cluster.NewEndpointSlice(w.service(name), pods...)
	err := w.api.Tracker().Update(sliceResource, slice, slice.Namespace)
	if apierrors.IsNotFound(err) {
		err = w.api.Tracker().Add(slice)
	}
	require.NoError(w, err)
	synctest.Wait()
}

// exposeLocal creates the Service web, with externalTrafficPolicy: Local and one pod on node-0.
func (w *world) exposeLocal(options ...option) {
	w.addService(cluster.NewService("web", append([]option{cluster.Local}, options...)...))
	w.placePods("web", "node-0")
	time.Sleep(settling)
}

// roles returns the members on a node port by the numbers of their Nodes, with the backups in brackets: "0 (1) (2)".
func (w *world) roles(nodePort int) string {
	synctest.Wait()
	var roles []string
	for _, m := range w.cloud.List("members") {
		if fmt.Sprint(m["protocol_port"]) != fmt.Sprint(nodePort) {
			continue
		}
		role := strings.TrimPrefix(simcloud.Text(m, "address"), "10.0.0.1")
		if m["backup"] == true {
			role = "(" + role + ")"
		}
		roles = append(roles, role)
	}
	slices.SortFunc(roles, func(a, b string) int { return strings.Compare(strings.Trim(a, "()"), strings.Trim(b, "()")) })
	return strings.Join(roles, " ")
}

// assertRolesAfter waits, and checks the members of port 80.
func (w *world) assertRolesAfter(wait time.Duration, want string) {
	w.Helper()
	time.Sleep(wait)
	assert.Equal(w, want, w.roles(30080), w.warnings("web"))
}

// callsDuring returns the requests that are not Nova's, whose polling never stops.
func (w *world) callsDuring(act func()) []simcloud.Request {
	before := len(w.cloud.Requests())
	act()
	return slices.DeleteFunc(w.cloud.Requests()[before:], func(r simcloud.Request) bool { return strings.Contains(r.Path, "/servers") })
}
