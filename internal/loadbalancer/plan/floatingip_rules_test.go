package plan

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// ipEdit changes the fixture that served returns, or its floating IP.
type ipEdit func(*fixture, *model.FloatingIP)

func untagged(_ *fixture, ip *model.FloatingIP)        { ip.Tags = nil }
func taggedForOther(_ *fixture, ip *model.FloatingIP)  { ip.Tags = []string{otherTag} }
func detached(_ *fixture, ip *model.FloatingIP)        { ip.PortID = "" }
func onAServer(_ *fixture, ip *model.FloatingIP)       { ip.PortID = "port-1" }
func ofUnknownAge(_ *fixture, ip *model.FloatingIP)    { ip.CreatedAt = time.Time{} }
func askedFor(f *fixture, ip *model.FloatingIP)        { f.wantIP(ip.FloatingIP) }
func keep(f *fixture, _ *model.FloatingIP)             { f.request.FloatingIP.Keep = true }
func servedByAnother(f *fixture, _ *model.FloatingIP)  { f.request.OnlyTagsAreProof = true }
func asSharer(f *fixture, _ *model.FloatingIP)         { f.lb = sharing().lb }
func withSharer(f *fixture, _ *model.FloatingIP)       { f.addSharer() }
func onInTree(f *fixture, _ *model.FloatingIP)         { f.lb.Name = inTreeName }
func onAnnotatedPort(f *fixture, ip *model.FloatingIP) { f.request.VIP.PortID = ip.PortID }

func inStatus(f *fixture, ip *model.FloatingIP) {
	f.request.PublishedIPs = []netip.Addr{model.ParseIP(ip.FloatingIP)}
}

func inAnnotation(f *fixture, ip *model.FloatingIP) {
	f.request.RecordedAddress = model.ParseIP(ip.FloatingIP)
}

func leftToRelease(f *fixture, ip *model.FloatingIP) {
	f.lb.Tags = append(f.lb.Tags, ownership.Release.Tag(ip.ID))
}

func describedAs(description string) ipEdit {
	return func(_ *fixture, ip *model.FloatingIP) { ip.Description = description }
}

func allocatedAfter(d time.Duration) ipEdit {
	return func(_ *fixture, ip *model.FloatingIP) { ip.CreatedAt = serviceCreatedAt.Add(d) }
}

type ipCase struct {
	name  string
	given []ipEdit
	want  verdict
}

func testIPRule(t *testing.T, rule func(model.Request, model.Observed, *model.FloatingIP) verdict, cases []ipCase) {
	t.Helper()
	permits := []verdict{taggedForService, allocatedInTree, describedForService, leftByOwner}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			for _, edit := range tc.given {
				edit(f, f.ips[0])
			}
			o := f.observe()
			got := rule(f.request, o, o.FloatingIPs[0])
			assert.Equal(t, tc.want.reason, got.reason)
			assert.Equal(t, slices.Contains(permits, tc.want), got.isYes)
		})
	}
}

