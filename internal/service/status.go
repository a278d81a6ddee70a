package service

import (
	"net/netip"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// outcome is what a pass that worked has to write to the Service.
type outcome struct {
	// askedID is the annotation load-balancer-id as the pass read it.
	askedID        string
	loadBalancerID string
	address        netip.Addr
	status         v1.LoadBalancerStatus
}

func outcomeOf(result loadbalancer.Result, set *settings) *outcome {
	return &outcome{
		askedID:        set.loadBalancerID,
		loadBalancerID: result.LoadBalancerID,
		address:        result.Addresses[0],
		status:         statusOf(result.Addresses, set),
	}
}

func statusOf(addresses []netip.Addr, set *settings) v1.LoadBalancerStatus {
	hostname := set.hostname
	if hostname == "" && set.hasProxyPort() && set.EnableIngressHostname && addresses[0].Is4() {
		hostname = addresses[0].String() + "." + set.IngressHostnameSuffix
	}
	if hostname != "" {
		return v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: hostname}}}
	}

	mode := v1.LoadBalancerIPModeVIP
	if set.hasProxyPort() {
		// This keeps kube-proxy from taking pods' traffic straight to the backend, with no PROXY header.
		mode = v1.LoadBalancerIPModeProxy
	}
	var status v1.LoadBalancerStatus
	for _, address := range addresses {
		status.Ingress = append(status.Ingress, v1.LoadBalancerIngress{IP: address.String(), IPMode: &mode})
	}
	return status
}

// appliesTo is false if the Service has since been pointed at another load balancer.
func (o *outcome) appliesTo(service *v1.Service) bool {
	id := service.Annotations[model.IDAnnotation]
	return id == o.askedID || id == o.loadBalancerID
}

func (o *outcome) isInAnnotationsOf(service *v1.Service) bool {
	return service.Annotations[model.IDAnnotation] == o.loadBalancerID && service.Annotations[addressAnnotation] == o.address.String()
}

func (o *outcome) writeTo(service *v1.Service) {
	addFinalizer(service)
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, model.IDAnnotation, o.loadBalancerID)
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, addressAnnotation, o.address.String())
	service.Status.LoadBalancer = *o.status.DeepCopy()
}

// unpublish takes from a Service what we wrote to it. The annotation load-balancer-id
// stays if that load balancer does, since the user may have set it to share one.
func (c classes) unpublish(service *v1.Service, result loadbalancer.Result) {
	c.removeFinalizers(service)
	removeConditions(service)
	isGone := service.DeletionTimestamp != nil && len(service.Finalizers) == 0
	if !isGone && !c.isForeign(service) {
		service.Status.LoadBalancer = v1.LoadBalancerStatus{}
	}
	if service.DeletionTimestamp != nil {
		return
	}
	delete(service.Annotations, addressAnnotation)
	delete(service.Annotations, model.LocationAnnotation)
	if !result.HasKeptAnnotated {
		delete(service.Annotations, model.IDAnnotation)
	}
}
