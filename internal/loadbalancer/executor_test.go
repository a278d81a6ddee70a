package loadbalancer

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// steps returns a Step for each name. It creates a security group, as the simplest of writes.
func steps(names ...string) []plan.Step {
	var all []plan.Step
	for _, name := range names {
		all = append(all, plan.Step{Change: report.Change{What: name}, Action: plan.CreateGroup{Opts: groups.CreateOpts{Name: name}}})
	}
	return all
}

// editedAfter is a Source that is edited once the cloud has had some writes.
type editedAfter struct {
	Source

	cloud  *simcloud.Cloud
	writes int
}

func (e editedAfter) IsCurrent() bool { return e.writes == 0 || len(e.cloud.Writes()) < e.writes }

func (editedAfter) Origins() model.Origins { return nil }

func TestWhatStopsAPlan(t *testing.T) {
	errNotEnforced := errors.New("the source ranges are not in force")
	ab := plan.Chain{Steps: steps("a", "b")}
	c := plan.Chain{Steps: steps("c")}
	disruptive := steps("a", "b")
	disruptive[0].IsDisruptive = true
	tolerated := steps("a", "b")
	tolerated[0].ToleratedAs = model.ReasonRequestRefused

	for name, tc := range map[string]struct {
		chains []plan.Chain
		// firstAnswer is the status of the first write, if that fails.
		firstAnswer       int
		editedAfterWrites int
		beforeOpening     error

		taken, err string
	}{
		"nothing":                             {chains: []plan.Chain{ab, c}, taken: "a b c"},
		"a refusal stops only its chain":      {chains: []plan.Chain{ab, c}, firstAnswer: http.StatusBadRequest, taken: "c", err: "cannot a"},
		"and a chain that needs all":          {chains: []plan.Chain{ab, {Steps: c.Steps, NeedsAll: true}}, firstAnswer: http.StatusBadRequest, err: "cannot a"},
		"in a vital chain it stops all":       {chains: []plan.Chain{{Steps: ab.Steps, IsVital: true}, c}, firstAnswer: http.StatusBadRequest, err: "cannot a"},
		"a tolerated refusal stops nothing":   {chains: []plan.Chain{{Steps: tolerated}, c}, firstAnswer: http.StatusBadRequest, taken: "b c"},
		"a write that may have worked":        {chains: []plan.Chain{ab, c}, firstAnswer: http.StatusGatewayTimeout, err: "cannot a"},
		"an edit stops it between steps":      {chains: []plan.Chain{ab, c}, editedAfterWrites: 1, taken: "a", err: ErrOutdated.Error()},
		"but what was taken away is put back": {chains: []plan.Chain{{Steps: disruptive}, c}, editedAfterWrites: 1, taken: "a b", err: ErrOutdated.Error()},
		"and an address is moved all the way": {chains: []plan.Chain{{Steps: ab.Steps, OpensAddress: true}, c}, editedAfterWrites: 1, taken: "a b", err: ErrOutdated.Error()},
		"an edit keeps an address shut":       {chains: []plan.Chain{c, {Steps: ab.Steps, OpensAddress: true}}, editedAfterWrites: 1, taken: "c", err: ErrOutdated.Error()},
		"so do source ranges that failed":     {chains: []plan.Chain{c, {Steps: ab.Steps, OpensAddress: true}}, beforeOpening: errNotEnforced, taken: "c", err: errNotEnforced.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := simcloud.New()
				if tc.firstAnswer != 0 {
					sim.Inject(simcloud.Fault{Path: "security-groups", Times: 1, Status: tc.firstAnswer, Body: `{"NeutronError":{"message":"no"}}`})
				}
				cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
				client := openstack.NewClient(cfg.Cloud, openstack.Options{Transport: sim})
				x := executor{
					writer: newWriter(newReaders(t.Context(), client).prompt, model.Observed{}, &history{}),
					guard: guard{
						source:        editedAfter{cloud: sim, writes: tc.editedAfterWrites},
						beforeOpening: func(context.Context) error { return tc.beforeOpening },
					},
				}

				err := x.run(t.Context(), plan.Plan{Chains: tc.chains})
				var taken []string
				for _, step := range x.taken {
					taken = append(taken, step.What)
				}
				assert.Equal(t, tc.taken, strings.Join(taken, " "))
				if tc.err == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, tc.err)
				}
			})
		})
	}
}
