package plan

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// TestPlansConvergeAndSpareWhatIsForeign follows random Services from adoption to
// deletion. To repeat one, add -run /seed=<n>$.
func TestPlansConvergeAndSpareWhatIsForeign(t *testing.T) {
	const seeds = 300
	seen := sets.New[string]()
	var ran int
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			ran++
			l := lifetime{t: t, dice: dice{rand.New(rand.NewPCG(seed, 0))}, seen: seen}
			l.run()
		})
	}
	if ran == seeds {
		assert.Len(t, sets.List(seen), 28, "every Action but CreateLoadBalancer should have come up")
	}
}

// lifetime is one random Service. Whatever is not the Service's has "foreign" in its ID.
type lifetime struct {
	dice
	*fixture

	t       *testing.T
	isOwner bool
	// seen collects the types of the Actions that were taken.
	seen sets.Set[string]
}

func (l *lifetime) run() {
	l.fixture, l.isOwner = l.randomCloud()
	for range 3 {
		l.randomService(l.fixture)
		if l.oneIn(2) {
			steps := l.plan(l.t, Use).Steps()
			l.take(steps[:l.IntN(len(steps)+1)])
			if l.oneIn(2) {
				continue // The Service changes while a plan is half done.
			}
		}
		first := l.plan(l.t, Use)
		l.take(first.Steps())
		second := l.plan(l.t, Use)
		require.Empty(l.t, describe(second.Steps()), "the second plan, after %q", describe(first.Steps()))
		require.Equal(l.t, reasonOf(first.Failure), reasonOf(second.Failure))
		if first.Failure == nil {
			l.checkServed(second)
		}
	}
	l.checkRelease()
}

// take applies steps, and checks that none touches what is foreign.
func (l *lifetime) take(steps []Step) {
	for _, s := range steps {
		l.seen.Insert(reflect.TypeOf(s.Action).Name())
		switch a := s.Action.(type) {
		case AttachFloatingIP:
			require.True(l.t, l.isOwner, s.What)
			if isForeign(a.ID) {
				require.Equal(l.t, otherAddress, l.request.LoadBalancerIP.String(), "%s, unasked", s.What)
			}
		case DetachFloatingIP:
			require.True(l.t, l.isOwner, s.What)
		case ReleaseFloatingIP:
			require.False(l.t, isForeign(a.ID), s.What)
			require.False(l.t, l.request.FloatingIP.Keep, "%s, despite keep-floatingip", s.What)
		case DeleteLoadBalancer:
			require.True(l.t, l.isOwner, s.What)
			require.NotContains(l.t, l.lb.Tags, otherName, "%s, which is shared", s.What)
		case RetagFloatingIP:
			if isForeign(a.ID) {
				require.Equal(l.t, []string{ownership.User.Tag(l.request.Owner.UID)}, slices.Concat(a.Add, a.Remove), s.What)
			}
		default:
			require.False(l.t, isForeign(fmt.Sprint(a)), "%s: %+v", s.What, a)
		}
	}
	before := l.foreignState()
	hadLoadBalancer := l.lb != nil
	l.apply(l.t, steps)
	// A listener that was added by hand goes with its owner's load balancer.
	if isDeleted := hadLoadBalancer && l.lb == nil; !isDeleted {
		require.Equal(l.t, before, l.foreignState(), "after %q", describe(steps))
	}
}

func isForeign(id string) bool { return strings.Contains(id, "foreign") }

// foreignState returns a copy of all that the Service must leave as it is.
func (l *lifetime) foreignState() (state []any) {
	c := l.clone()
	for _, listener := range c.listeners {
		if isForeign(listener.ID) {
			state = append(state, listener)
		}
	}
	for _, pool := range c.pools {
		if isForeign(pool.ID) {
			state = append(state, pool)
		}
	}
	for _, ip := range c.ips {
		if ip.PortID == "foreign-port" {
			state = append(state, ip)
		}
	}
	for _, port := range c.ports {
		state = append(state, slices.Contains(port.SecurityGroups, "default"))
	}
	if c.lb == nil {
		return state
	}
	for _, tag := range []string{otherName, otherTag, otherOwnerTag} {
		state = append(state, slices.Contains(c.lb.Tags, tag))
	}
	if !l.isOwner {
		state = append(state, c.lb.Name, c.ipOn("vip-port"))
	}
	return state
}

