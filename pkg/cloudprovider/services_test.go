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
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type (
	object = simcloud.Object
	option = cluster.ServiceOption
)

var (
	serviceResource = v1.SchemeGroupVersion.WithResource("services")
	with            = cluster.With
)

const (
	managedGroups = "manage-security-groups=true\n"
	certificate   = "https://barbican.example.com/v1/secrets/good"
	// otherNamespace is the one beside default. No two Services of a test have the same name.
	otherNamespace = "tenant"
	// settling is enough for any change that meets no fault, and is less than the drift period.
	settling = 90 * time.Second
)

// serve starts a controller, with some lines for [LoadBalancer], and two Nodes at 10.0.0.10 and .11.
func serve(t *testing.T, lines string, test func(w *world)) {
	t.Helper()
	simulate(t, func(w *world) {
		w.cloud.Put("secrets", object{"id": "good"})
		w.configure("[LoadBalancer]\n" + lines)
		w.start()
		w.join(2)
		test(w)
	})
}

// both is the members of a port on those two Nodes.
func both(port string) string { return fmt.Sprintf("[10.0.0.10:%s 10.0.0.11:%[1]s]", port) }

func (w *world) addService(service *v1.Service) {
	if service.UID == "" {
		service.UID = uuid.NewUUID()
	}
	if service.CreationTimestamp.IsZero() {
		service.CreationTimestamp = metav1.NewTime(time.Now().Truncate(time.Second))
	}
	w.trace.Learn(service)
	require.NoError(w, w.api.Tracker().Add(service))
}

// expose creates a Service, and returns it once things have settled.
func (w *world) expose(name string, options ...option) *v1.Service {
	w.addService(cluster.NewService(name, options...))
	return w.settled(name)
}

func (w *world) service(name string) *v1.Service {
	w.Helper()
	synctest.Wait()
	obj, err := w.api.Tracker().Get(serviceResource, "default", name)
	if apierrors.IsNotFound(err) {
		obj, err = w.api.Tracker().Get(serviceResource, otherNamespace, name)
	}
	require.NoError(w, err)
	return obj.(*v1.Service)
}

func (w *world) settled(name string) *v1.Service {
	time.Sleep(settling)
	return w.service(name)
}

func (w *world) alter(name string, options ...option) {
	service := w.service(name)
	for _, option := range options {
		option(service)
	}
	w.trace.Learn(service)
	require.NoError(w, w.api.Tracker().Update(serviceResource, service, service.Namespace))
}

func (w *world) change(name string, options ...option) *v1.Service {
	w.alter(name, options...)
	return w.settled(name)
}

func inOtherNamespace(s *v1.Service) { s.Namespace = otherNamespace }

func deleting(s *v1.Service) { s.DeletionTimestamp = new(metav1.Now()) }

func clusterIP(s *v1.Service) {
	s.Spec.Type = v1.ServiceTypeClusterIP
	s.Status = v1.ServiceStatus{}
}

// withdraw deletes Services, as the API server would.
func (w *world) withdraw(names ...string) {
	w.Helper()
	w.endTraceIfShared(names)
	for _, name := range names {
		w.alter(name, deleting)
	}
	time.Sleep(settling)
	for _, name := range names {
		require.Empty(w, w.service(name).Finalizers, w.warnings(name))
		require.NoError(w, w.api.Tracker().Delete(serviceResource, w.service(name).Namespace, name))
	}
}

// endTraceIfShared comes before Services are deleted at once. Of two that share a
// load balancer, either may be the last to leave. TestSharing traces both orders.
func (w *world) endTraceIfShared(names []string) {
	var addresses []string
	for _, name := range names {
		address := cluster.Address(w.service(name))
		if address != "" && slices.Contains(addresses, address) {
			w.endTrace()
		}
		addresses = append(addresses, address)
	}
}

// warnings returns an object's Warning Events as text, without the framework's echoes.
func (w *world) warnings(name string) string {
	var lines []string
	for _, e := range w.events(name, "") {
		if e.Type == v1.EventTypeWarning && e.Reason != "SyncLoadBalancerFailed" {
			lines = append(lines, e.Reason+": "+e.Message)
		}
	}
	return strings.Join(lines, "\n")
}

func (w *world) assertServes(name string, lines ...string) {
	w.Helper()
	assert.Equal(w, lines, simcloud.Describe(w.cloud, cluster.LoadBalancerID(w.service(name))), w.warnings(name))
}

func (w *world) assertNothingLeft() {
	w.Helper()
	assert.Empty(w, simcloud.Leftovers(w.cloud))
}

func (w *world) only(table string) object {
	w.Helper()
	objects := w.cloud.List(table)
	require.Len(w, objects, 1, table)
	return objects[0]
}

func (w *world) byID(table, id string) object {
	w.Helper()
	objects := simcloud.Where(w.cloud, table, "id", id)
	require.Len(w, objects, 1, "%s %s", table, id)
	return objects[0]
}

func (w *world) ids(tables ...string) (ids []string) {
	for _, table := range tables {
		for _, o := range w.cloud.List(table) {
			ids = append(ids, simcloud.Text(o, "id"))
		}
	}
	slices.Sort(ids)
	return ids
}

// writesDuring returns the cloud's writes as "METHOD path".
func (w *world) writesDuring(act func()) (writes []string) {
	before := len(w.cloud.Writes())
	act()
	for _, r := range w.cloud.Writes()[before:] {
		writes = append(writes, r.Method+" "+r.Path)
	}
	return writes
}

// assertAtRest requires that neither a restart nor the drift checks find anything to do.
func (w *world) assertAtRest() {
	w.Helper()
	assert.Empty(w, w.writesDuring(func() {
		w.start()
		time.Sleep(6 * time.Minute)
	}))
}

// rules returns the rules of the managed security groups.
func (w *world) rules() (lines []string) {
	for _, r := range w.cloud.List("security-group-rules") {
		if w.byID("security-groups", simcloud.Text(r, "security_group_id"))["name"] != "default" {
			lines = append(lines, fmt.Sprint(r["direction"], " ", r["port_range_min"], "/", r["protocol"], " ", r["remote_ip_prefix"]))
		}
	}
	slices.Sort(lines)
	return lines
}

// grouped returns the first address of each port that has a security group.
func (w *world) grouped() (addresses []string) {
	for _, port := range w.cloud.List("ports") {
		if len(simcloud.Texts(port, "security_groups")) > 0 {
			addresses = append(addresses, simcloud.Texts(port, "fixed_ips", "ip_address")[0])
		}
	}
	return addresses
}

func (w *world) spareIP(address string) string {
	return w.cloud.Put("floatingips", object{"floating_ip_address": address, "floating_network_id": simcloud.PublicNetworkID})
}

func (w *world) floatingAddresses() (addresses []string) {
	for _, ip := range w.cloud.List("floatingips") {
		address := simcloud.Text(ip, "floating_ip_address")
		if ip["port_id"] == nil {
			address += " free"
		}
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	return addresses
}
