package service

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func manyPorts(count int) change {
	return func(g *given) {
		g.service.Spec.Ports = nil
		for i := range int32(count) {
			g.service.Spec.Ports = append(g.service.Spec.Ports, v1.ServicePort{Port: i + 1, NodePort: 30000 + i})
		}
	}
}

func manyRanges(count int) (cidrs []string) {
	for i := range count {
		cidrs = append(cidrs, fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
	}
	return cidrs
}

func TestEachLimitIsNamedJustPastIt(t *testing.T) {
	rangesAnnotation := func(value string) change {
		return func(g *given) { g.service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey] = value }
	}
	for _, c := range []struct {
		input string
		limit int
		sized func(int) change
	}{
		{"availability-zone", 1024, func(n int) change { return annotated("availability-zone", strings.Repeat("a", n)) }},
		{"node-selector", 4096, func(n int) change { return annotated("node-selector", strings.Repeat(" ", n)) }},
		{"node-selector", 64, func(n int) change { return annotated("node-selector", strings.Repeat("a,", n-1)+"a") }},
		{"floating-subnet", 255, func(n int) change { return annotated("floating-subnet", "~"+strings.Repeat("a", n-1)) }},
		{"source-ranges", 100_000, func(n int) change { return rangesAnnotation(strings.Repeat(" ", n)) }},
		{"source-ranges", 2000, func(n int) change { return rangesAnnotation(strings.Join(manyRanges(n), ",")) }},
		{"spec.loadBalancerSourceRanges", 2000, func(n int) change { return sourceRanges(manyRanges(n)...) }},
		{"spec.ports", 1000, manyPorts},
	} {
		assert.Empty(t, givenWith(c.sized(c.limit)).request().Faults, c.input)
		err := model.JoinFaults(givenWith(c.sized(c.limit + 1)).request().Faults)
		require.ErrorContains(t, err, c.input)
		assert.ErrorContains(t, err, fmt.Sprintf("has %d ", c.limit+1))
		assert.ErrorContains(t, err, fmt.Sprintf("the limit is %d.", c.limit))
		assert.Less(t, len(err.Error()), 400)
	}
}

func TestNoWorkIsDoneForWhatIsPastALimit(t *testing.T) {
	assert.Len(t, givenWith(manyPorts(5000)).spec().Listeners, maxPorts)

	assert.Empty(t, givenWith(manyPorts(100), sourceRanges(manyRanges(200)...)).request().Faults)
	spec := givenWith(onOVN, managedGroups, manyPorts(100), sourceRanges(manyRanges(201)...)).spec()
	assert.ErrorContains(t, model.JoinFaults(spec.Faults), "100 ports times 201 source ranges make 20100 rules, where the limit is 20000")
	assert.Len(t, spec.SecurityGroup.Rules, 100)
	assert.True(t, spec.SecurityGroup.EnforcesSourceRanges)
}

func TestAnUnreadableKeepKeepsHoweverLong(t *testing.T) {
	assert.True(t, givenWith(annotated("keep-floatingip", strings.Repeat("x", 2000))).request().FloatingIP.Keep)
}

func TestTheSharedHandlersAgreeOnDynamicMembers(t *testing.T) {
	for _, configured := range []*bool{nil, new(true), new(false)} {
		for _, value := range []string{"true", "false", "True", ""} {
			g := givenWith(annotated("dynamic-members", value))
			g.config.LoadBalancer.DynamicMembers = configured
			assert.Equal(t, g.settings().hasDynamicMembers(), wantsDynamicMembers(g.service, g.config), value)
		}
	}
}

// FuzzAnnotations holds that no value breaks the controller, makes an Event long or unprintable, or opens a Service that has source ranges.
func FuzzAnnotations(f *testing.F) {
	all := new(settings).annotations()
	for i := range all {
		for _, value := range []string{"true", "-1", "a=b,c", "!~(a|b)*", "{a,b}[", "192.0.2.0/24 ::/0", "\x1b[2J\n", `{"serviceUID":"uid-web","project":"p"}`} {
			f.Add(uint8(i), value, i%2 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, value string, isOVN bool) {
		name := all[int(index)%len(all)].name
		g := givenWith(managedGroups, isolated)
		g.service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey] = "192.0.2.0/24"
		g.service.Annotations[name] = value
		g.site.IsOVN = isOVN
		request := g.request()
		spec := g.spec()

		texts := []string{originsOf(g.service, g.settings(), request).Remedy(model.PartLoadBalancer, value)}
		r := request.Restrictions
		for _, problem := range append(append(spec.Faults, spec.Notices...), r.VIP, r.FloatingIPSource, r.TLSRef, r.LoadBalancerID) {
			if problem != nil {
				texts = append(texts, problem.Error())
			}
		}
		for _, text := range texts {
			require.Less(t, len(text), 2500)
			require.False(t, strings.ContainsFunc(text, unicode.IsControl), text)
		}
		if name != v1.AnnotationLoadBalancerSourceRangesKey && len(spec.Faults) == 0 {
			require.True(t, spec.HasAllowedCIDRs() || spec.SecurityGroup.EnforcesSourceRanges)
		}
		if matches, err := model.SubnetMatcher(request.FloatingIP.SubnetPattern); assert.NoError(t, err) {
			matches(strings.Repeat("ab", 127))
		}
	})
}
