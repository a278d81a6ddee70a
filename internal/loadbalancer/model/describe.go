package model

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

// DescribeRanges puts a listener's allowed CIDRs into words.
func DescribeRanges(cidrs []string) string {
	if len(cidrs) == 0 {
		return "everyone"
	}
	return strings.Join(cidrs, ", ")
}

// DescribeListener returns a text such as "TCP on port 80, open to everyone".
func DescribeListener(protocol string, port int, cidrs []string) string {
	return fmt.Sprintf("%s on port %d, open to %s", protocol, port, DescribeRanges(cidrs))
}

// DescribeMonitor returns a text such as "HTTP /healthz every 5 s". The path may be empty.
func DescribeMonitor(kind, path string, delay int) string {
	return fmt.Sprintf("%s every %d s", strings.TrimSpace(kind+" "+path), delay)
}

// DescribeMember returns a text such as "10.0.0.5:30080 (backup)".
func DescribeMember(m pools.Member) string {
	text := net.JoinHostPort(m.Address, strconv.Itoa(m.ProtocolPort))
	if HasHealthPort(m) {
		text += fmt.Sprintf(" (probed on %d)", m.MonitorPort)
	}
	if m.Backup {
		text += " (backup)"
	}
	return text
}

// DescribeRule returns a text such as "ingress 30080/tcp from 10.0.0.0/24", for a rule of any shape.
func DescribeRule(r rules.SecGroupRule) string {
	what := cmp.Or(r.Protocol, "any protocol")
	switch {
	case r.PortRangeMin != r.PortRangeMax:
		what = fmt.Sprintf("%d-%d/%s", r.PortRangeMin, r.PortRangeMax, what)
	case r.PortRangeMax != 0:
		what = fmt.Sprintf("%d/%s", r.PortRangeMax, what)
	}
	remote := SourceOf(r).String()
	if group := cmp.Or(r.RemoteGroupID, r.RemoteAddressGroupID); group != "" {
		remote = "group " + group
	}
	if r.Direction == string(rules.DirEgress) {
		return "egress " + what + " to " + remote
	}
	return "ingress " + what + " from " + remote
}
