package integration

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func actionsIn(r report) (lines []string) {
	for _, one := range r.Resources {
		lines = append(lines, one.Action+" "+one.Kind)
	}
	return lines
}

func TestCleanupListsRefusesAndDeletes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const lines = managedGroups + "[Route]\nrouter-id=" + simcloud.RouterID + "\n"
	servers := w.serveAndStop(lines, "web")
	likely := w.cloud.Put("loadbalancers", simcloud.Object{"name": "kube_service_kubernetes_default_\x1b[2Jlikely"})
	args := []string{"cleanup", "--cloud-config", w.configure(lines), "--cluster-name", "kubernetes"}
	// It is given no cluster.
	cleanUp := func(wantCode int, more ...string) string {
		t.Helper()
		return operate(t, "", wantCode, append(args, more...)...)
	}

	writes := len(w.cloud.Writes())
	listed := cleanUp(0)
	t.Log(listed)
	assert.Regexp(t, `(?s)To delete:.*route +10.244.0.0/24 via .*floating IP +`+w.idOf("floatingips")+`.*Left:\n +load balancer +`+likely+` .*because only its name.*`+
		`warning +servers +--delete would be refused.*Nothing has changed`, listed)
	assert.Regexp(t, `failed +servers +nothing is deleted, since the cluster still has 2 servers: .*`+servers[0].ID, cleanUp(2, "--delete"))
	assert.Len(t, w.report(0, args...).Servers, 2)
	assert.Len(t, w.cloud.Writes(), writes)

	for _, s := range servers {
		w.cloud.Delete(s.ID)
	}
	mend := w.cloud.Inject(simcloud.Fault{Path: "loadbalancers", Method: http.MethodDelete, Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal})
	first := w.report(2, append(args, "--delete")...)
	assert.Equal(t, []string{
		"deleted route", "deleted route", "deleted floating IP", "delete load balancer", "leave load balancer", "delete security group", "deleted router tags",
	}, actionsIn(first))
	require.Len(t, first.Checks, 1)
	assert.Contains(t, first.Checks[0].Message, "refused by the test")

	mend()
	assert.Contains(t, cleanUp(0, "--delete"), "2 deleted, 0 still to delete, 1 left.")
	assert.Equal(t, map[string]int{"loadbalancers": 1}, simcloud.Leftovers(w.cloud))
	assert.Empty(t, simcloud.Routes(w.cloud.List("routers")[0]))
	assert.Regexp(t, `warning +cluster +no resource is tagged`, cleanUp(0, "--delete"))
}

func TestCleanupCanBeForced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.serveAndStop(managedGroups, "web")
	operate(t, "", 0, "cleanup", "--cloud-config", w.configure(managedGroups), "--cluster-name", "kubernetes", "--delete", "--force")
	assert.Empty(t, simcloud.Leftovers(w.cloud))
}

func TestCleanupDeletesInNoCloudUntilItMayInAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	edge := w.cloud.AddRegion("edge")
	clouds := map[string]*simcloud.Cloud{"default": w.cloud, "edge": edge}
	lines := simcloud.NamedConf(w.cloudURL, "edge")
	controller := w.start(lines, "--cloud-name=edge")
	servers := map[string]simcloud.Server{}
	for name, cloud := range clouds {
		servers[name] = cloud.Boot(simcloud.Server{Name: "in-" + name})
		w.Register("in-"+name, cluster.Ready)
		w.Node("in-"+name, cluster.IsInitialized)
		w.Expose(name, cluster.With("cloud", name), cluster.Ports(fmt.Sprint(80+len(servers))))
		w.Service(name)
	}
	controller.Stop(syscall.SIGKILL)
	args := []string{"cleanup", "--cloud-config", w.configure(lines), "--cloud-name=edge", "--cluster-name=kubernetes", "--delete"}
	countWrites := func() int { return len(w.cloud.Writes()) + len(edge.Writes()) }
	writes := countWrites()

	w.cloud.Delete(servers["default"].ID)
	refused := w.report(2, args...)
	require.Len(t, refused.Servers, 1)
	assert.Equal(t, servers["edge"].ID, refused.Servers[0].ID)
	assert.Equal(t, "edge", refused.Servers[0].Cloud)

	edge.Delete(servers["edge"].ID)
	mend := edge.Inject(simcloud.Fault{Status: http.StatusUnauthorized})
	assert.Contains(t, w.operate(1, args...), `the cloud "edge" does not work`)
	assert.Equal(t, writes, countWrites())

	mend()
	done := w.report(0, args...)
	deletedIn := map[string][]string{}
	for i, action := range actionsIn(done) {
		name := done.Resources[i].Cloud
		deletedIn[name] = append(deletedIn[name], action)
	}
	for name, cloud := range clouds {
		assert.Equal(t, []string{"deleted floating IP", "deleted load balancer"}, deletedIn[name], name)
		assert.Empty(t, simcloud.Leftovers(cloud), name)
	}
}

