//go:build lab

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type object = simcloud.Object

var with = cluster.With

const managedGroups = "[LoadBalancer]\nmanage-security-groups=true"

func dualStack(server *envtest.APIServer) {
	server.Configure().Set("service-cluster-ip-range", "10.96.0.0/24,fd96::/112")
}

// members returns those of a node port, as simcloud.Describe lists them.
func (j *joined) members(port string) string {
	var endpoints []string
	for _, s := range j.servers {
		endpoints = append(endpoints, j.Node(s.Name).Status.Addresses[0].Address+":"+port)
	}
	slices.Sort(endpoints)
	return fmt.Sprint(endpoints)
}

// until polls slowly, since each look takes time from Octavia's one worker.
func (j *joined) until(what string, look func() (got, want string)) {
	j.Helper()
	var got, want string
	err := cluster.Await(j.Context(), func(context.Context) (bool, error) {
		time.Sleep(time.Second)
		got, want = look()
		return got == want, nil
	})
	require.NoError(j, err, "%s is\n%s\nand not\n%s", what, got, want)
}

func (j *joined) serves(name string, lines ...string) {
	j.Helper()
	j.until(name, func() (string, string) {
		return strings.Join(simcloud.Describe(j.cloud, cluster.LoadBalancerID(j.Service(name))), "\n"), strings.Join(lines, "\n")
	})
}

func (j *joined) publishes(name, prefix string) string {
	j.Helper()
	j.until("the address of "+name, func() (string, string) {
		address := cluster.Address(j.Service(name))
		return address[:min(len(address), len(prefix))], prefix
	})
	return cluster.Address(j.Service(name))
}

// assertRestartWritesNothing also proves that the lab shows back all that was written.
func (j *joined) assertRestartWritesNothing(lines string, services int) {
	j.Helper()
	j.until("the load balancers", func() (string, string) {
		return fmt.Sprint(len(simcloud.Where(j.cloud, "loadbalancers", "provisioning_status", "ACTIVE"))), fmt.Sprint(len(j.cloud.List("loadbalancers")))
	})
	j.restart(lines)
	j.until("the passes", func() (string, string) {
		return fmt.Sprint(strings.Count(j.controller.Log(), `reason="EnsuredLoadBalancer"`) >= services), "true"
	})
	assert.NotContains(j, j.controller.Log(), "Changing a load balancer")
}