// checkServed compares the cloud with the Spec, since a planner that did nothing would converge too.
func (l *lifetime) checkServed(p Plan) {
	t := l.t
	own := slices.DeleteFunc(slices.Clone(l.listeners), func(have *listeners.Listener) bool { return isForeign(have.ID) })
	require.Len(t, own, len(l.spec.Listeners))
	for _, want := range l.spec.Listeners {
		pool := l.poolOn(want.Port)
		require.NotNil(t, pool, want.Port)
		have := l.listenerOn(want.Port)
		assert.Equal(t, string(want.Protocol), have.Protocol)
		assert.ElementsMatch(t, want.AllowedCIDRs, have.AllowedCIDRs)
		assert.Equal(t, string(want.Pool.Protocol), pool.Protocol)
		assert.Equal(t, want.Pool.Monitor != nil, pool.Monitor.ID != "")

		l.checkMembers(want.Pool, pool)
	}

	if l.request.IsInternal {
		assert.Nil(t, l.ipOn("vip-port"))
	} else if assert.NotNil(t, l.ipOn("vip-port")) {
		assert.Equal(t, l.ipOn("vip-port").ID, p.FloatingIPID)
	}
	assert.Equal(t, l.spec.SecurityGroup.IsManaged, len(l.groups) > 0)
}

func (l *lifetime) checkMembers(want model.Pool, pool *pools.Pool) {
	var wanted pools.Pool
	isAllDecided := len(want.Kept) == 0
	for _, m := range want.Members {
		isAllDecided = isAllDecided && !m.KeepsRole
		if m.KeepsRole || m.Role == model.Absent {
			continue
		}
		member := pools.Member{Address: m.Address.String(), ProtocolPort: want.MemberPort, MonitorPort: want.MonitorPort}
		if m.Role == model.Backup && want.MonitorPort == 0 {
			member.MonitorPort = want.MemberPort
		}
		wanted.Members = append(wanted.Members, member)
		have := model.Find(pool.Members, func(have pools.Member) bool { return have.Address == member.Address })
		assert.Equal(l.t, m.Role == model.Backup, have.Backup, member.Address)
	}
	assert.Subset(l.t, membersOf(pool), membersOf(&wanted))
	if len(wanted.Members) > 0 && isAllDecided {
		assert.Len(l.t, pool.Members, len(wanted.Members))
	}
}

