package plan

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	tidyLB      = "rename or retag load balancer lb"
	tagListener = "set the tags of the listener on port 80/TCP"
)

func TestTagsComeFirstAndTheNameLast(t *testing.T) {
	isAdopted := func(t *testing.T, f *fixture) {
		assert.Equal(t, ownName, f.lb.Name)
		assert.ElementsMatch(t, []string{ownName, ownTag, ownerTag, clusterTag}, f.lb.Tags)
		assert.ElementsMatch(t, ownership.Former.Set([]string{ownName, ownTag}, f.request.Owner.FormerUID), f.listeners[0].Tags)
		assert.ElementsMatch(t, []string{ownTag, clusterTag, releasableTag}, f.ips[0].Tags)
	}
	renamed := []string{markLB, tagListener, tagIP, tidyLB}
	testPlans(t, Use, []planCase{
		{name: "OCCM's", given: func(f *fixture) { f.leftByOCCM(ownName) }, want: []string{markLB, tagListener, tagIP}, then: isAdopted},
		{name: "under a former cluster name", given: func(f *fixture) { f.leftByOCCM(stagingName) }, want: renamed, then: isAdopted},
		{name: "the in-tree provider's", want: renamed, then: isAdopted, given: func(f *fixture) {
			f.leftByOCCM(inTreeName)
			f.lb.Tags = nil
			f.listeners[0].Tags = nil
			f.ips[0].Description = ""
		}},
		{name: "taken over from a former Service", want: renamed, then: isAdopted, given: func(f *fixture) {
			f.request.Owner.FormerUID = "former-uid"
			f.lb.Tags = []string{ownName, formerTag, formerOwnerTag, "openstack-ccm_cluster_former-id"}
			f.listeners[0].Tags = []string{ownName, formerTag}
			f.ips[0].Tags = []string{formerTag}
		}},
		{name: "a name and a tag that were given by hand stay", given: func(f *fixture) {
			f.lb.Name = "front door"
			f.lb.Tags = append(f.lb.Tags, "billing")
		}},
		{name: "a sharer renames nothing", given: func(f *fixture) {
			f.lb = loadBalancer(stagingName, stagingName, otherOwnerTag, otherTag, ownName, ownTag)
		}},
		{name: "the name of a sharer in another cluster stays", given: func(f *fixture) {
			f.lb.Tags = append(f.lb.Tags, stagingName)
			f.addListener(443, stagingName)
		}},
		{name: "the cluster's ID is not known yet", given: func(f *fixture) { f.request.Owner.ClusterID = "" }},
	})
}

func TestAnOctaviaWithoutTags(t *testing.T) {
	testPlans(t, Use, []planCase{
		{name: "nothing to do", given: (*fixture).withoutOctaviaTags},
		{
			name: "adoption is recorded in the description",
			given: func(f *fixture) {
				f.withoutOctaviaTags()
				f.lb.Description = "My shop"
			},
			want: []string{markLB},
			then: func(t *testing.T, f *fixture) {
				assert.Equal(t, "My shop "+ownerTag, f.lb.Description)
				assert.Empty(t, f.lb.Tags)
			},
		},
		{
			name: "an upgrade moves the tags out of the description",
			given: func(f *fixture) {
				f.withoutOctaviaTags()
				f.lb.Description += " " + ownership.Created
				f.version = 5
			},
			want: []string{markLB, tagListener},
			then: func(t *testing.T, f *fixture) {
				assert.Equal(t, "My shop", f.lb.Description)
				assert.ElementsMatch(t, []string{ownName, ownTag, ownerTag, clusterTag, ownership.Created}, f.lb.Tags)
			},
		},
	})
}

func TestARenameIsReportedOnlyOnceItIsDone(t *testing.T) {
	f := served()
	f.lb.Name = stagingName
	p := f.plan(t, Use)
	require.Equal(t, []string{tidyLB}, describe(p.Steps()))
	assert.Equal(t, []report.Reason{model.ReasonRename}, reasonsOf(p.Steps()[0].Notices))
	assert.Empty(t, p.Notices)
}

func TestRetaggingKeepsTagsThatCameSinceThePlan(t *testing.T) {
	lb := loadBalancer(ownName, "old", otherName, "new")
	opts := RetagLoadBalancer{Add: []string{"new", "newer"}, Remove: []string{"old"}}.Opts(lb, 28)
	assert.Equal(t, loadbalancers.UpdateOpts{Tags: &[]string{otherName, "new", "newer"}}, opts)
	assert.Equal(t, []string{"old", otherName, "new"}, lb.Tags)

	opts = RetagLoadBalancer{Remove: lb.Tags}.Opts(lb, 28)
	assert.Equal(t, &[]string{}, opts.Tags, "nil would be sent as null")
}

func TestNeutronMayRefuseTags(t *testing.T) {
	f := served()
	f.wantGroup()
	f.addGroup().Tags = []string{}
	f.ips[0].Tags = []string{}
	steps := f.plan(t, Use).Steps()
	require.Len(t, steps, 2)
	for _, s := range steps {
		assert.Equal(t, model.ReasonRequestRefused, s.ToleratedAs, s.What)
	}
}
