package plan

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const fillPool80 = "set the members of port 80/TCP (2 added, 0 removed)"

func TestListenersFollowThePorts(t *testing.T) {
	testPlans(t, Use, []planCase{
		{
			name:  "UDP beside TCP on one number",
			given: func(f *fixture) { f.want(tcp(80), udp(80)) },
			want:  []string{"create the UDP listener on port 80", "create the UDP pool of port 80/UDP", "set the members of port 80/UDP (2 added, 0 removed)"},
			then: func(t *testing.T, f *fixture) {
				assert.Equal(t, "listener_1_"+ownName, f.listeners[1].Name)
				assert.Equal(t, "pool_1_"+ownName, f.pools[1].Name)
			},
		},
		{
			name:  "the old port goes before the new one comes",
			given: func(f *fixture) { f.want(tcp(81)) },
			want: []string{
				deletePool80, deleteListener80,
				"create the TCP listener on port 81", "create the TCP pool of port 81/TCP", "set the members of port 81/TCP (2 added, 0 removed)",
			},
		},
		{name: "the order of the ports does not matter", given: func(f *fixture) {
			f.addListener(81, ownName, ownTag)
			f.want(tcp(81), tcp(80))
		}},
		{
			name: "a pool that another listener uses stays",
			given: func(f *fixture) {
				f.addListener(81, ownName, ownTag)
				f.listeners[1].DefaultPoolID = "pool-80"
				f.pools = f.pools[:1]
			},
			want: []string{"! delete the TCP listener on port 81"},
		},
	})
}

func TestAForeignListenerIsLeftAlone(t *testing.T) {
	testPlans(t, Use, []planCase{
		{name: "a sharer's", given: (*fixture).addSharer},
		{name: "the owner's", given: (*fixture).share},
		{name: "a sharer's under OCCM", given: func(f *fixture) { f.addListener(443, otherName) }},
		{name: "a namesake's", given: func(f *fixture) { f.addListener(443, ownName, otherTag) }},
		{name: "one made by hand", given: func(f *fixture) { f.addHandmadeListener(22) }},
		{name: "one on the Service's port", failure: model.ReasonNotOurs, given: func(f *fixture) {
			f.addSharer()
			f.want(tcp(80), forwarded(443))
		}},
	})
}

func TestANewListenerHasAllItsSettings(t *testing.T) {
	want := terminated(443)
	want.ForwardsFor = true
	want.ConnectionLimit = 100
	want.AllowedCIDRs = []string{"192.0.2.0/24"}
	want.Timeouts = &model.Timeouts{ClientData: 1, MemberConnect: 2, MemberData: 3, TCPInspect: 4}
	f := bare()
	f.want(want)
	assert.Equal(t, listeners.CreateOpts{
		LoadbalancerID:         "lb",
		Name:                   "listener_0_" + ownName,
		Tags:                   []string{ownTag, ownName},
		Protocol:               "TERMINATED_HTTPS",
		ProtocolPort:           443,
		ConnLimit:              new(100),
		DefaultTlsContainerRef: "containers/certificate",
		AllowedCIDRs:           []string{"192.0.2.0/24"},
		InsertHeaders:          map[string]string{"X-Forwarded-For": "true"},
		TimeoutClientData:      new(1),
		TimeoutMemberConnect:   new(2),
		TimeoutMemberData:      new(3),
		TimeoutTCPInspect:      new(4),
	}, onlyAction[CreateListener](t, f.plan(t, Use)).Opts)
}

func TestAListenerUpdateSetsOnlyWhatDiffers(t *testing.T) {
	type (
		have = listeners.Listener
		opts = listeners.UpdateOpts
	)
	office := []string{"192.0.2.0/24", "198.51.100.0/24"}
	for _, tc := range []struct {
		name         string
		given        func(*model.Listener, *have)
		want         *opts
		isDisruptive bool
	}{
		{name: "connection limit", given: func(w *model.Listener, _ *have) { w.ConnectionLimit = 5 }, want: &opts{ConnLimit: new(5)}},
		{
			name: "timeouts",
			given: func(w *model.Listener, _ *have) {
				w.Timeouts = &model.Timeouts{ClientData: 1, MemberConnect: 2, MemberData: 3}
			},
			want: &opts{TimeoutClientData: new(1), TimeoutMemberConnect: new(2), TimeoutMemberData: new(3), TimeoutTCPInspect: new(0)},
		},
		{name: "a load balancer without timeouts", given: func(_ *model.Listener, h *have) { h.TimeoutClientData = 50000 }},
		{name: "certificate", given: func(w *model.Listener, _ *have) { w.TLSRef = "new" }, want: &opts{DefaultTlsContainerRef: new("new")}},
		{
			name: "X-Forwarded-For on keeps other headers",
			given: func(w *model.Listener, h *have) {
				w.ForwardsFor = true
				h.InsertHeaders = map[string]string{"X-Forwarded-Port": "true"}
			},
			want: &opts{InsertHeaders: &map[string]string{"X-Forwarded-Port": "true", "X-Forwarded-For": "true"}},
		},
		{
			name:  "X-Forwarded-For off",
			given: func(_ *model.Listener, h *have) { h.InsertHeaders = map[string]string{"X-Forwarded-For": "True"} },
			want:  &opts{InsertHeaders: &map[string]string{}},
		},
		{
			name:  "tags, with others' kept",
			given: func(_ *model.Listener, h *have) { h.Tags = []string{"", "billing", stagingName, ownTag} },
			want:  &opts{Tags: &[]string{"billing", ownTag, ownName}},
		},
		{name: "source ranges", given: func(w *model.Listener, _ *have) { w.AllowedCIDRs = office }, want: &opts{AllowedCIDRs: &office}, isDisruptive: true},
		{name: "source ranges in another order", given: func(w *model.Listener, h *have) {
			w.AllowedCIDRs = office
			h.AllowedCIDRs = []string{office[1], office[0]}
		}},
		{name: "source ranges that Octavia may not have applied", want: &opts{AllowedCIDRs: &office}, isDisruptive: true, given: func(w *model.Listener, h *have) {
			w.AllowedCIDRs = office
			h.AllowedCIDRs = office
			h.ProvisioningStatus = model.StatusError
		}},
		{name: "source ranges removed", given: func(_ *model.Listener, h *have) { h.AllowedCIDRs = office }, want: &opts{AllowedCIDRs: &[]string{}}},
		{name: "OCCM's everyone", given: func(_ *model.Listener, h *have) { h.AllowedCIDRs = []string{"0.0.0.0/0"} }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f.wantedListener(), f.listeners[0])
			p := f.plan(t, Use)
			if tc.want == nil {
				assert.Empty(t, describe(p.Steps()))
				return
			}
			assert.Equal(t, UpdateListener{ID: "listener-80", Opts: *tc.want}, onlyAction[UpdateListener](t, p))
			assert.Equal(t, tc.isDisruptive, p.Steps()[0].IsDisruptive)
		})
	}
}

