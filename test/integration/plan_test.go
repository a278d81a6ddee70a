package integration

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	swapConfig = occm.Config + "[Route]\nrouter-id=" + simcloud.RouterID + "\n"
	swapCIDR   = "--cluster-cidr=10.244.0.0/16"
)

// prepareSwap makes a cluster as OCCM left it, with some things left undone.
func (w *world) prepareSwap() {
	legacy := occm.Load()
	for _, service := range legacy.Services {
		// The API server chooses these, and OCCM named the group after the UID.
		recordedUID := string(service.UID)
		status := service.Status
		service.UID = ""
		service.Spec.ClusterIP = ""
		service.Spec.ClusterIPs = nil
		if service.Name == "web" {
			cluster.With("connection-limit", "600")(service)
			cluster.From("192.0.2.0/24")(service)
		}
		created, err := w.Client.CoreV1().Services("default").Create(w.Context(), service, metav1.CreateOptions{})
		require.NoError(w, err)
		created.Status = status
		_, err = w.Client.CoreV1().Services("default").UpdateStatus(w.Context(), created, metav1.UpdateOptions{})
		require.NoError(w, err)
		for _, group := range legacy.SecurityGroups {
			group["name"] = strings.Replace(simcloud.Text(group, "name"), recordedUID, string(created.UID), 1)
		}
	}
	legacy.Install(w.cloud)
	for _, node := range legacy.Nodes {
		w.Register(node.Name, cluster.Ready, func(n *v1.Node) {
			n.Labels = node.Labels
			n.Spec = node.Spec
			n.Status.Addresses = node.Status.Addresses
		})
	}
	w.Expose("new", cluster.Ports("81"), cluster.Local)

	serverOf := func(i int) string { return strings.TrimPrefix(legacy.Nodes[i].Spec.ProviderID, "openstack:///") }
	w.cloud.Update(serverOf(0), func(s *simcloud.Server) {
		s.Flavor = simcloud.Large
		s.AccessIPv4 = "198.51.100.7"
	})
	w.cloud.Set("routers", simcloud.RouterID, simcloud.Object{"routes": []simcloud.Object{
		{"destination": "10.244.1.0/24", "nexthop": "10.0.2.43"}, {"destination": "10.244.2.0/24", "nexthop": "10.0.2.99"},
	}})

	// These are in no pool, so the order in which the controller gets to things does not matter.
	excluded := cluster.Label(v1.LabelNodeExcludeBalancers, "true")
	dead := w.boot("dead")
	stopped := w.boot("stopped")
	w.Register(w.boot("joining").Name, excluded, cluster.Ready)
	for _, s := range []simcloud.Server{dead, stopped} {
		w.Register(s.Name, excluded, cluster.Untainted, cluster.ProviderID("openstack:///"+s.ID), cluster.InternalIPs(s.IP()))
	}
	w.cloud.Delete(dead.ID)
	w.cloud.Stop(stopped.ID)
}

