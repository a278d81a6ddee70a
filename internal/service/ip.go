package service

import (
	"errors"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// This file reads the addresses that a Service asks for, in spec.loadBalancerIP and in the annotation ip.

func (s *settings) readIP(value string) error {
	if value == "" {
		return nil
	}
	ip, err := netip.ParseAddr(value)
	if err != nil || ip.Zone() != "" {
		return errors.New("must be an IP address")
	}
	s.loadBalancerIP = ip
	return nil
}

// readIPAnnotation comes after readIP.
func (s *settings) readIPAnnotation(value string) error {
	v4, v6, err := parseIPs(value)
	if err != nil || !v4.IsValid() && !v6.IsValid() {
		return err
	}
	if inSpec := s.loadBalancerIP; inSpec.IsValid() && inSpec != v4 && inSpec != v6 {
		return errors.New("must agree with spec.loadBalancerIP, which is " + inSpec.String())
	}
	s.isIPAnnotated = true
	s.loadBalancerIP = v6
	if v4.IsValid() {
		s.loadBalancerIP = v4
		s.secondIP = v6
	}
	return nil
}

// parseIPs returns the zero address for a family that the list lacks.
func parseIPs(value string) (v4, v6 netip.Addr, _ error) {
	for _, item := range splitList(value) {
		ip, err := netip.ParseAddr(item)
		ofFamily := &v6
		if ip.Is4() {
			ofFamily = &v4
		}
		if err != nil || ip.Zone() != "" || ip.Is4In6() || ofFamily.IsValid() {
			return netip.Addr{}, netip.Addr{}, errors.New("must be an IP address, or one of each family with a comma between them")
		}
		*ofFamily = ip
	}
	return v4, v6, nil
}

// askedIPOf returns the address that a Service has a claim to by asking for it, or the zero address.
func askedIPOf(service *v1.Service) netip.Addr {
	if value := service.Annotations[model.IPAnnotation]; value != "" && len(value) <= maxValueLength {
		if v4, _, _ := parseIPs(value); v4.IsValid() {
			return v4
		}
	}
	if service.Spec.LoadBalancerIP == "" {
		return netip.Addr{}
	}
	return model.ParseIP(service.Spec.LoadBalancerIP)
}