func TestAForeignFloatingIPIsNotTakenForTheServices(t *testing.T) {
	inStaging := describedAs("Floating IP for Kubernetes external service shop/web from cluster staging")
	blank := describedAs("")
	testIPRule(t, wasAllocatedForService, []ipCase{
		{"tagged", nil, taggedForService},
		{"the tag outweighs all else", []ipEdit{blank, detached, allocatedAfter(-time.Hour), servedByAnother}, taggedForService},
		{"tagged for another Service", []ipEdit{taggedForOther, inStatus}, taggedForOtherService},
		{"another controller could have made it", []ipEdit{untagged, servedByAnother}, notTagged},

		{"described, on the load balancer", []ipEdit{untagged}, describedForService},
		{"described, of unknown age", []ipEdit{untagged, ofUnknownAge}, describedForService},
		{"described, as old as the Service", []ipEdit{untagged, allocatedAfter(0)}, describedForService},
		{"described, older than the Service", []ipEdit{untagged, allocatedAfter(-time.Second)}, olderThanService},
		{"described, asked for, of unknown age", []ipEdit{untagged, askedFor, ofUnknownAge}, askedForAndAgeUnknown},
		{"described, detached", []ipEdit{untagged, detached}, notTheServicesAddress},
		{"described, on another's load balancer", []ipEdit{untagged, asSharer}, notTheServicesAddress},
		{"described, detached, in the status", []ipEdit{untagged, detached, inStatus}, describedForService},
		{"described, detached, in the annotation", []ipEdit{untagged, detached, inAnnotation}, describedForService},
		{"described, detached, asked for", []ipEdit{untagged, detached, askedFor}, describedForService},

		{"another cluster name, on the load balancer", []ipEdit{untagged, inStaging}, describedForService},
		{"another cluster name, asked for", []ipEdit{untagged, inStaging, askedFor}, describedOtherwise},
		{"another cluster name, detached", []ipEdit{untagged, inStaging, detached, inStatus}, describedOtherwise},
		{"described by hand", []ipEdit{untagged, describedAs("Our front door")}, describedOtherwise},

		{"no description", []ipEdit{untagged, blank, inStatus}, notDescribed},
		{"in-tree", []ipEdit{untagged, blank, onInTree}, allocatedInTree},
		{"in-tree, asked for", []ipEdit{untagged, blank, onInTree, askedFor}, notDescribed},
		{"in-tree, detached", []ipEdit{untagged, blank, onInTree, detached}, notDescribed},
		{"in-tree, an hour after the load balancer", []ipEdit{untagged, blank, onInTree, allocatedAfter(61 * time.Minute)}, notDescribed},
	})
}

func TestMayReleaseWithLoadBalancer(t *testing.T) {
	testIPRule(t, mayReleaseWithLoadBalancer, []ipCase{
		{"own", nil, taggedForService},
		{"keep-floatingip", []ipEdit{keep}, keptByAnnotation},
		{"foreign", []ipEdit{taggedForOther}, taggedForOtherService},
		{"left by the owner", []ipEdit{taggedForOther, leftToRelease}, leftByOwner},
		{"left by the owner, with keep-floatingip", []ipEdit{taggedForOther, leftToRelease, keep}, keptByAnnotation},
		{"left by the owner, and asked for", []ipEdit{taggedForOther, leftToRelease, askedFor}, taggedForOtherService},
		{"the owner left another", []ipEdit{taggedForOther, leftToRelease, func(_ *fixture, ip *model.FloatingIP) { ip.ID = "later" }}, taggedForOtherService},
	})
}

func TestMayReleaseLeftover(t *testing.T) {
	rule := func(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
		return mayReleaseLeftover(r, o.OtherServices, ip, len(o.OtherListeners) > 0)
	}
	testIPRule(t, rule, []ipCase{
		{"own", []ipEdit{detached}, taggedForService},
		{"own, beside a shared load balancer", []ipEdit{detached, withSharer}, taggedForService},
		{"keep-floatingip", []ipEdit{detached, keep}, keptByAnnotation},
		{"foreign", []ipEdit{detached, taggedForOther}, taggedForOtherService},
		{"put to another use", []ipEdit{onAServer}, inUseElsewhere},
		{"on the port in port-id", []ipEdit{onAnnotatedPort}, taggedForService},
		{"on the port in port-id, which others use", []ipEdit{onAnnotatedPort, withSharer}, neededBySharers},
	})
}

func TestMayReleaseForInternal(t *testing.T) {
	testIPRule(t, mayReleaseForInternal, []ipCase{
		{"own", nil, taggedForService},
		{"keep-floatingip", []ipEdit{keep}, keptByAnnotation},
		{"foreign", []ipEdit{taggedForOther}, taggedForOtherService},
		{"shared", []ipEdit{withSharer}, neededBySharers},
	})
}

func TestMayReleaseReplaced(t *testing.T) {
	testIPRule(t, mayReleaseReplaced, []ipCase{
		{"own", nil, taggedForService},
		{"own, detached by an earlier try", []ipEdit{detached}, taggedForService},
		{"keep-floatingip", []ipEdit{keep}, keptByAnnotation},
		{"foreign", []ipEdit{taggedForOther}, taggedForOtherService},
		{"put to another use", []ipEdit{onAServer}, inUseElsewhere},
	})
}
