package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// These are spelt out, so that tests notice if the product's change.
const (
	AnnotationPrefix   = "loadbalancer.openstack.org/"
	InternalAnnotation = "service.beta.kubernetes.io/openstack-internal-load-balancer"
)

// ServiceOption changes a Service.
type ServiceOption func(*v1.Service)

// NewService returns one of type LoadBalancer in the default namespace, with port 80.
func NewService(name string, options ...ServiceOption) *v1.Service {
	service := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer}}
	for _, option := range append([]ServiceOption{Ports("80")}, options...) {
		option(service)
	}
	return service
}

// Ports takes ports such as "80" and "53/UDP". Each node port is 30000 more.
func Ports(ports ...string) ServiceOption {
	return func(s *v1.Service) {
		s.Spec.Ports = nil
		for i, text := range ports {
			number, protocol, _ := strings.Cut(text, "/")
			port := v1.ServicePort{Name: fmt.Sprint("p", i), Protocol: cmp.Or(v1.Protocol(protocol), v1.ProtocolTCP)}
			_, _ = fmt.Sscan(number, &port.Port)
			port.NodePort = 30000 + port.Port
			s.Spec.Ports = append(s.Spec.Ports, port)
		}
	}
}

// With sets an annotation. A key with no prefix gets AnnotationPrefix.
func With(key, value string) ServiceOption {
	if !strings.Contains(key, "/") {
		key = AnnotationPrefix + key
	}
	return func(s *v1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, value) }
}

// Without removes an annotation under AnnotationPrefix.
func Without(key string) ServiceOption {
	return func(s *v1.Service) { delete(s.Annotations, AnnotationPrefix+key) }
}

// Internal asks for no floating IP.
func Internal(s *v1.Service) { With(InternalAnnotation, "true")(s) }

// Local sets the traffic policy, with health port 32000.
func Local(s *v1.Service) {
	s.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal
	s.Spec.HealthCheckNodePort = 32000
}

// Sticky sets session affinity.
func Sticky(s *v1.Service) { s.Spec.SessionAffinity = v1.ServiceAffinityClientIP }

// From sets the source ranges.
func From(cidrs ...string) ServiceOption {
	return func(s *v1.Service) { s.Spec.LoadBalancerSourceRanges = cidrs }
}

// At sets loadBalancerIP.
func At(ip string) ServiceOption { return func(s *v1.Service) { s.Spec.LoadBalancerIP = ip } }

// Families sets the IP families.
func Families(families ...v1.IPFamily) ServiceOption {
	return func(s *v1.Service) {
		s.Spec.IPFamilies = families
		s.Spec.IPFamilyPolicy = new(v1.IPFamilyPolicyPreferDualStack)
	}
}

// LoadBalancerID returns the ID in a Service's annotation.
func LoadBalancerID(s *v1.Service) string { return s.Annotations[AnnotationPrefix+"load-balancer-id"] }

// Address returns what a Service's status publishes, joined by commas.
func Address(s *v1.Service) string {
	var addresses []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addresses = append(addresses, ingress.IP+ingress.Hostname)
	}
	return strings.Join(addresses, ",")
}

// AwaitAddress returns a Service once it has an address.
func (c *Cluster) AwaitAddress(ctx context.Context, name string) (service *v1.Service, err error) {
	err = Await(ctx, func(ctx context.Context) (bool, error) {
		service, err = c.Client.CoreV1().Services("default").Get(ctx, name, metav1.GetOptions{})
		return err == nil && Address(service) != "", err
	})
	return service, err
}

// Expose creates a Service.
func (t T) Expose(name string, options ...ServiceOption) *v1.Service {
	t.Helper()
	service, err := t.Client.CoreV1().Services("default").Create(t.Context(), NewService(name, options...), metav1.CreateOptions{})
	require.NoError(t, err)
	return service
}

// Service returns a Service once it has an address.
func (t T) Service(name string) *v1.Service {
	t.Helper()
	service, err := t.AwaitAddress(t.Context(), name)
	require.NoError(t, err, "Service %s has no address", name)
	return service
}

// Change edits a Service.
func (t T) Change(name string, options ...ServiceOption) {
	t.Helper()
	api := t.Client.CoreV1().Services("default")
	require.NoError(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		service, err := api.Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, option := range options {
			option(service)
		}
		_, err = api.Update(t.Context(), service, metav1.UpdateOptions{})
		return err
	}))
}

// Withdraw deletes Services, and waits until they are gone.
func (t T) Withdraw(names ...string) {
	t.Helper()
	api := t.Client.CoreV1().Services("default")
	for _, name := range names {
		require.NoError(t, api.Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	for _, name := range names {
		require.NoError(t, Await(t.Context(), func(ctx context.Context) (bool, error) {
			_, err := api.Get(ctx, name, metav1.GetOptions{})
			return apierrors.IsNotFound(err), nil
		}), "Service %s stays", name)
	}
}
