package service

import (
	"net/netip"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// given is all that a Request and a Spec are built from. It starts as a Service on
// port 80, on a new amphora load balancer, with two Nodes.
type given struct {
	service *v1.Service
	config  *config.Config
	site    model.Site
	nodes   []model.Node
	traffic traffic
}

// change is one way in which a case differs from that.
type change func(*given)

func givenWith(changes ...change) *given {
	g := &given{
		service: &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid-web", Annotations: map[string]string{}},
			Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80, NodePort: 30080}}},
		},
		config: &config.Config{LoadBalancer: config.LoadBalancer{
			Method: "ROUND_ROBIN", MonitorDelay: 5 * time.Second, MonitorTimeout: 3 * time.Second, MonitorMaxRetries: 1, MonitorMaxRetriesDown: 3,
		}},
		site: model.Site{
			Version: 28, Families: []model.Family{model.IPv4}, IsCreatedByUs: true,
			MemberSubnet: model.Subnet{ID: "nodes", CIDR: netip.MustParsePrefix("10.0.0.0/24")},
		},
		nodes: []model.Node{node("a", "10.0.0.1"), node("b", "10.0.0.2")},
	}
	for _, apply := range changes {
		apply(g)
	}
	return g
}

func (g *given) settings() *settings { return readSettings(g.service, g.config) }

func (g *given) request() model.Request {
	request := buildRequest(g.service, g.settings(), ownerOf(g.service, "prod", "cluster-id"))
	request.Restrictions = restrictionsOf(request, g.settings(), g.config)
	return request
}

func (g *given) spec() model.Spec {
	return specBuilder{service: g.service, set: g.settings(), request: g.request(), site: g.site, traffic: g.traffic}.build(g.nodes)
}

func node(name string, addresses ...string) model.Node {
	return model.Node{Name: name, ServerID: "server-" + name, Addresses: ips(addresses...)}
}

func ips(texts ...string) []netip.Addr {
	var all []netip.Addr
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func reasonsOf(problems []*report.Problem) []report.Reason {
	var reasons []report.Reason
	for _, problem := range problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}

// annotated sets an annotation under our prefix.
func annotated(name, value string) change {
	return func(g *given) { g.service.Annotations[ownPrefix+name] = value }
}

func transport(protocol v1.Protocol) change {
	return func(g *given) { g.service.Spec.Ports[0].Protocol = protocol }
}

func version(v model.APIVersion) change { return func(g *given) { g.site.Version = v } }

func sourceRanges(cidrs ...string) change {
	return func(g *given) { g.service.Spec.LoadBalancerSourceRanges = cidrs }
}

func nodes(all ...model.Node) change { return func(g *given) { g.nodes = all } }

func onOVN(g *given)         { g.site.IsOVN = true }
func adopted(g *given)       { g.site.IsCreatedByUs = false }
func managedGroups(g *given) { g.config.LoadBalancer.ManageSecurityGroups = true }
func internal(g *given)      { g.service.Annotations[internalAnnotation] = "true" }
func twoVIPs(g *given)       { g.site.Families = []model.Family{model.IPv4, model.IPv6} }
func dualStack(g *given)     { g.service.Spec.IPFamilies = []v1.IPFamily{v1.IPv4Protocol, v1.IPv6Protocol} }

func local(g *given) {
	g.service.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal
	g.service.Spec.HealthCheckNodePort = 32000
}
