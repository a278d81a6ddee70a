//go:build lab && linux

// Package benchtraffic counts the requests that are lost while pods and Nodes change.
// It is a test binary so that it can share the tests' harness; make bench-traffic runs it.
package benchtraffic

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
)

var (
	peer = flag.String("peer", "", "another controller binary to run on the same work")
	only = flag.String("only", "", "a pattern for the scenarios to run")
)

// lead is how long the load runs before the change.
const lead = 3 * time.Second

// service is a kind of Service, and the scenarios that take turns on one such.
type service struct {
	name      string
	provider  dataplane.Provider
	options   []cluster.ServiceOption
	scenarios []scenario
}

func (s service) title(of scenario) string {
	return fmt.Sprintf("%s, %s: %s", s.provider, s.name, of.name)
}

type scenario struct {
	name string
	// pods has the index of a Node for each pod that is there at the start.
	pods []int
	// duration is that of the load.
	duration time.Duration
	// isHandover is set if the scenario goes from our controller to the peer. It runs once, and only with a peer.
	isHandover bool
	// prepare and restore are outside the measurement. Any of the three may be nil.
	prepare, change, restore func(*run)
	// most returns the longest outage that meets the target. If it is nil, nothing may be lost.
	most func(result) time.Duration
}

// run is one controller's turn with one Service.
type run struct {
	dataplane.T

	controller dataplane.Controller
	app        *dataplane.App
	client     dataplane.Client
}

type result struct {
	requests dataplane.Requests
	// actives are the times from the change to each return of the load balancer to ACTIVE.
	actives []time.Duration
}

func (r result) String() string {
	failed := r.requests.Failed()
	text := fmt.Sprintf("%d of %d failed", len(failed), len(r.requests))
	if len(failed) > 0 {
		text += fmt.Sprintf(" in %.1f s", r.requests.Outage().Seconds())
		if r.requests[len(r.requests)-1].At-failed[len(failed)-1].At < time.Second {
			text += ", to the end"
		}
	}
	if len(r.actives) == 0 {
		return text + "; no update"
	}
	var seconds []string
	for _, at := range r.actives {
		seconds = append(seconds, fmt.Sprintf("%.1f", at.Seconds()))
	}
	return text + "; ACTIVE after " + strings.Join(seconds, ", ") + " s"
}

func TestLostRequests(t *testing.T) {
	chosen := choose(t)
	ours := map[string]string{}
	theirs := map[string]string{}
	dataplane.Run(t, func(t dataplane.T) {
		t.Run("ours", func(t dataplane.T) { measureAll(t, chosen, "", ours) })
		if *peer != "" {
			t.Run("peer", func(t dataplane.T) { measureAll(t, chosen, *peer, theirs) })
		}
	})

	fmt.Println()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	missed := 0
	for _, s := range chosen {
		for _, scenario := range s.scenarios {
			title := s.title(scenario)
			if cell, isMeasured := ours[title]; isMeasured {
				_, _ = fmt.Fprintf(table, "%s\t%s\n", title, cell)
				missed += strings.Count(cell, missedMark)
			}
			if cell, isMeasured := theirs[title]; isMeasured {
				_, _ = fmt.Fprintf(table, "  peer\t%s\n", cell)
			}
		}
	}
	require.NoError(t, table.Flush())
	if missed > 0 {
		t.Errorf("%d targets were missed", missed)
	}
}

// choose returns the services with only the scenarios that were asked for.
func choose(t *testing.T) (chosen []service) {
	pattern, err := regexp.Compile(*only)
	require.NoError(t, err)
	for _, s := range services {
		s.scenarios = slices.DeleteFunc(slices.Clone(s.scenarios), func(of scenario) bool {
			return !pattern.MatchString(s.title(of)) || of.isHandover && *peer == ""
		})
		if len(s.scenarios) > 0 {
			chosen = append(chosen, s)
		}
	}
	require.NotEmpty(t, chosen, "no scenario matches %q", *only)
	return chosen
}

