package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The tags are spelt out, since they are a stored format.
const (
	releasableTag = "openstack-ccm_releasable"
	keepTag       = "openstack-ccm_keep_web-uid"
)

func tagged(tags ...string) ipEdit {
	return func(_ *fixture, ip *model.FloatingIP) { ip.Tags = tags }
}

func hasIPTags(tags ...string) func(*testing.T, *fixture) {
	return func(t *testing.T, f *fixture) { assert.ElementsMatch(t, tags, f.ips[0].Tags) }
}

func TestTheCloudHasARecordOfKeepFloatingIP(t *testing.T) {
	withFault := func(f *fixture, _ *model.FloatingIP) {
		f.spec.Faults = []*report.Problem{model.InvalidSetting("wrong")}
	}
	testPlans(t, Use, []planCase{
		{name: "format version 1 has none", given: withIP(tagged(ownTag, clusterTag)), want: []string{tagIP}, then: hasIPTags(ownTag, clusterTag, releasableTag)},
		{name: "the annotation is set", given: withIP(keep), want: []string{keepIP, tagIP}, then: hasIPTags(ownTag, clusterTag, keepTag)},
		{
			name: "it is removed", given: withIP(tagged(ownTag, clusterTag, keepTag)),
			want: []string{"tag the floating IP as no longer kept", tagIP}, then: hasIPTags(ownTag, clusterTag, releasableTag),
		},
		{
			name: "the Service has a fault", given: withIP(keep, withFault),
			want: []string{keepIP}, failure: model.ReasonInvalidSetting, then: hasIPTags(ownTag, clusterTag, releasableTag, keepTag),
		},
		{name: "it is adopted with the annotation", given: withIP(tagless, keep), want: []string{tagIP}, then: hasIPTags(ownTag, clusterTag, keepTag)},
		{name: "a sharer's stays", given: withIP(tagged(ownTag, clusterTag, releasableTag, "openstack-ccm_keep_other-uid"))},
	})
}

func TestAServiceThatIsDeletedAsSoonAsItIsAnnotatedLeavesARecord(t *testing.T) {
	for name, run := range map[string]func(model.Request, model.Observed) Plan{
		"with its load balancer": Release,
		"without":                func(r model.Request, o model.Observed) Plan { return Leftovers(r, o, false) },
	} {
		f := served()
		withIP(keep)(f)
		assert.Equal(t, []string{keepTag}, onlyAction[RetagFloatingIP](t, run(f.request, f.observe())).Add, name)
	}
}
