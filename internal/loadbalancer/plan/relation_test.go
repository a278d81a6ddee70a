package plan

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestMayBeRelated(t *testing.T) {
	deleted := loadBalancer(ownName, ownTag)
	deleted.ProvisioningStatus = model.StatusDeleted
	for _, tc := range []struct {
		name, annotation string
		lb               *model.LoadBalancer
		want             bool
	}{
		{name: "name", lb: loadBalancer(ownName), want: true},
		{name: "name under another cluster name", lb: loadBalancer(stagingName), want: true},
		{name: "in-tree name", lb: loadBalancer(inTreeName), want: true},
		{name: "OCCM's tag for a sharer", lb: loadBalancer(otherName, ownName), want: true},
		{name: "Service tag", lb: loadBalancer("renamed", ownTag), want: true},
		{name: "owner tag", lb: loadBalancer("renamed", ownerTag), want: true},
		{name: "annotation", lb: loadBalancer("handmade"), annotation: "lb", want: true},
		{name: "another Service's", lb: loadBalancer(otherName, otherName, otherTag, otherOwnerTag, clusterTag)},
		{name: "deleted", lb: deleted},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest()
			r.LoadBalancerID = tc.annotation
			assert.Equal(t, tc.want, MayBeRelated(r, tc.lb))
		})
	}
}

func TestOwnershipOfALoadBalancerTakesProof(t *testing.T) {
	const (
		unrelated = "unrelated"
		sharer    = "sharer"
		owner     = "owner"
	)
	described := loadBalancer("renamed")
	described.Description = "My shop " + ownerTag
	for _, tc := range []struct {
		name                                string
		lb                                  *model.LoadBalancer
		isAnnotated, isPublished, needsTags bool
		formerUID                           string
		want                                string
	}{
		{name: "a name alone", lb: loadBalancer(ownName, ownName), want: unrelated},
		{name: "a namesake with another owner tag", lb: loadBalancer(ownName, otherOwnerTag, otherTag), want: unrelated},
		{name: "owner tag", lb: loadBalancer("renamed", ownerTag), want: owner},
		{name: "owner tag in the description", lb: described, want: owner},
		{name: "the in-tree name holds the UID", lb: loadBalancer(inTreeName), want: owner},
		{name: "name and annotation", lb: loadBalancer(ownName), isAnnotated: true, want: owner},
		{name: "name and address", lb: loadBalancer(ownName), isPublished: true, want: owner},
		{name: "another's owner tag outweighs name and annotation", lb: loadBalancer(ownName, otherOwnerTag), isAnnotated: true, isPublished: true, want: sharer},
		{name: "Service tag on another's", lb: loadBalancer(otherName, otherOwnerTag, ownTag), want: sharer},
		{name: "annotation alone", lb: loadBalancer("handmade"), isAnnotated: true, want: sharer},
		{name: "address under another name", lb: loadBalancer(otherName), isPublished: true, want: sharer},
		{name: "former cluster name and address", lb: loadBalancer(stagingName, stagingName), isPublished: true, want: owner},
		{name: "another cluster name and annotation", lb: loadBalancer(stagingName), isAnnotated: true, want: sharer},
		{name: "another cluster's, shared under OCCM", lb: loadBalancer(stagingName, ownName), isPublished: true, want: sharer},
		{name: "another cluster's, shared under us", lb: loadBalancer(stagingName, ownTag), isPublished: true, want: sharer},
		{name: "the former Service's", lb: loadBalancer(ownName, formerOwnerTag), want: unrelated},
		{name: "the former Service's, taken over", lb: loadBalancer(ownName, formerOwnerTag), formerUID: "former-uid", want: owner},
		{name: "under another controller, no tag", lb: loadBalancer(inTreeName), isAnnotated: true, isPublished: true, needsTags: true, want: unrelated},
		{name: "under another controller, tagged", lb: loadBalancer(ownName, ownerTag), needsTags: true, want: owner},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest()
			r.OnlyTagsAreProof = tc.needsTags
			r.Owner.FormerUID = tc.formerUID
			if tc.isAnnotated {
				r.LoadBalancerID = tc.lb.ID
			}
			c, isRelated := Relate(r, tc.lb, tc.isPublished)
			got := unrelated
			switch {
			case isRelated && c.IsOwner:
				got = owner
			case isRelated:
				got = sharer
			}
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.isAnnotated, c.IsAnnotated)
		})
	}
}

func TestNeedsAddressAsEvidence(t *testing.T) {
	for _, tc := range []struct {
		name, annotation    string
		lb                  *model.LoadBalancer
		isUnpublished, want bool
	}{
		{name: "no tag settles it", lb: loadBalancer(ownName), want: true},
		{name: "annotated", lb: loadBalancer(ownName), annotation: "lb", want: true},
		{name: "shared under OCCM", lb: loadBalancer(otherName, otherOwnerTag, ownName), want: true},
		{name: "nothing is published", lb: loadBalancer(ownName), isUnpublished: true},
		{name: "the annotation names another", lb: loadBalancer(ownName), annotation: "another"},
		{name: "it has the Service's tag", lb: loadBalancer(ownName, ownTag)},
		{name: "a namesake owns it", lb: loadBalancer(ownName, otherOwnerTag, ownName)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRequest()
			r.LoadBalancerID = tc.annotation
			if !tc.isUnpublished {
				r.PublishedIPs = []netip.Addr{model.ParseIP(ownAddress)}
			}
			assert.Equal(t, tc.want, NeedsAddressAsEvidence(r, tc.lb))
		})
	}
}

