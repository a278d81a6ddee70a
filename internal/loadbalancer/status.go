package loadbalancer

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

func (j *job) outcomeOf(o *observed, d *desired) *outcome {
	own := addressesOf(o.lb)
	var addresses []netip.Addr
	for _, f := range familiesOf(j.service) {
		if i := slices.IndexFunc(own, f.has); i >= 0 && slices.Contains(d.served, f) {
			addresses = append(addresses, own[i])
		}
	}
	if len(addresses) == 0 {
		addresses = own[:1]
	}
	if i := slices.IndexFunc(addresses, netip.Addr.Is4); i >= 0 && o.publicIP != nil {
		addresses[i] = parseIP(o.publicIP.FloatingIP)
	}

	result := &outcome{loadBalancerID: o.lb.ID, address: addresses[0]}
	mode := v1.LoadBalancerIPModeVIP
	if j.set.proxy != "" {
		mode = v1.LoadBalancerIPModeProxy
	}
	switch {
	case j.set.hostname != "":
		result.status.Ingress = []v1.LoadBalancerIngress{{Hostname: j.set.hostname}}
	case j.set.proxy != "" && j.set.EnableIngressHostname && result.address.Is4():
		result.status.Ingress = []v1.LoadBalancerIngress{{Hostname: result.address.String() + "." + j.set.IngressHostnameSuffix}}
	default:
		for _, address := range addresses {
			result.status.Ingress = append(result.status.Ingress, v1.LoadBalancerIngress{IP: address.String(), IPMode: &mode})
		}
	}
	return result
}

// servicePatch goes to the status subresource, as the framework's finalizer
// does, so the controller needs no right to change a Service's spec.
type servicePatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion,omitempty"`
		// A nil value removes an annotation.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status *v1.ServiceStatus `json:"status,omitempty"`
}

// record writes annotations, and a status unless it is nil, where they differ.
// It writes nothing if the Service has since been pointed at another load balancer.
func (m *Manager) record(ctx context.Context, seen *v1.Service, annotations map[string]*string, status *v1.LoadBalancerStatus) error {
	for tries := 1; ; tries++ {
		service := m.latest(seen)
		if service == nil {
			return nil
		}
		if id := service.Annotations[idAnnotation]; id != seen.Annotations[idAnnotation] && (annotations[idAnnotation] == nil || id != *annotations[idAnnotation]) {
			return nil
		}
		var patch servicePatch
		patch.Metadata.ResourceVersion, patch.Metadata.Annotations = service.ResourceVersion, map[string]*string{}
		for key, want := range annotations {
			if have, isSet := service.Annotations[key]; isSet != (want != nil) || isSet && have != *want {
				patch.Metadata.Annotations[key] = want
			}
		}
		if status != nil && Wants(service) && !servicehelper.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
			patch.Status = &v1.ServiceStatus{LoadBalancer: *status}
		}
		if patch.Status == nil && len(patch.Metadata.Annotations) == 0 {
			return nil
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		_, err = m.client.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
		if apierrors.IsNotFound(err) {
			return nil
		}
		if !apierrors.IsConflict(err) || tries == 10 {
			return err
		}
		// The cache is behind.
		if err := coalesce.Sleep(ctx, time.Duration(tries)*50*time.Millisecond); err != nil {
			return err
		}
	}
}