// nodeChanges says, in the words of plan, how a Node differs from what it was.
func nodeChanges(before, after *v1.Node) (changes []string) {
	if after == nil {
		return []string{"delete the Node, whose server has been deleted"}
	}
	note := func(isTrue bool, format string, args ...any) {
		if isTrue {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	note(before.Spec.ProviderID != after.Spec.ProviderID, "set the provider ID to %s", after.Spec.ProviderID)
	for key, value := range after.Labels {
		note(before.Labels[key] == "", "add the label %s=%s", key, value)
		note(before.Labels[key] != "" && before.Labels[key] != value, "change the label %s from %s to %s", key, before.Labels[key], value)
	}
	note(cluster.IsWaiting(before) && !cluster.IsWaiting(after), "remove the taint node.cloudprovider.kubernetes.io/uninitialized")
	note(cluster.IsShutDown(after), "add the taint node.cloudprovider.kubernetes.io/shutdown")
	from := strings.Join(cluster.Addresses(before), ", ")
	to := strings.Join(cluster.Addresses(after), ", ")
	note(from != to, "change the addresses from [%s] to [%s]", from, to)
	return changes
}

var loggedStep = regexp.MustCompile(`"Changing (?:a load balancer" service="([^"]+)"|routes") step=("(?:[^"\\]|\\.)*")`)

func TestPlanPredictsWhatTheControllerDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.prepareSwap()
	planArgs := []string{"plan", "--cloud-config", w.configure(swapConfig), swapCIDR}
	var predicted, disruptive, done []string
	for _, c := range w.report(0, planArgs...).Changes {
		predicted = append(predicted, c.Object+": "+c.What)
		assert.NotEmpty(t, c.Values, c.What)
		for _, v := range c.Values {
			assert.NotEqual(t, v.Old, v.New, c.What)
		}
		if c.Disruptive {
			disruptive = append(disruptive, c.Object+": "+c.What)
		}
	}
	assert.ElementsMatch(t, []string{
		"dead: delete the Node, whose server has been deleted",
		"node-1: change the label beta.kubernetes.io/instance-type from m1.small to m1.large",
		"node-1: change the label node.kubernetes.io/instance-type from m1.small to m1.large",
		"default/web: set the connection limit, source ranges, tags of the listener on port 8080/TCP",
		"router: remove the route to 10.244.2.0/24 via 10.0.2.99",
	}, disruptive)

	nodes := func() map[string]*v1.Node {
		list, err := w.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		byName := map[string]*v1.Node{}
		for _, node := range list.Items {
			byName[node.Name] = &node
		}
		return byName
	}
	before := nodes()
	controller := w.start(swapConfig, swapCIDR, "--v=2")
	w.Service("new")
	w.AwaitDeletion("dead")
	w.Node("stopped", cluster.IsShutDown)
	var last string
	require.NoError(t, cluster.Await(t.Context(), func(context.Context) (bool, error) {
		last = w.operate(0, planArgs...)
		return last == "No changes. 0 failed, 0 warnings.\n", nil
	}), last)

	after := nodes()
	for name, node := range before {
		for _, change := range nodeChanges(node, after[name]) {
			done = append(done, name+": "+change)
		}
	}
	for _, match := range loggedStep.FindAllStringSubmatch(controller.Log(), -1) {
		step, err := strconv.Unquote(match[2])
		require.NoError(t, err)
		done = append(done, map[bool]string{true: "router", false: match[1]}[match[1] == ""]+": "+step)
	}
	assert.Greater(t, len(predicted), 60)
	assert.Equal(t, slices.Sorted(slices.Values(predicted)), slices.Sorted(slices.Values(done)))
}

func TestPlanRemovesTheRouteOfANodeThatItDeletes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// On a shared network, a next hop with no port proves nothing by itself.
	w.cloud.Set("networks", simcloud.PrivateNetworkID, simcloud.Object{"shared": true})
	dead := w.boot("dead")
	w.Register(dead.Name, cluster.Untainted, cluster.ProviderID("openstack:///"+dead.ID), cluster.InternalIPs(dead.IP()), cluster.PodCIDRs("10.244.1.0/24"))
	w.cloud.Set("routers", simcloud.RouterID, simcloud.Object{"routes": []simcloud.Object{{"destination": "10.244.1.0/24", "nexthop": dead.IP()}}})
	w.cloud.Delete(dead.ID)
	assert.Contains(t, w.operate(0, "plan", "--cloud-config", w.configure(swapConfig), swapCIDR), "! remove the route to 10.244.1.0/24")
}

func TestPlanListsOrphans(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	occm.Load().Install(w.cloud)
	w.Register(w.boot("a").Name)
	w.Expose("shares-plain", cluster.Ports("83"), cluster.With("load-balancer-id", "8ec4d419-eb70-4e4c-81ea-f60d6a00e72f"))
	w.Expose("alive", cluster.Ports("81"))
	w.Expose("forced", cluster.Ports("82"))
	w.cloud.Put("loadbalancers", simcloud.Object{"name": "kube_service_kubernetes_default_theirs", "tags": []string{"openstack-ccm_cluster_other"}})
	w.cloud.Put("loadbalancers", simcloud.Object{"name": "kube_service_kubernetes_2_default_theirs"})
	w.cloud.Put("floatingips", simcloud.Object{
		"floating_ip_address": "203.0.113.99", "port_id": "a server's", "description": "Floating IP for Kubernetes external service default/gone from cluster kubernetes",
	})
	controller := w.start(occm.Config)
	w.Service("alive")
	w.Service("shares-plain")
	forced := w.Service("forced")
	controller.Stop(syscall.SIGKILL)
	w.Change("forced", func(s *v1.Service) { s.Finalizers = nil })
	w.Withdraw("forced")

	var marked, named []string
	for _, o := range w.report(0, "plan", "--cloud-config", w.configure(occm.Config)).Orphans {
		if o.Marked {
			marked = append(marked, o.Kind+" "+o.Name)
		} else if o.Kind != "security group" {
			named = append(named, o.Kind+" "+o.Name)
		}
	}
	assert.Equal(t, []string{
		"load balancer kube_service_kubernetes_default_forced", "floating IP " + cluster.Address(forced), "security group lb-sg-" + string(forced.UID) + "-default-forced",
	}, marked)
	assert.ElementsMatch(t, []string{
		"load balancer kube_service_kubernetes_default_ingress", "load balancer kube_service_kubernetes_default_internal-dns", "load balancer kube_service_kubernetes_default_web",
		"floating IP 203.0.113.216", "floating IP 203.0.113.236",
	}, named, "plain's is still shared")
	assert.Contains(t, w.operate(0, "plan", "--cloud-config", w.configure(occm.Config)), "-default-web (by name only")
}

