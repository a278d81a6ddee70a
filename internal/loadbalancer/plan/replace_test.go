package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestWhichSettingsCallForAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		r    model.Request
		lb   model.LoadBalancer
		want string
	}{
		"a setting that is not made asks for nothing": {model.Request{}, model.LoadBalancer{FlavorID: "f", AvailabilityZone: "z", VipSubnetID: "s"}, ""},
		"each is named": {
			model.Request{FlavorID: "g", VIP: model.VIPRequest{SubnetID: "t"}}, model.LoadBalancer{FlavorID: "f", VipSubnetID: "s"},
			`flavor-id is "g", where it has "f"; subnet-id is "t", where it has "s"`},
		"the default provider asks for nothing": {model.Request{Provider: "amphora", MayUseAnyProvider: true}, model.LoadBalancer{Provider: "f5"}, ""},
		"an alias is the same provider":         {model.Request{Provider: "octavia"}, model.LoadBalancer{Provider: "amphorav2"}, ""},
		"ovn has no flavor and no zone":         {model.Request{Provider: "ovn", FlavorID: "f", AvailabilityZone: "z"}, model.LoadBalancer{Provider: "ovn"}, ""},
		"port-id wins over the subnet":          {model.Request{VIP: model.VIPRequest{PortID: "p", SubnetID: "t"}}, model.LoadBalancer{VipSubnetID: "s"}, ""},
		"with IPv6 the subnet is only a hint": {
			model.Request{Families: []model.Family{model.IPv6}, VIP: model.VIPRequest{SubnetID: "v4"}}, model.LoadBalancer{VipSubnetID: "v6"}, ""},
	} {
		o := model.Observed{Version: 26, Candidate: model.Candidate{LoadBalancer: &c.lb}}
		assert.Equal(t, c.want, strings.Join(UnappliedSettings(c.r, o), "; "), name)
	}
}

func TestWhenASuccessorIsDeleted(t *testing.T) {
	r := model.Request{FlavorID: "large"}
	for want, c := range map[verdict]struct {
		status, flavor string
		isWanted       bool
	}{
		successorIsBusy:    {"PENDING_CREATE", "large", false},
		successorNotWanted: {"ACTIVE", "large", false},
		successorOutdated:  {"ACTIVE", "small", true},
		successorIsBroken:  {"ERROR", "large", true},
		successorIsWanted:  {"ACTIVE", "large", true},
	} {
		tag := "openstack-ccm_replaces_old." + settingsDigest(model.Request{FlavorID: c.flavor})
		assert.Equal(t, want, mayDeleteSuccessor(r, &model.LoadBalancer{ProvisioningStatus: c.status, Tags: []string{tag}}, c.isWanted))
	}
}

func TestASuccessorKeepsWhatTheServiceDoesNotName(t *testing.T) {
	old := &model.LoadBalancer{Provider: "f5", FlavorID: "small", AvailabilityZone: "az1", VipSubnetID: "s"}
	assert.Equal(t, model.Request{Provider: "f5", FlavorID: "large", AvailabilityZone: "az1", VIP: model.VIPRequest{SubnetID: "s"}},
		ForSuccessor(model.Request{Provider: "amphora", MayUseAnyProvider: true, FlavorID: "large"}, old))
	assert.Equal(t, model.Request{Provider: "amphora", VIP: model.VIPRequest{SubnetID: "s"}}, ForSuccessor(model.Request{Provider: "amphora"}, old))
}

func TestWhenAReplacementIsPastGoingBack(t *testing.T) {
	old := model.Candidate{LoadBalancer: &model.LoadBalancer{VipPortID: "old"}}
	for name, c := range map[string]struct {
		port              string
		isAnnotated, want bool
	}{
		"the floating IP is on the old one":           {"old", false, false},
		"it has moved, and the Service does not know": {"new", false, true},
		"it was detached before it moved":             {"", false, false},
		"it was detached after it had moved":          {"", true, true},
		"it was moved back by hand":                   {"old", true, false},
	} {
		successor := model.Candidate{LoadBalancer: &model.LoadBalancer{VipPortID: "new"}, Relation: model.Relation{IsAnnotated: c.isAnnotated}}
		assert.Equal(t, c.want, HasAddressMoved(old, successor, []*model.FloatingIP{{PortID: c.port}}), name)
	}
}