func (l *lifetime) checkRelease() {
	stays := !l.isOwner || slices.Contains(l.lb.Tags, otherName)
	l.take(l.plan(l.t, release).Steps())
	require.Equal(l.t, stays, l.lb != nil)
	for _, listener := range l.listeners {
		assert.True(l.t, isForeign(listener.ID), "%s is left", listener.ID)
	}
	for _, pool := range l.pools {
		assert.True(l.t, isForeign(pool.ID), "%s is left", pool.ID)
	}
	if stays {
		assert.NotContains(l.t, l.lb.Tags, ownTag)
		assert.Empty(l.t, describe(l.plan(l.t, release).Steps()))
	}

	l.lb = nil
	leftovers := func(r model.Request, _ model.Spec, o model.Observed) Plan { return Leftovers(r, o, stays) }
	l.take(l.plan(l.t, leftovers).Steps())
	assert.Empty(l.t, l.groups)
	assert.Empty(l.t, describe(l.plan(l.t, leftovers).Steps()))
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// randomCloud returns a load balancer of any origin, with the Service's parts in disrepair and others' beside them.
func (d dice) randomCloud() (f *fixture, isOwner bool) {
	f = served()
	isOwner = true
	switch d.IntN(8) {
	case 0:
		f = bare()
	case 1:
		f.leftByOCCM(pick(d, ownName, stagingName))
	case 2:
		f.withoutOctaviaTags()
	case 3:
		f.ips[0] = foreignIP("vip-port")
	case 4:
		f.pointAt(loadBalancer(otherName, otherName, otherTag, otherOwnerTag))
		isOwner = false
	case 5:
		f.lb = loadBalancer(otherName, otherName, otherTag, otherOwnerTag, ownName, ownTag)
		f.ips[0] = foreignIP("vip-port")
		isOwner = false
	}
	if len(f.pools) > 0 && d.oneIn(2) {
		f.listeners[0].Protocol = pick(d, "TCP", "HTTP")
		f.pools[0].Monitor = existingMonitor(pick(d, "TCP", "HTTP"))
		f.pools[0].Members = append(f.pools[0].Members, member(9, 31000))
	}
	if d.oneIn(3) {
		f.addGroup().Tags = pick(d, nil, []string{})
		f.ports[0].Tags = []string{"group"}
	}
	if d.oneIn(4) {
		f.ports[2].PortSecurity = new(false)
	}
	d.addForeignParts(f)
	return f, isOwner
}

func (d dice) addForeignParts(f *fixture) {
	addListener := func(port int, tags ...string) {
		l := f.addListener(port, tags...)
		l.Name = "foreign"
		l.ID = "foreign-" + l.ID
		l.DefaultPoolID = "foreign-" + l.DefaultPoolID
		f.pools[len(f.pools)-1].ID = l.DefaultPoolID
	}
	if d.oneIn(3) {
		addListener(22)
	}
	if f.version.HasTags() && d.oneIn(2) {
		f.lb.Tags = model.WithTags(f.lb.Tags, otherName, otherTag)
		addListener(pick(d, 443, 443, 82), pick(d, []string{otherName}, []string{otherName, otherTag})...)
		f.addPool("foreign-unused", pools.ProtocolHTTP, otherTag).Name = "pool_0_" + ownName
	}
	if !slices.ContainsFunc(f.ips, func(ip *model.FloatingIP) bool { return isForeign(ip.ID) }) && d.oneIn(2) {
		f.ips = append(f.ips, foreignIP(pick(d, "", "foreign-port")))
	}
	// A Service of the same name in another cluster of the same name has this one.
	namesakes := &model.FloatingIP{ID: "foreign-namesake", FloatingIP: "203.0.113.9", Description: ownIPDescription, CreatedAt: ownIP().CreatedAt}
	namesakes.Tags = pick(d, []string{}, []string{otherTag})
	f.ips = append(f.ips, namesakes)
}

// randomService replaces what the Service asks for.
func (d dice) randomService(f *fixture) {
	f.request.IsInternal = d.oneIn(6)
	f.request.FloatingIP.Keep = d.oneIn(3)
	f.request.SerialAPICalls = d.oneIn(3)
	f.request.CascadeDelete = d.oneIn(2)
	f.request.LoadBalancerIP = model.ParseIP(pick(d, "", "", "", ownAddress, otherAddress, "203.0.113.3"))
	if f.request.IsInternal {
		f.request.LoadBalancerIP = model.ParseIP(pick(d, "", vip))
	}

	var wanted []model.Listener
	for _, i := range d.Perm(3)[:1+d.IntN(3)] {
		wanted = append(wanted, d.randomListener(80+i))
	}
	f.spec = model.Spec{}
	f.want(wanted...)
	if d.oneIn(2) {
		f.spec.SecurityGroup = model.SecurityGroup{IsManaged: true, Membership: d.randomMembership(), EnforcesSourceRanges: d.oneIn(3)}
		for _, l := range wanted {
			f.spec.SecurityGroup.Rules = append(f.spec.SecurityGroup.Rules, allow(l.Port.NodePort, pick(d, "10.0.0.0/24", "::/0")))
		}
	}
	if d.oneIn(10) {
		f.addFault()
	}
}

func (d dice) randomListener(number int) model.Listener {
	l := pick(d, tcp, tcp, udp, forwarded, terminated)(number)
	l.ConnectionLimit = pick(d, -1, 100)
	l.AllowedCIDRs = pick(d, nil, nil, []string{"192.0.2.0/24"})
	l.Timeouts = pick(d, nil, &model.Timeouts{ClientData: d.IntN(2), MemberConnect: 2, MemberData: 3, TCPInspect: 4})
	if l.Port.Transport == model.TCP && d.oneIn(4) {
		l.Pool.Protocol = pools.ProtocolPROXY
	}
	l.Pool.Method = pick(d, pools.LBMethodRoundRobin, pools.LBMethodLeastConnections)
	l.Pool.IsSticky = d.oneIn(3)
	l.Pool.Membership = d.randomMembership()
	l.Pool.MemberPort += d.IntN(2) * 1000
	if d.oneIn(2) {
		l.Pool.Monitor = monitor(pick(d, "TCP", "HTTP"))
		l.Pool.Monitor.Delay += d.IntN(2)
		l.Pool.MonitorPort = pick(d, 0, 32000)
	}
	return l
}

func (d dice) randomMembership() (m model.Membership) {
	for n := 1; n <= 3; n++ {
		switch d.IntN(6) {
		case 0, 1: // It is not a member.
		case 2:
			m.Kept = append(m.Kept, unaddressed(n)...)
		default:
			member := node(n)
			member.Role = pick(d, model.Active, model.Active, model.Backup, model.Absent)
			member.KeepsRole = d.oneIn(4)
			m.Members = append(m.Members, member)
		}
	}
	return m
}