func TestPlanShowsWhatIsolationWouldRefuse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register(w.boot("a").Name)
	namesASubnet := cluster.With("subnet-id", simcloud.SubnetV4ID)
	w.Expose("plain")
	w.Expose("serving", cluster.Ports("81"), namesASubnet)
	controller := w.start("")
	w.Service("plain")
	w.Service("serving")
	controller.Stop(syscall.SIGKILL)
	w.Expose("new", cluster.Ports("82"), namesASubnet)

	assert.Empty(t, w.report(0, "plan", "--cloud-config", w.configure("")).Checks)

	isolated := w.report(2, "plan", "--cloud-config", w.configure("[LoadBalancer]\nisolate-namespaces=true"))
	assert.Empty(t, isolated.Changes, "what serves is not cut off")
	var found []string
	for _, check := range isolated.Checks {
		assert.Equal(t, "LoadBalancerNotAllowed", check.Reason)
		assert.Contains(t, check.Message, "subnet-id")
		found = append(found, check.Status+" "+check.Object)
	}
	assert.Equal(t, []string{"failed default/new", "warning default/serving"}, found)
}

func TestPlanShowsWhatItWouldOpenAndTheOldValues(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.serveAndStop("", "web")
	w.cloud.Set("listeners", w.idOf("listeners"), simcloud.Object{"allowed_cidrs": []string{"192.0.2.0/24", "198.51.100.7/32"}, "connection_limit": 5})

	changes := w.report(0, "plan", "--cloud-config", w.configure("")).Changes
	require.Len(t, changes, 1)
	assert.True(t, changes[0].Disruptive)
	assert.True(t, changes[0].OpensAccess)
	assert.Equal(t, "[{connection_limit 5 -1} {allowed_cidrs 192.0.2.0/24, 198.51.100.7/32 everyone}]", fmt.Sprint(changes[0].Values))
	assert.Regexp(t, `! set the .*, which opens access\n.*\n +allowed_cidrs: 192.0.2.0/24, 198.51.100.7/32 -> everyone\n`, w.operate(0, "plan", "--cloud-config", w.configure("")))
}

func TestPlanTakesThePodsArguments(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.prepareSwap()
	kinds := func(wantCode int, args ...string) (found []string) {
		pasted := []string{
			"plan", "/bin/openstack-cloud-controller-manager", "--v=2", "--cloud-config=/etc/config/cloud.conf", "--cluster_name=kubernetes", "--cloud-provider=openstack",
			"--use-service-account-credentials", "--bind-address", "127.0.0.1", "--leader-elect=false", "--feature-gates=Unknown=true", "--user-agent=ours", swapCIDR,
			"--cloud-config", w.configure(swapConfig),
		}
		for _, c := range w.report(wantCode, append(pasted, args...)...).Changes {
			found = append(found, c.Kind)
			if strings.HasPrefix(c.What, "delete the Node") {
				found = append(found, "deletion")
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	assert.Equal(t, []string{"Node", "Router", "Service", "deletion"}, kinds(0))
	assert.Equal(t, []string{"Service"}, kinds(0, "--controllers=service"))
	// The Node whose server is gone is then a failure, since nothing deletes it.
	assert.Equal(t, []string{"Node"}, kinds(2, "--controllers=*,-service,-cloud-node-lifecycle", "--configure-cloud-routes=false"))

	// Every flag in the controller's help is known, whatever is then said of its value.
	flags := regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(w.operate(0, "--help"), -1)
	require.Greater(t, len(flags), 60)
	for _, flag := range flags {
		if flag[1] != "--help" && flag[1] != "--version" {
			assert.NotContains(t, w.operate(1, "plan", flag[1]), "unknown flag")
		}
	}
	assert.Contains(t, w.operate(1, "plan", "--cloud-config", w.configure(""), "--controllers=servce"), `"servce", which is no controller`)
	assert.Contains(t, w.operate(1, "plan", "--cloud-config", w.configure(""), "--cluster-name=$(CLUSTER_NAME)"), "give that variable's value")
}
