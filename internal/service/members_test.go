package service

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
	testcluster "github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// pods makes the Service Local. See NewEndpointSlice.
func pods(where ...string) change {
	return func(g *given) {
		local(g)
		g.traffic.endpoints = endpoints.PlacementOf(testcluster.NewEndpointSlice(g.service, where...))
	}
}

func slicesAre(status endpoints.Status) change {
	return func(g *given) {
		local(g)
		g.traffic.endpoints = endpoints.Placement{Status: status}
	}
}

func down(name string, verdict health.Verdict) change {
	return func(g *given) {
		if g.traffic.health.Verdicts == nil {
			g.traffic.health.Verdicts = map[string]health.Verdict{}
		}
		g.traffic.health.Verdicts[name] = verdict
	}
}

func sticky(g *given)        { g.service.Spec.SessionAffinity = v1.ServiceAffinityClientIP }
func drainingC(g *given)     { g.traffic.draining = []model.Node{node("c", "10.0.0.3")} }
func sharedWithUDP(g *given) { g.site.OtherTransports = []model.Transport{model.UDP} }

// rolesOf writes an active member as a, a backup as (a), an absent one as -a, and a kept Node as =a. An undecided one gets a ?.
func rolesOf(m model.Membership) string {
	var words []string
	for _, member := range m.Members {
		word := map[model.Role]string{model.Active: "%", model.Backup: "(%)", model.Absent: "-%"}[member.Role]
		if member.KeepsRole {
			word += "?"
		}
		words = append(words, strings.Replace(word, "%", member.NodeName, 1))
	}
	for _, kept := range m.Kept {
		words = append(words, "="+kept.Name)
	}
	return strings.Join(words, " ")
}

func TestWhichMembersGetTraffic(t *testing.T) {
	udp := transport(v1.ProtocolUDP)
	for name, c := range map[string]struct {
		given []change
		want  string
	}{
		"under Cluster, all":                    {nil, "a b"},
		"under Local, those with a ready pod":   {[]change{pods("a", "b:starting")}, "a (b)"},
		"a terminating pod loses to a ready":    {[]change{pods("a:terminating", "b")}, "(a) b"},
		"and serves when there is no other":     {[]change{pods("a:terminating", "b:starting")}, "a (b)"},
		"a pod on no member does not count":     {[]change{pods("a:terminating", "z")}, "a (b)"},
		"with no pod, nothing is decided":       {[]change{pods()}, "(a)? (b)?"},
		"nor while the slices are being read":   {[]change{slicesAre(endpoints.Pending)}, "(a)? (b)?"},
		"with no slices, all":                   {[]change{slicesAre(endpoints.NoSlices)}, "a b"},
		"without the permission, all":           {[]change{slicesAre(endpoints.Forbidden)}, "a b"},
		"ovn has no backups":                    {[]change{pods("a"), onOVN}, "a -b"},
		"nor has UDP on ovn":                    {[]change{pods("a"), onOVN, udp}, "a -b"},
		"UDP on amphora is left to the monitor": {[]change{pods("a"), udp}, "a b"},
		"and so is TCP beside another's UDP":    {[]change{pods("a"), sharedWithUDP}, "a b"},
		"unless it is asked for":                {[]change{pods("a"), udp, annotated("dynamic-members", "true")}, "a -b"},
		"or there is no monitor":                {[]change{pods("a"), udp, adopted}, "a -b"},
		"or the monitor cannot speak HTTP":      {[]change{pods("a"), udp, version(15)}, "a -b"},
		"sticky clients need a monitor to move": {[]change{pods("a"), sticky, adopted}, "a -b"},
		"which they have here":                  {[]change{pods("a"), sticky}, "a (b)"},
		"turned off":                            {[]change{pods("a"), annotated("dynamic-members", "false")}, "a b"},

		"an off Node leaves":                      {[]change{down("a", health.Off)}, "b -a"},
		"and yields its address to another":       {[]change{down("a", health.Off), nodes(node("a", "10.0.0.1"), node("b", "10.0.0.1"))}, "b"},
		"a silent Node is a backup":               {[]change{down("a", health.Unreachable)}, "(a) b"},
		"or leaves a UDP pool":                    {[]change{down("a", health.Unreachable), udp}, "-a b"},
		"silent Nodes serve if no other can":      {[]change{down("a", health.Unreachable), down("b", health.Off)}, "a -b"},
		"and so does one with the only pod":       {[]change{pods("a"), down("a", health.Unreachable)}, "a (b)"},
		"but not before a terminating pod":        {[]change{pods("a", "b:terminating"), down("a", health.Unreachable)}, "(a) b"},
		"a doubtful Node stays as it is":          {[]change{pods("b"), down("a", health.Suspect)}, "(a)? b"},
		"a draining Node with the only pod stays": {[]change{pods("c"), drainingC}, "(a)? (b)? =c"},
		"until another has a ready one":           {[]change{pods("c", "a"), drainingC}, "a (b)"},
		"under Cluster it leaves at once":         {[]change{drainingC, down("a", health.Unreachable)}, "(a) b"},
	} {
		assert.Equal(t, c.want, rolesOf(givenWith(c.given...).spec().Listeners[0].Pool.Membership), name)
	}
}

func TestTheSecurityGroupIsOnEveryNodeThatMayServe(t *testing.T) {
	assert.Equal(t, "a b =c", rolesOf(givenWith(managedGroups, pods("a"), drainingC).spec().SecurityGroup.Membership))
}

func TestNoticesAboutTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		given []change
		want  []report.Reason
	}{
		"endpoints make up for a missing monitor": {[]change{pods("a"), adopted}, nil},
		"but not without the permission":          {[]change{slicesAre(endpoints.Forbidden), adopted}, []report.Reason{model.ReasonMonitorMissing, model.ReasonEndpointsUnknown}},
		"which UDP on amphora does not miss":      {[]change{slicesAre(endpoints.Forbidden), transport(v1.ProtocolUDP)}, nil},
		"ovn cannot do without endpoints":         {[]change{local, onOVN, annotated("dynamic-members", "false")}, []report.Reason{model.ReasonProviderLimit}},
	} {
		assert.Equal(t, c.want, reasonsOf(givenWith(c.given...).spec().Notices), name)
	}
}