// measureAll fills in a cell for each scenario, by its title. A peer is held to no target.
func measureAll(t dataplane.T, chosen []service, peer string, cells map[string]string) {
	for i, s := range chosen {
		t.Run(fmt.Sprint(s.provider, " ", s.name), func(t dataplane.T) {
			r := &run{T: t, controller: dataplane.Controller{Peer: peer, Provider: s.provider}}
			t.StartController(r.controller)
			defer t.StopController()
			r.app = t.Deploy(fmt.Sprint("bench-", i), nil, s.options...)
			defer t.Remove(r.app)
			r.place(s.scenarios[0].pods)
			r.client = t.AwaitAddress(r.app)

			for _, scenario := range s.scenarios {
				if scenario.isHandover && peer != "" {
					continue
				}
				result := r.measure(scenario)
				title := s.title(scenario)
				if peer == "" {
					cells[title] = result.String() + verdict(scenario, result)
					fmt.Printf("%s: %s\n", title, cells[title])
				} else {
					cells[title] = result.String()
					fmt.Printf("peer, %s: %s\n", title, cells[title])
				}
				if failed := result.requests.Failed(); len(failed) > 0 {
					fmt.Printf("  the first began %.1f s after the change: %v\n", (failed[0].At - lead).Seconds(), failed[0].Err)
				}
			}
		})
	}
}

const missedMark = "MISSED"

func verdict(s scenario, r result) string {
	var most time.Duration
	if s.most != nil {
		most = s.most(r)
	}
	switch {
	case r.requests.Outage() > most:
		return fmt.Sprintf(" (%s %.1f s)", missedMark, most.Seconds())
	case most > 0:
		return fmt.Sprintf(" (max %.1f s)", most.Seconds())
	}
	return ""
}

func (r *run) measure(s scenario) result {
	r.place(s.pods)
	r.do(s.prepare)
	defer r.do(s.restore)
	r.settle()

	load := r.StartLoad(r.client)
	time.Sleep(lead)
	stopWatching := r.WatchUpdates(r.app)
	r.do(s.change)
	time.Sleep(s.duration - dataplane.Interval/2 - load.Elapsed())
	return result{requests: load.Stop(), actives: stopWatching()}
}

func (r *run) do(step func(*run)) {
	if step != nil {
		step(r)
	}
}

// place gives the Service pods on just these Nodes, and keeps those that are in the right place.
func (r *run) place(nodes []int) {
	surplus := slices.Clone(r.app.Pods)
	for _, index := range nodes {
		node := r.Nodes[index]
		if i := slices.IndexFunc(surplus, func(p *dataplane.Pod) bool { return p.Node == node }); i >= 0 {
			surplus = slices.Delete(surplus, i, i+1)
		} else {
			r.AddPod(r.app, node)
		}
	}
	for _, pod := range surplus {
		r.StopPod(r.app, pod)
	}
}

// settle waits until the last change has had its effect: every pod has answered, and nothing is lost.
// Some controllers never get there, so it gives up once a monitor would have.
func (r *run) settle() {
	const gathering, monitorDelay = 3 * time.Second, 20 * time.Second
	time.Sleep(gathering)
	r.AwaitActive(cluster.LoadBalancerID(r.app.Service))
	load := r.StartLoad(r.client)
	defer load.Stop()
	for load.Elapsed() < monitorDelay && (load.Streak(0, dataplane.FromAnyPod) != nil || !r.haveAllAnswered(load.Finished())) {
		time.Sleep(time.Second)
	}
}

func (r *run) haveAllAnswered(requests dataplane.Requests) bool {
	return !slices.ContainsFunc(r.app.Pods, func(pod *dataplane.Pod) bool {
		return !slices.ContainsFunc(requests, func(request dataplane.Request) bool { return request.Answer.Pod == pod.Name })
	})
}