func TestCleanupRefusesWhatIsUnclear(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, id := range []string{"one", "two"} {
		w.cloud.Put("loadbalancers", simcloud.Object{"name": "kube_service_prod_default_web", "tags": []string{"openstack-ccm_cluster_" + id}})
	}
	for want, args := range map[string][]string{
		"--cluster-name is required":   {"--delete"},
		"give that variable's value":   {"--cluster-name=", "--delete"},
		"so give --cluster-id":         {"--cluster-name=prod", "--delete", "--force"},
		`is not named "test"`:          {"--cluster-name=test", "--cluster-id=one", "--delete"},
		"--cluster-id must be a UID":   {"--cluster-name=prod", "--cluster-id=one,two"},
		"--force does nothing":         {"--cluster-name=prod", "--force"},
		"--cluster-cidr must be":       {"--cluster-name=prod", "--cluster-cidr=pods"},
		"takes neither --force":        {"--cluster-name=prod", "--orphans", "--delete", "--force"},
		"in the kubeconfig has the ID": {"--cluster-name=prod", "--orphans", "--delete", "--cluster-id=one"},
	} {
		assert.Contains(t, w.operate(1, append([]string{"cleanup", "--cloud-config", w.configure("")}, args...)...), want)
	}
	assert.Contains(t, operate(t, "", 1, "cleanup", "--cloud-config", w.configure(""), "--cluster-name=prod", "--orphans"), "no cluster is configured")
	w.cloud.Inject(simcloud.Fault{Path: "listeners", Status: http.StatusForbidden, Body: simcloud.OctaviaRefusal})
	assert.Contains(t, w.operate(1, "cleanup", "--cloud-config", w.configure(""), "--cluster-name=prod", "--cluster-id=one", "--delete"), "403")
	assert.Empty(t, w.cloud.Writes())
}

func TestCleanupTakesOnlyOrphansFromAClusterThatRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const lines = managedGroups + "[Route]\nrouter-id=" + simcloud.RouterID + "\n"
	w.serveAndStop(lines, "alive", "forced", "restored")
	restoredID := cluster.LoadBalancerID(w.Service("restored"))
	for _, name := range []string{"forced", "restored"} {
		w.Change(name, func(s *v1.Service) { s.Finalizers = nil })
		w.Withdraw(name)
	}
	// It has another UID, and has yet to take its load balancer over. That still needs the old security group.
	w.Expose("restored", cluster.Ports("82"), cluster.With("load-balancer-id", restoredID), cluster.With("paused", "true"))
	likely := w.cloud.Put("loadbalancers", simcloud.Object{"name": "kube_service_kubernetes_default_likely"})

	config := w.configure(lines)
	var orphans, handled []string
	for _, o := range w.report(0, "plan", "--cloud-config", config, swapCIDR).Orphans {
		orphans = append(orphans, o.ID)
	}
	done := w.report(0, "cleanup", "--cloud-config", config, "--cluster-name=kubernetes", "--orphans", "--delete")
	for _, one := range done.Resources {
		handled = append(handled, one.ID)
	}
	assert.ElementsMatch(t, orphans, handled)
	assert.ElementsMatch(t, []string{"deleted floating IP", "deleted load balancer", "leave load balancer", "deleted security group", "leave security group"}, actionsIn(done))

	after := w.report(0, "plan", "--cloud-config", config, swapCIDR)
	assert.Empty(t, after.Changes, "what runs is whole")
	require.Len(t, after.Orphans, 2)
	assert.Equal(t, likely, after.Orphans[0].ID)
	assert.NotEmpty(t, simcloud.Describe(w.cloud, cluster.LoadBalancerID(w.Service("alive"))))
}