func TestRank(t *testing.T) {
	candidate := func(id string, relation model.Relation) model.Candidate {
		lb := loadBalancer(ownName)
		lb.ID = id
		return model.Candidate{LoadBalancer: lb, Relation: relation}
	}
	var (
		ownsByTag   = model.Relation{IsTagged: true, IsOwner: true}
		toShare     = candidate("to share", model.Relation{IsAnnotated: true})
		replacement = candidate("replacement", ownsByTag)
		annotated   = candidate("annotated", model.Relation{IsAnnotated: true, IsTagged: true, IsOwner: true})
		owned       = candidate("owned", ownsByTag)
		twin        = candidate("twin", ownsByTag)
		older       = candidate("the older", ownsByTag)
		shared      = candidate("shared", model.Relation{IsTagged: true})
		published   = candidate("published", model.Relation{IsPublished: true, IsOwner: true})
		inTree      = candidate("in-tree", model.Relation{IsOwner: true})
	)
	replacement.LoadBalancer.VipAddress = "10.0.0.99"
	older.LoadBalancer.CreatedAt = serviceCreatedAt.Add(-time.Hour)
	r := newRequest()
	r.IsInternal = true
	r.LoadBalancerIP = model.ParseIP("10.0.0.99")

	type candidates = []model.Candidate
	for _, tc := range []struct {
		name        string
		given, want candidates
	}{
		{"one", candidates{published}, candidates{published}},
		{"by relation", candidates{inTree, shared, owned, annotated, replacement, toShare}, candidates{toShare, replacement, annotated, owned, shared, inTree}},
		{"then by age and ID", candidates{twin, owned, older}, candidates{older, owned, twin}},
		{"an address comes before the in-tree name", candidates{inTree, published}, candidates{published, inTree}},
		{"an address counts only when nothing better does", candidates{published, shared}, candidates{shared}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			given := slices.Clone(tc.given)
			ranked, err := Rank(r, given)
			require.NoError(t, err)
			assert.Equal(t, tc.want, ranked)
			assert.Equal(t, tc.given, given, "Rank changed its input")
		})
	}

	t.Run("two by address alone are not guessed between", func(t *testing.T) {
		ranked, err := Rank(r, candidates{published, candidate("second", published.Relation)})
		assert.Equal(t, model.ReasonNotOurs, reasonOf(err))
		assert.Empty(t, ranked)
	})
}

func TestAForeignListenerIsNotTheServices(t *testing.T) {
	for _, tc := range []struct {
		name, lbName, listenerName string
		tags                       []string
		port                       int
		asOwner, asSharer          bool
	}{
		{name: "own UID", tags: []string{ownTag, otherName}, asOwner: true, asSharer: true},
		{name: "another UID, with the Service's name and port", tags: []string{otherTag, ownName}, port: 80},
		{name: "the load balancer's name is its owner's", lbName: stagingName, tags: []string{stagingName}, asOwner: true},
		{name: "the name of a namesake that owns the load balancer", lbName: ownName, tags: []string{ownName}, asOwner: true},
		{name: "OCCM's tag for the Service", lbName: otherName, tags: []string{ownName}, asOwner: true, asSharer: true},
		{name: "OCCM's tag for another Service", lbName: ownName, tags: []string{otherName}, port: 80},
		{name: "no tags and no name", asOwner: true},
		{name: "no tags and a provider's name", listenerName: "listener_0_" + inTreeName, asOwner: true},
		{name: "made by hand on the Service's port", listenerName: "http", port: 80, asOwner: true},
		{name: "made by hand on another port", listenerName: "ssh", port: 22},
		{name: "made by hand, and tagged like a handmade load balancer", lbName: "shop", listenerName: "ssh", tags: []string{"shop"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := &listeners.Listener{Name: tc.listenerName, Tags: tc.tags, Protocol: "TCP", ProtocolPort: tc.port}
			c := model.Candidate{LoadBalancer: loadBalancer(tc.lbName)}
			assert.Equal(t, tc.asSharer, OwnsListener(newRequest(), c, l), "as a sharer")
			c.IsOwner = true
			assert.Equal(t, tc.asOwner, OwnsListener(newRequest(), c, l), "as the owner")
		})
	}
}

func TestUnusedPoolsAreOnlyTheServices(t *testing.T) {
	for _, tc := range []struct {
		name, lbName      string
		pool              pools.Pool
		asOwner, asSharer bool
	}{
		{name: "own UID", pool: pools.Pool{Tags: []string{ownTag}}, asOwner: true, asSharer: true},
		{name: "in use", pool: pools.Pool{Tags: []string{ownTag}, Listeners: []pools.ListenerID{{ID: "listener"}}}},
		{name: "another UID, with the Service's name", pool: pools.Pool{Name: "pool_0_" + ownName, Tags: []string{otherTag}}},
		{name: "the Service's name", lbName: otherName, pool: pools.Pool{Name: "pool_0_" + ownName}, asOwner: true, asSharer: true},
		{name: "the name of a namesake that owns the load balancer", lbName: ownName, pool: pools.Pool{Name: "pool_0_" + ownName}, asOwner: true},
		{name: "in-tree name", pool: pools.Pool{Name: "pool_" + inTreeName + "_0"}, asOwner: true},
		{name: "another Service's name", pool: pools.Pool{Name: "pool_0_" + otherName}},
		{name: "made by hand", pool: pools.Pool{Name: "copy_" + ownName}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := model.Observed{Pools: []*pools.Pool{&tc.pool}}
			o.LoadBalancer = loadBalancer(tc.lbName)
			assert.Equal(t, tc.asSharer, len(UnusedPools(newRequest(), o)) == 1, "as a sharer")
			o.IsOwner = true
			assert.Equal(t, tc.asOwner, len(UnusedPools(newRequest(), o)) == 1, "as the owner")
		})
	}
}
