package config

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// EveryNamespace is the name of the [LoadBalancerNamespace] that applies beside a namespace's own.
const EveryNamespace = "*"

func isNamespaceName(name string) bool {
	return name == EveryNamespace || len(validation.IsDNS1123Label(name)) == 0
}

// Namespace is a [LoadBalancerNamespace]: what its Services may name under
// isolate-namespaces, beside what they made themselves.
type Namespace struct {
	// IsTrusted lets them name anything.
	IsTrusted bool
	// IDs are those of load balancers, ports, networks and subnets, and the UIDs of Services to take over from.
	IDs []string
	// IPs hold the addresses that spec.loadBalancerIP may have.
	IPs     []netip.Prefix
	TLSRefs []string
}

func (n *Namespace) keys() []key {
	return []key{
		bind("trusted", boolean(&n.IsTrusted)),
		bind("allow-id", words(func(id string) error {
			n.IDs = append(n.IDs, id)
			return nil
		})),
		bind("allow-ip", words(n.allowIP)),
		bind("allow-tls-ref", words(func(ref string) error {
			n.TLSRefs = append(n.TLSRefs, ref)
			return nil
		})),
	}
}

func (n *Namespace) allowIP(item string) error {
	if ip, err := netip.ParseAddr(item); err == nil {
		n.IPs = append(n.IPs, netip.PrefixFrom(ip, ip.BitLen()))
		return nil
	}
	prefix, err := netip.ParsePrefix(item)
	if err != nil {
		return errors.New("must be addresses or CIDRs, such as 203.0.113.7, 203.0.113.16/28")
	}
	// One digit too few in the length would allow far more than was meant.
	if prefix != prefix.Masked() {
		return fmt.Errorf("has %s, which is not the start of its range, %s", prefix, prefix.Masked())
	}
	n.IPs = append(n.IPs, prefix)
	return nil
}

// words is a key that can be repeated, and whose values are separated by commas or spaces.
func words(add func(string) error) field {
	return fieldFunc(func(s statement) error {
		if s.isBare {
			return errors.New(`needs "=" and a value`)
		}
		for item := range strings.FieldsSeq(strings.ReplaceAll(s.value, ",", " ")) {
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	})
}
