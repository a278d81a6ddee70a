package service

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// This file reads the annotations that are for one port. They have the name of a plain
// one, a dot, and the port's name or number, as in proxy-protocol.ssh or timeout-client-data.22.

// readPorts gives each port that has annotations of its own a copy of the settings. It removes those from unread.
func (s *settings) readPorts(ports []v1.ServicePort, unread map[string]string) {
	suffixes := portSuffixesIn(unread)
	s.ofPorts = make([]*settings, min(len(ports), maxPorts))
	var read []string
	for i := range s.ofPorts {
		s.ofPorts[i] = s
		// The name comes second and so wins, since a number can be that of two ports.
		for _, suffix := range []string{strconv.Itoa(int(ports[i].Port)), ports[i].Name} {
			if suffixes.Has(suffix) {
				s.ofPorts[i] = s.ofPorts[i].withSuffix(suffix, unread)
				read = append(read, s.ofPorts[i].portKeys...)
			}
		}
		if own := s.ofPorts[i]; own != s && cmp.Or(ports[i].Protocol, v1.ProtocolTCP) != v1.ProtocolTCP {
			own.proxy = ""
			own.DefaultTLSContainerRef = ""
		}
		s.addFaults(s.ofPorts[i].faults...)
		s.checkHeaders(s.ofPorts[i], ports[i])
	}
	for _, key := range read {
		delete(unread, key)
	}
	if count := len(s.certificates()); count > maxCertificates {
		s.addFaults(model.InvalidSetting("the Service %v", overLimit(count, "certificates", maxCertificates)))
	}
}

// portAnnotations are the names of those that take a suffix.
var portAnnotations = sync.OnceValue(func() sets.Set[string] {
	names := sets.New[string]()
	for _, a := range new(settings).annotations() {
		if a.when == perPort {
			names.Insert(a.name)
		}
	}
	return names
})

// splitPortSuffix returns no suffix unless a key is that of an annotation for one port.
func splitPortSuffix(key string) (plain, suffix string) {
	if i := strings.LastIndexByte(key, '.'); i > len(ownPrefix) && portAnnotations().Has(key[:i]) {
		return key[:i], key[i+1:]
	}
	return key, ""
}

func portSuffixesIn(annotations map[string]string) sets.Set[string] {
	suffixes := sets.New[string]()
	for key := range annotations {
		if _, suffix := splitPortSuffix(key); suffix != "" {
			suffixes.Insert(suffix)
		}
	}
	return suffixes
}

// withSuffix returns a copy of the settings that the annotations with one suffix have overridden.
func (s *settings) withSuffix(suffix string, annotations map[string]string) *settings {
	own := *s
	own.faults = slices.Clone(s.faults)
	own.portKeys = slices.Clone(s.portKeys)
	for _, a := range own.annotations() {
		a.name += "." + suffix
		if value, isSet := annotations[a.name]; isSet && a.when == perPort {
			own.readAnnotation(a, value)
			own.portKeys = append(own.portKeys, a.name)
		}
	}
	return &own
}

// keyOf returns the annotation that a port's setting came from: a plain one's name, with the suffix if there was one.
func (s *settings) keyOf(name string) string {
	for _, key := range slices.Backward(s.portKeys) {
		if plain, _ := splitPortSuffix(key); plain == name {
			return key
		}
	}
	return name
}

// checkHeaders records a fault for a port that asks for both ways of passing on the client's address.
func (s *settings) checkHeaders(own *settings, port v1.ServicePort) {
	header := own.firstHeaderAnnotation()
	if header == "" || own.proxy == "" {
		return
	}
	fault := model.InvalidSetting("the annotations %s and %s cannot both be on", own.keyOf(proxyAnnotation), own.keyOf(header))
	if own != s {
		fault.Cause += ", as they are for port " + strconv.Itoa(int(port.Port))
	}
	s.addFaults(fault)
}

// firstHeaderAnnotation returns the name of one that is on, and so makes a port speak HTTP, or "".
func (s *settings) firstHeaderAnnotation() string {
	switch {
	case s.forwardsFor:
		return model.ForwardedForAnnotation
	case isOn(s.forwardsProto):
		return forwardedProtoAnnotation
	case isOn(s.forwardsPort):
		return forwardedPortAnnotation
	}
	return ""
}

func isOn(setting *bool) bool { return setting != nil && *setting }

// certificates returns each reference that a port has, once.
func (s *settings) certificates() (refs []string) {
	for _, own := range s.ofPorts {
		if ref := own.DefaultTLSContainerRef; ref != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// hasProxyPort reports whether any port speaks the PROXY protocol.
func (s *settings) hasProxyPort() bool {
	return slices.ContainsFunc(s.ofPorts, func(own *settings) bool { return own.proxy != "" })
}
