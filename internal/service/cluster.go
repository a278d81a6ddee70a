package service

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
)

// key is one Service. A Service that is made again under the same name is another.
type key struct {
	namespace, name string
	uid             types.UID
}

func keyOf(service *v1.Service) key { return key{service.Namespace, service.Name, service.UID} }

// cluster is what the caches and the configuration hold now. It is the engine's loadbalancer.Cluster.
type cluster struct {
	name     string
	classes  classes
	clouds   *cloud.Set
	services corelisters.ServiceLister
	nodes    *eligibleNodes

	endpoints  *endpoints.Cache
	nodeHealth *nodeHealth
}

// newCluster leaves it to the caller to set endpoints.
func newCluster(name string, clouds *cloud.Set, nodes corelisters.NodeLister, services corelisters.ServiceLister) *cluster {
	return &cluster{
		name:       name,
		classes:    classesOf(clouds.Default().Config),
		clouds:     clouds,
		services:   services,
		nodes:      &eligibleNodes{lister: nodes, clouds: clouds},
		nodeHealth: &nodeHealth{clouds: clouds, nodes: nodes},
	}
}

// service returns nil if the Service is gone.
func (c *cluster) service(k key) *v1.Service {
	service, err := c.services.Services(k.namespace).Get(k.name)
	if err != nil || service.UID != k.uid {
		return nil
	}
	return service
}

func (c *cluster) allServices() []*v1.Service {
	all, _ := c.services.List(labels.Everything()) // A cache never fails.
	return all
}

func (c *cluster) HasService(uid string) bool {
	return slices.ContainsFunc(c.allServices(), func(s *v1.Service) bool { return string(s.UID) == uid })
}

func (c *cluster) OtherServices(scope *cloud.Scope, isWanted func(model.OtherService) bool) (found []model.OtherService) {
	areAllInternal := scope.Config.LoadBalancer.Internal
	for _, service := range c.allServices() {
		if !c.classes.mayUseOctavia(service) {
			continue
		}
		other := model.OtherService{
			Namespace:  service.Namespace,
			Name:       service.Name,
			UID:        string(service.UID),
			IsInternal: areAllInternal || service.Annotations[internalAnnotation] == "true",
		}
		if recorded := service.Annotations[addressAnnotation]; recorded != "" && len(recorded) <= maxValueLength {
			other.RecordedAddress = model.ParseIP(recorded)
		}
		other.LoadBalancerIP = askedIPOf(service)
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			if ip := model.ParseIP(ingress.IP); ip.Is4() {
				other.PublishedIP = ip
			}
		}
		// Two clouds can have the same addresses.
		if isWanted(other) && !c.isInAnotherCloud(service, scope) {
			found = append(found, other)
		}
	}
	return found
}

func (c *cluster) isInAnotherCloud(service *v1.Service, scope *cloud.Scope) bool {
	recorded := c.recordedCloud(service)
	return recorded != nil && !scope.IsSameCloud(recorded)
}

func (c *cluster) NodeNamesAndAddresses() sets.Set[string] {
	known := sets.New[string]()
	for _, node := range reconcile.AllNodes(c.nodes.lister) {
		known.Insert(node.Name)
		for _, address := range node.Status.Addresses {
			known.Insert(address.Address)
		}
	}
	return known
}