func TestLabLoadBalancerChangesSharingAndDrift(t *testing.T) {
	j := join(t, 2, dualStack)
	before := simcloud.Leftovers(j.cloud)
	j.restart(managedGroups)
	j.Expose("web", cluster.Ports("80", "53/UDP"), cluster.Local, cluster.From("192.0.2.0/24"))
	j.Expose("dual", cluster.Families(v1.IPv4Protocol, v1.IPv6Protocol), cluster.Ports("90"))
	address := j.publishes("web", "203.0.113.")
	j.serves("web", "53 UDP>UDP "+j.members("30053/32000")+" HTTP from 192.0.2.0/24", "80 TCP>TCP "+j.members("30080/32000")+" HTTP from 192.0.2.0/24")
	assert.Regexp(t, `^203\.0\.113\.\d+,2001:db8:1:`, cluster.Address(j.Service("dual")))
	j.assertRestartWritesNothing(managedGroups, 2)
	j.Withdraw("dual")

	t.Log("Each kind of change")
	j.Change("web", cluster.Ports("80"), cluster.From(), cluster.Sticky, with("proxy-protocol", "v2"), with("timeout-client-data", "1000"), with("health-monitor-delay", "9"))
	j.serves("web", "80 TCP>PROXYV2 "+j.members("30080/32000")+" HTTP sticky")
	j.Change("web", with("default-tls-container-ref", j.cloud.StoreSecret([]byte("not a certificate"))))
	assert.Contains(t, j.Event("web", "LoadBalancerRequestRefused").Message, "default-tls-container-ref")
	j.serves("web", "80 TCP>PROXYV2 "+j.members("30080/32000")+" HTTP sticky")
	j.Change("web", cluster.Without("proxy-protocol"), with("default-tls-container-ref", j.cloud.StoreCertificate()), with("x-forwarded-for", "true"))
	j.serves("web", "80 TERMINATED_HTTPS>HTTP "+j.members("30080/32000")+" HTTP sticky xff")
	j.Change("web", cluster.Without("x-forwarded-for"), with("lb-method", "LEAST_CONNECTIONS"), func(s *v1.Service) {
		s.Spec.SessionAffinity = v1.ServiceAffinityNone
		s.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyCluster
		s.Spec.HealthCheckNodePort = 0
	})
	web := "80 TERMINATED_HTTPS>HTTP " + j.members("30080") + " LEAST_CONNECTIONS"
	j.serves("web", web)
	assert.Equal(t, address, cluster.Address(j.Service("web")))
	j.Change("web", cluster.Internal)
	j.publishes("web", "10.0.")
	spare := j.cloud.Send(http.MethodPost, "floatingips", object{"floatingip": object{"floating_network_id": lab.Setting(t, "PUBLIC_NETWORK_ID")}})["floatingip"].(object)
	j.Change("web", with(cluster.InternalAnnotation, "false"), cluster.At(simcloud.Text(spare, "floating_ip_address")))
	address = j.publishes("web", simcloud.Text(spare, "floating_ip_address"))

	t.Log("Sharing, and drift")
	j.Expose("second", with("load-balancer-id", cluster.LoadBalancerID(j.Service("web"))), cluster.Ports("81"))
	j.publishes("second", address)
	j.assertRestartWritesNothing(managedGroups, 2)
	j.controller.Stop(syscall.SIGTERM)
	j.cloud.Send(http.MethodDelete, "pools/"+simcloud.Text(j.cloud.List("pools")[0], "id"), nil)
	j.cloud.Send(http.MethodPut, "floatingips/"+simcloud.Text(spare, "id"), object{"floatingip": object{"port_id": nil}})
	j.restart(managedGroups)
	j.serves("web", web, "81 TCP>TCP "+j.members("30081"))
	j.until("the floating IP's port", func() (string, string) {
		return simcloud.Text(simcloud.Where(j.cloud, "floatingips", "id", spare["id"])[0], "port_id"), simcloud.Text(j.cloud.List("loadbalancers")[0], "vip_port_id")
	})

	j.Withdraw("web")
	j.serves("second", "81 TCP>TCP "+j.members("30081"))
	j.Withdraw("second")
	j.cloud.Send(http.MethodDelete, "floatingips/"+simcloud.Text(spare, "id"), nil)
	assert.Equal(t, before, simcloud.Leftovers(j.cloud))
}

// leave makes on the lab what OCCM left for the Service "web", under another
// name if one is given, and gives the Service its address.
func (j *joined) leave(service *v1.Service, inTreeName string) (id, address string) {
	legacy := occm.Load()
	pick := func(objects []object, fields ...string) object {
		picked := object{}
		o := objects[slices.IndexFunc(objects, func(o object) bool { return strings.HasSuffix(fmt.Sprint(o["name"]), "_web") })]
		for _, field := range fields {
			picked[field] = o[field]
		}
		if inTreeName != "" {
			picked["name"] = strings.Replace(fmt.Sprint(o["name"]), "kube_service_kubernetes_default_web", inTreeName, 1)
			delete(picked, "tags")
		}
		return picked
	}
	lb := pick(legacy.LoadBalancers, "name", "description", "tags")
	pool := pick(legacy.Pools, "name", "protocol", "lb_algorithm")
	listener := pick(legacy.Listeners, "name", "tags", "protocol", "insert_headers", "connection_limit", "allowed_cidrs")
	pool["members"] = []object{{
		"name": j.servers[0].Name, "address": j.Node(j.servers[0].Name).Status.Addresses[0].Address, "protocol_port": service.Spec.Ports[0].NodePort,
	}}
	listener["protocol_port"] = service.Spec.Ports[0].Port
	listener["default_pool"] = pool
	lb["vip_subnet_id"] = lab.Setting(j.T.T, "SUBNET_V4_ID")
	lb["listeners"] = []object{listener}
	lb = j.cloud.Send(http.MethodPost, "loadbalancers", object{"loadbalancer": lb})["loadbalancer"].(object)

	ip := object{"floating_network_id": lab.Setting(j.T.T, "PUBLIC_NETWORK_ID"), "port_id": lb["vip_port_id"]}
	if inTreeName == "" {
		ip["description"] = legacy.FloatingIPs[0]["description"]
	}
	address = simcloud.Text(j.cloud.Send(http.MethodPost, "floatingips", object{"floatingip": ip})["floatingip"].(object), "floating_ip_address")
	service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: address}}
	_, err := j.Client.CoreV1().Services("default").UpdateStatus(j.Context(), service, metav1.UpdateOptions{})
	require.NoError(j, err)
	return simcloud.Text(lb, "id"), address
}