func TestOCCMsEveryoneMustNotShutOutASecondVIP(t *testing.T) {
	f := served()
	f.listeners[0].AllowedCIDRs = []string{"0.0.0.0/0"}
	f.lb.AdditionalVips = []loadbalancers.AdditionalVip{{IPAddress: "fd00::5"}}
	assert.Equal(t, &[]string{}, onlyAction[UpdateListener](t, f.plan(t, Use)).Opts.AllowedCIDRs)
}

func TestAListenerIsReplacedOnlyOnceItsSuccessorIsAccepted(t *testing.T) {
	const deleteTrial = "delete the trial listener"
	testPlans(t, Use, []planCase{
		{
			name:  "to TLS",
			given: func(f *fixture) { f.want(terminated(80)) },
			want: []string{
				"try out a TERMINATED_HTTPS listener for port 80, as " + model.TLSAnnotation + " asks", deleteTrial,
				"create the HTTP pool of port 80/TCP", fillPool80,
				deletePool80, deleteListener80, "create the TERMINATED_HTTPS listener on port 80",
			},
		},
		{
			name: "with the pool of an earlier try, while the old pool follows the Nodes",
			given: func(f *fixture) {
				f.want(forwarded(80))
				f.wantNodes(1, 2, 3)
				f.addPool("started", pools.ProtocolHTTP, ownTag).Members = []pools.Member{member(1, 30080), member(2, 30080), member(3, 30080)}
			},
			want: []string{
				"set the members of port 80/TCP (1 added, 0 removed)",
				"try out a HTTP listener for port 80, as " + model.ForwardedForAnnotation + " asks", deleteTrial,
				deletePool80, deleteListener80, "create the HTTP listener on port 80",
			},
			then: func(t *testing.T, f *fixture) { assert.Equal(t, "started", f.listeners[0].DefaultPoolID) },
		},
		{
			name:  "to TCP, which needs no trial",
			given: func(f *fixture) { f.listeners[0].Protocol = "HTTP" },
			want:  []string{"create the TCP pool of port 80/TCP", fillPool80, deletePool80, "! delete the HTTP listener on port 80", "create the TCP listener on port 80"},
		},
	})
}

func TestATrialListenerIsSwitchedOffAndOnASparePort(t *testing.T) {
	f := served()
	f.addHandmadeListener(65535)
	f.addListener(65533, ownName, ownTag)
	f.want(terminated(80), tcp(65534))
	trial := model.Find(f.plan(t, Use).Steps(), func(s Step) bool { return !s.IsDisruptive }).Action.(CreateListener).Opts
	assert.Equal(t, 65532, trial.ProtocolPort)
	assert.Equal(t, new(false), trial.AdminStateUp)
	assert.Equal(t, "listener_trial_"+ownName, trial.Name)
	assert.Equal(t, "containers/certificate", trial.DefaultTlsContainerRef)
}

func TestStuckPartsAreReported(t *testing.T) {
	inError := []report.Reason{model.ReasonInError}
	testPlans(t, Use, []planCase{
		{name: "listener", given: func(f *fixture) { f.listeners[0].ProvisioningStatus = "PENDING_UPDATE" }, notices: inError},
		{name: "pool", given: func(f *fixture) { f.pools[0].ProvisioningStatus = "PENDING_UPDATE" }, notices: inError},
		{name: "member", given: func(f *fixture) { f.pools[0].Members[1].ProvisioningStatus = "PENDING_CREATE" }, notices: inError},
	})
}