// openNodePorts adds the rule that an operator must, if the controller does not manage security groups.
func (j *joined) openNodePorts() (closePorts func()) {
	port := simcloud.Where(j.cloud, "ports", "device_id", j.servers[0].ID)[0]
	created := j.cloud.Send(http.MethodPost, "security-group-rules", object{"security_group_rule": object{
		"security_group_id": simcloud.Texts(port, "security_groups")[0],
		"direction":         "ingress", "protocol": "tcp", "port_range_min": 30000, "port_range_max": 32767,
	}})
	return func() {
		j.cloud.Send(http.MethodDelete, "security-group-rules/"+simcloud.Text(created["security_group_rule"].(object), "id"), nil)
	}
}

func TestLabAdoptionBesideAClusterOfTheSameName(t *testing.T) {
	j := join(t, 1)
	before := simcloud.Leftovers(j.cloud)
	j.controller.Stop(syscall.SIGTERM)
	asOCCMHadIt := []cluster.ServiceOption{with("x-forwarded-for", "true"), with("connection-limit", "500")}
	ids := map[string]string{}
	addresses := map[string]string{}
	ids["web"], addresses["web"] = j.leave(j.Expose("web", asOCCMHadIt...), "")
	old := j.Expose("old", append(asOCCMHadIt, cluster.Ports("81"))...)
	ids["old"], addresses["old"] = j.leave(old, ("a" + strings.ReplaceAll(string(old.UID), "-", ""))[:32])
	parts := func() (ids []any) {
		for _, o := range slices.Concat(j.cloud.List("listeners"), j.cloud.List("pools"), j.cloud.List("members")) {
			ids = append(ids, o["id"])
		}
		return ids
	}
	inherited := parts()

	t.Log("Another cluster's Service of the same name comes and goes")
	other := join(t, 1)
	other.Expose("web")
	assert.NotEqual(t, ids["web"], cluster.LoadBalancerID(other.Service("web")))
	other.Event("web", "LoadBalancerNotOurs")

	j.until("the count of active load balancers", func() (string, string) {
		return fmt.Sprint(len(simcloud.Where(j.cloud, "loadbalancers", "provisioning_status", "ACTIVE"))), "3"
	})
	assert.Regexp(t, `mark load balancer `+ids["web"]+`(.|\n)*, 0 disruptive`, j.plan())
	j.restart("")
	for name, id := range ids {
		j.until("the ID of "+name, func() (string, string) { return cluster.LoadBalancerID(j.Service(name)), id })
		assert.Equal(t, addresses[name], cluster.Address(j.Service(name)))
	}
	other.Withdraw("web")
	assert.ElementsMatch(t, inherited, parts())
	j.assertRestartWritesNothing("", 2)
	assert.Contains(t, j.plan(), "No changes")
	closePorts := j.openNodePorts()
	defer closePorts()
	diagnosis, _, code, err := cluster.Operate(j.Kubeconfig, "doctor", "--cloud-config", j.configure(""))
	require.NoError(t, err)
	assert.Zero(t, code, diagnosis)
	assert.Regexp(t, `ok +roles .*load-balancer_member(.|\n)*Octavia answers, at version 2.26\nok +router`, diagnosis)

	j.restart("[LoadBalancer]\ncascade-delete=false")
	j.Withdraw("web", "old")
	assert.Equal(t, before, simcloud.Leftovers(j.cloud))
}
